// ECN marking for DCTCP and its kin: a step at the threshold, or RED's ramp from there. Every
// program applies it, so that transports can be mixed.

const bit<2> NOT_CAPABLE = 0b00;
const bit<2> CONGESTED   = 0b11;

// DCTCP paper, 3.1: mark above K, with no average. With RED, as in DCQCN (Zhu et al., SIGCOMM 2015),
// the odds rise in a line from 0 at K to Pmax at Kmax, and are 1 beyond.
control MarkBy(inout Headers hdr, inout Metadata meta, in Amount queue) {
    apply {
        bit<32> threshold;
        bit<64> held = queue.packets;
        ecn_packets.read(threshold, meta.port);
        if (threshold == NO_LIMIT) {
            ecn_bytes.read(threshold, meta.port);
            held = queue.bytes - queue.packets * WIRE_OVERHEAD;
        }
        if (held > (bit<64>)threshold) {
            bit<32> max;
            Fixed probability;
            bit<32> draw;
            red_max.read(max, meta.port);
            red_probability.read(probability, meta.port);
            random(draw, 0, 0xffffffff);
            // draw < Pmax above / ramp, multiplied out.
            bit<64> above = held - (bit<64>)threshold;
            bit<64> ramp = (bit<64>)(max |-| threshold);
            if (above > ramp || (bit<64>)draw * ramp < probability * above) {
                hdr.ipv4.ecn = CONGESTED;
                meta.marked = 1;
            }
        }
    }
}

// In ingress: marks by the queue that the arrival finds, unless the port marks at departure.
control Mark(inout Headers hdr, inout Metadata meta) {
    apply {
        // RFC 3168, 5: only packets that say they understand marks may get one.
        if (hdr.ipv4.isValid() && hdr.ipv4.ecn != NOT_CAPABLE && hdr.ipv4.ecn != CONGESTED) {
            red_at_departure.read(meta.marks_at_departure, meta.port);
            if (meta.marks_at_departure == 0) {
                Amount found = meta.waiting;
                MarkBy.apply(hdr, meta, found);
            }
        }
    }
}

// In egress: makes the mark that Mark has put off.
control MarkDeparture(inout Headers hdr, inout Metadata meta) {
    apply {
        if (meta.fate == FORWARDED && meta.marks_at_departure == 1) {
            Amount behind;
            MeasureBehind.apply(meta, behind);
            MarkBy.apply(hdr, meta, behind);
        }
    }
}
