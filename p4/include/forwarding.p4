// From a frame to its egress port: routes by address range, over one path or several.

const bit<32> MAX_ROUTES    = 16384;
const bit<32> MAX_NEXT_HOPS = 65536;
const bit<48> ARP_FOR_IPV4  = 0x0001_0800_06_04;

// An entropy from here up is not hashed. Its other 15 bits are a fraction of the way round all paths.
const bit<64> FIRST_EVEN_ENTROPY = 0x8000;

register<bit<32>>(MAX_ROUTES) spray_turn;  // for each group of next hops

// Spreads every bit over the whole word, by folding a wide product.
bit<64> scramble(in bit<64> word) {
    const bit<64> GOLDEN_RATIO = 0x9e3779b97f4a7c15;
    bit<128> product = (bit<128>)word * (bit<128>)GOLDEN_RATIO;
    return (product[63:0] ^ product[127:64]) * GOLDEN_RATIO;
}

control Forward(inout Headers hdr, inout Metadata meta, inout standard_metadata_t std) {
    bit<1>  in_force;
    bit<32> ports = 0;
    bit<32> destination = 0;
    bit<32> group = 0;
    bit<32> group_size = 0;
    bit<32> choice = 0;

    // The two ends are put in order first, so an ACK hashes like its data and retraces its path.
    action hash_flow() {
        bit<64> seed;
        hash_seed.read(seed, 0);
        bit<64> src = (bit<64>)(hdr.ipv4.src ++ ports[31:16]);
        bit<64> dst = (bit<64>)(hdr.ipv4.dst ++ ports[15:0]);
        meta.flow = scramble(scramble(MIN(src, dst) ^ seed) ^ MAX(src, dst));
    }

    @name(".use_group") action use_group(bit<32> id, bit<32> size) {
        group = id;
        group_size = size;
    }

    @name(".send_to") action send_to(bit<9> port) {
        meta.fate = FORWARDED;
        meta.port = (Port)port;
        std.egress_spec = port;
    }

    // Where ranges overlap, the controller gives the narrowest the best priority.
    @name(".routes") table routes {
        key = {
            in_force:    exact @name("generation");
            destination: range @name("destination");
        }
        actions = { use_group; NoAction; }
        size = MAX_ROUTES;
    }

    @name(".next_hops") table next_hops {
        key = {
            in_force: exact @name("generation");
            group:    exact @name("group");
            choice:   exact @name("choice");
        }
        actions = { send_to; NoAction; }
        size = MAX_NEXT_HOPS;
    }

    apply {
        // BMv2 drops nothing for a parser or checksum error: that is up to the program.
        meta.fate = NO_ROUTE;
        meta.flow = 0;
        bool routable = false;
        if (std.parser_error != error.NoError) {
            meta.fate = MALFORMED;
        } else if (hdr.ipv4.isValid()) {
            if (hdr.ports.isValid()) {
                ports = hdr.ports.src ++ hdr.ports.dst;
            }
            hash_flow();
            // RFC 1812, 5.2.2 and 5.3.1.
            if (std.checksum_error == 1) {
                meta.fate = BAD_CHECKSUM;
            } else if (hdr.ipv4.ttl <= 1) {
                meta.fate = TTL_EXPIRED;
            } else {
                hdr.ipv4.ttl = hdr.ipv4.ttl - 1;
                destination = hdr.ipv4.dst;
                routable = true;
            }
        } else if (hdr.arp.isValid() && hdr.arp.address_kinds == ARP_FOR_IPV4) {
            // ARP follows the route to its target, so nothing is flooded and loops are harmless.
            destination = hdr.arp.target;
            routable = true;
        }

        // The controller writes new routes beside the old, and then turns to them all at once.
        generation.read(in_force, 0);
        if (routable && routes.apply().hit) {
            bit<1> in_turn;
            spraying.read(in_turn, 0);
            if (in_turn == 1) {
                spray_turn.read(choice, group);
                spray_turn.write(group, choice + 1 < group_size ? choice + 1 : 0);
            } else {
                // A packet with a shim may carry entropy in its id, which moves it to another path.
                bit<64> path = meta.flow;
                if (hdr.ipv4.isValid() && hdr.ipv4.protocol == IP_SHIM) {
                    bit<64> entropy = (bit<64>)hdr.ipv4.identification;
                    if (entropy >= FIRST_EVEN_ENTROPY) {
                        path = path + (entropy << 49);
                    } else if (entropy != 0) {
                        path = scramble(scramble(path ^ entropy));
                    }
                }
                // The hash as a fraction of the group, which needs no remainder.
                choice = (bit<32>)(((path >> 32) * (bit<64>)group_size) >> 32);
            }
            next_hops.apply();
        }
    }
}
