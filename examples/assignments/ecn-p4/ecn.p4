// A drop-tail switch that is to mark congestion. See handout.md.

#include "include/weir.p4"

// RFC 1624, equation 3: IPv4's checksum once a 16-bit word of the header has changed.
bit<16> adjusted(in bit<16> checksum, in bit<16> old_word, in bit<16> new_word) {
    bit<32> sum = (bit<32>)~checksum + (bit<32>)~old_word + (bit<32>)new_word;
    sum = (sum & 0xffff) + (sum >> 16);
    return ~(bit<16>)(sum + (sum >> 16));
}

// Is applied to each IPv4 packet that has a route, just before it joins its port's queue.
control MarkCongestion(inout Ipv4 ipv4, in Metadata meta) {
    apply {
        // Your code goes here.
    }
}

// Leave the rest as it is.

control Arrive(inout Headers hdr, inout Metadata meta, inout standard_metadata_t std) {
    apply {
        Receive.apply(hdr, meta, std);
        if (meta.fate == FORWARDED && hdr.ipv4.isValid()) {
            // Receive has taken one from the TTL, which shares a word with the protocol.
            bit<16> old_word = (hdr.ipv4.ttl + 1) ++ hdr.ipv4.protocol;
            bit<16> new_word = hdr.ipv4.ttl ++ hdr.ipv4.protocol;
            hdr.ipv4.checksum = adjusted(hdr.ipv4.checksum, old_word, new_word);

            bit<2> arrived_with = hdr.ipv4.ecn;
            MarkCongestion.apply(hdr.ipv4, meta);
            // For the count of marks in the results.
            meta.marked = (bit<1>)(hdr.ipv4.ecn == CONGESTED && arrived_with != CONGESTED);
        }
        Enqueue.apply(hdr, meta, std);
    }
}

control Depart(inout Headers hdr, inout Metadata meta, inout standard_metadata_t std) {
    apply {
        Send.apply(hdr, meta, std);
    }
}

// Nothing computes the checksum afresh: whatever changes the header adjusts it.
control KeepSum(inout Headers hdr, inout Metadata meta) {
    apply {}
}

V1Switch(Parse(), CheckSum(), Arrive(), Depart(), KeepSum(), Deparse()) main;
