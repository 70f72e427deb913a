// The two ends of the pipeline, which every program shares, and the accounts that they keep.
//
// Under `weir run`, each port of the switch leads to a relay that supplies the link's delay. The
// switch then puts a Report before every frame, and returns a frame that it drops by the port that
// it came from. The relay takes reports off and makes the run's statistics from them. With
// `relayed` at 0, frames are sent bare and drops are silent, so any host can be plugged in.

const bit<9> DROP_PORT = 511;

register<bit<64>>(MAX_PORTS) received_packets;

// By port * FATES + fate. A frame that has no egress port counts at its ingress port.
counter(MAX_PORTS * FATES, CounterType.packets_and_bytes) fates;
counter(MAX_PORTS, CounterType.packets) ecn_capable;
counter(MAX_PORTS, CounterType.packets) marks;

// The start of ingress. It fills in the metadata; the queue's, only if the fate is FORWARDED.
control Receive(inout Headers hdr, inout Metadata meta, inout standard_metadata_t std) {
    apply {
        bit<64> scale;
        time_scale.read(scale, 0);
        meta.now = (Picos)(((Wide)std.ingress_global_timestamp * (Wide)scale) >> 20);
        meta.size = (bit<64>)MAX(std.packet_length, 60) + WIRE_OVERHEAD;
        meta.port = (Port)std.ingress_port & (MAX_PORTS - 1);
        Forward.apply(hdr, meta, std);
        if (meta.fate == FORWARDED) {
            MeasureQueue.apply(meta);
        }
    }
}

// The end of ingress.
control Enqueue(inout Headers hdr, inout Metadata meta, inout standard_metadata_t std) {
    apply {
        if (meta.fate == FORWARDED && std.egress_spec == DROP_PORT) {
            meta.fate = PROGRAM_DROP;
        }
        if (meta.fate == FORWARDED) {
            Admit.apply(meta, std);
        }

        bit<64> number;
        Port from = (Port)std.ingress_port & (MAX_PORTS - 1);
        received_packets.read(number, from);
        received_packets.write(from, number + 1);
        bit<1> has_relay;
        relayed.read(has_relay, 0);
        if (has_relay == 1) {
            hdr.report = {
                arrived         = std.ingress_global_timestamp,
                departed        = 0,
                ether_type      = ETHER_REPORT,
                enqueued        = 0,
                ingress_port    = (bit<16>)from,
                received        = (bit<32>)number + 1,
                egress_port     = (bit<16>)meta.port,
                admitted        = meta.fate == FORWARDED ? (bit<32>)meta.admitted.packets : 0,
                waiting_packets = (bit<32>)meta.waiting.packets,
                waiting_bytes   = (bit<32>)meta.waiting.bytes,
                fate            = meta.fate,
                reserved        = 0,
                express         = ~meta.paced,
                urgent          = meta.urgent,
                trimmed         = meta.trimmed,
                ecn_capable     = 0,
                marked          = 0
            };
        }

        if (meta.fate != FORWARDED) {
            if (has_relay == 1) {
                std.egress_spec = std.ingress_port;
                std.priority = EXPRESS;
            } else {
                fates.count(meta.port * FATES + (bit<32>)meta.fate);
                mark_to_drop(std);
            }
        }
    }
}

// The end of egress.
control Send(inout Headers hdr, inout Metadata meta, inout standard_metadata_t std) {
    apply {
        MarkDeparture.apply(hdr, meta);
        Dequeue.apply(meta);
        if (std.egress_spec == DROP_PORT) {
            meta.fate = PROGRAM_DROP;
        }
        fates.count(meta.port * FATES + (bit<32>)meta.fate);
        bit<1> capable = 0;
        if (meta.fate == FORWARDED && hdr.ipv4.isValid() && hdr.ipv4.ecn != NOT_CAPABLE) {
            capable = 1;
            ecn_capable.count(meta.port);
            if (meta.marked == 1) {
                marks.count(meta.port);
            }
        }
        if (hdr.report.isValid()) {
            hdr.report.departed = std.egress_global_timestamp;
            hdr.report.enqueued = std.enq_timestamp;
            hdr.report.fate = meta.fate;
            hdr.report.ecn_capable = capable;
            hdr.report.marked = capable & meta.marked;
            std.egress_spec = std.egress_port;
        }
    }
}
