// The parser, the deparser and IPv4's checksum. Whatever is not understood passes as payload.

error { ImpossibleIpv4 }

parser Parse(packet_in packet, out Headers hdr, inout Metadata meta,
             inout standard_metadata_t std) {
    bit<16> left;  // of the IPv4 payload, so that Ethernet's padding is never taken for a header
    bit<16> shim_len;

    state start {
        packet.extract(hdr.ethernet);
        transition select(hdr.ethernet.ether_type) {
            ETHER_IPV4: ipv4;
            ETHER_ARP:  arp;
            default:    accept;
        }
    }

    state arp {
        packet.extract(hdr.arp);
        transition accept;
    }

    state ipv4 {
        packet.extract(hdr.ipv4);
        bit<16> header_len = (bit<16>)hdr.ipv4.words * 4;
        verify(hdr.ipv4.version == 4 && header_len >= 20 && header_len <= hdr.ipv4.total_len
                   && (bit<32>)hdr.ipv4.total_len + 14 <= std.packet_length,
               error.ImpossibleIpv4);
        packet.extract(hdr.options, (bit<32>)(header_len - 20) * 8);
        left = hdr.ipv4.total_len - header_len;
        transition select(hdr.ipv4.fragment, hdr.ipv4.protocol, left >= 4) {
            (0, IP_TCP, true):  segment;
            (0, IP_UDP, true):  ports;
            (0, IP_SHIM, true): shim;
            default:            accept;
        }
    }

    state shim {
        transition select(packet.lookahead<bit<8>>()) {
            SHIM_RANKED:             shim_of_12;
            SHIM_RCP:                shim_of_12;
            SHIM_D3:                 shim_of_48;
            SHIM_PDQ:                shim_of_28;
            SHIM_BARAAT:             shim_of_24;
            SHIM_HPCC:               shim_of_68;
            SHIM_XCP:                shim_of_16;
            SHIM_TIMED:              shim_of_12;
            SHIM_ROCE:               shim_of_16;
            SHIM_NDP:                shim_of_16;
            SHIM_NSCC:               shim_of_20;
            SHIM_EXPRESSPASS:        shim_of_16;
            SHIM_HOMA:               shim_of_16;
            SHIM_OPEN &&& SHIM_OPEN: open_shim;
            default:                 accept;
        }
    }

    state shim_of_12 { shim_len = 12; transition whole_shim; }
    state shim_of_16 { shim_len = 16; transition whole_shim; }
    state shim_of_20 { shim_len = 20; transition whole_shim; }
    state shim_of_24 { shim_len = 24; transition whole_shim; }
    state shim_of_28 { shim_len = 28; transition whole_shim; }
    state shim_of_48 { shim_len = 48; transition whole_shim; }
    state shim_of_68 { shim_len = 68; transition whole_shim; }

    state open_shim {
        bit<16> head = packet.lookahead<bit<16>>();
        shim_len = (head & 0xf0) >> 1;  // four bits, in units of 8 bytes
        transition select(shim_len >= 8, shim_len <= 96) {
            (true, true): whole_shim;
            default:      accept;
        }
    }

    state whole_shim {
        transition select(packet.lookahead<bit<8>>(), left >= shim_len) {
            (_, false):       accept;
            (SHIM_RANKED, _): ranked;
            (SHIM_RCP, _):    rcp;
            (SHIM_D3, _):     d3;
            (SHIM_PDQ, _):    pdq;
            (SHIM_HPCC, _):   hpcc;
            default:          other_shim;
        }
    }

    state ranked {
        packet.extract(hdr.shim);
        packet.extract(hdr.ranked);
        transition past_shim;
    }

    state rcp {
        packet.extract(hdr.shim);
        packet.extract(hdr.rcp);
        transition past_shim;
    }

    state pdq {
        packet.extract(hdr.shim);
        packet.extract(hdr.pdq);
        transition past_shim;
    }

    state d3 {
        packet.extract(hdr.shim);
        packet.extract(hdr.d3);
        transition past_shim;
    }

    state hpcc {
        packet.extract(hdr.shim);
        packet.extract(hdr.hpcc);
        transition past_shim;
    }

    state other_shim {
        packet.extract(hdr.other, (bit<32>)shim_len * 8);
        transition past_shim;
    }

    state past_shim {
        left = left - shim_len;
        transition segment;
    }

    state segment {
        meta.segment = left;
        transition select(left >= 4, left >= 20) {
            (_, true): tcp;
            (true, _): ports;
            default:   accept;
        }
    }

    state tcp {
        packet.extract(hdr.ports);
        packet.extract(hdr.tcp);
        transition accept;
    }

    state ports {
        packet.extract(hdr.ports);
        transition accept;
    }
}

control Deparse(packet_out packet, in Headers hdr) {
    apply { packet.emit(hdr); }
}

// TCP's checksum covers neither the shim nor anything that a switch changes.
#define IPV4_CHECKSUMMED {                                                             \
    hdr.ipv4.version, hdr.ipv4.words, hdr.ipv4.dscp, hdr.ipv4.ecn, hdr.ipv4.total_len, \
    hdr.ipv4.identification, hdr.ipv4.flags, hdr.ipv4.fragment, hdr.ipv4.ttl,          \
    hdr.ipv4.protocol, hdr.ipv4.src, hdr.ipv4.dst, hdr.options.bytes }

control CheckSum(inout Headers hdr, inout Metadata meta) {
    apply {
        verify_checksum(hdr.options.isValid(), IPV4_CHECKSUMMED, hdr.ipv4.checksum,
                        HashAlgorithm.csum16);
    }
}

control UpdateSum(inout Headers hdr, inout Metadata meta) {
    apply {
        update_checksum(hdr.options.isValid(), IPV4_CHECKSUMMED, hdr.ipv4.checksum,
                        HashAlgorithm.csum16);
    }
}
