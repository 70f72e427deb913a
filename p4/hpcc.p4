// HPCC's in-band telemetry (Li et al., SIGCOMM 2019): each port adds to a departing packet the time,
// all that it has sent, and its queue. docs/wire-format.md has the record.

#include "include/weir.p4"

const bit<8> MAX_HOPS = 5;

// Set by the controller.
register<bit<16>>(1)       switch_id;
register<Fixed>(MAX_PORTS) nanos_per_byte;

bit<16> fold(in bit<16> path, in bit<16> word) {
    bit<16> product = (path ^ word) * 0x9e37;
    return product[10:0] ++ product[15:11];
}

control Record(inout HpccShim shim, in Metadata meta) {
    apply {
        Fixed byte_time;
        Amount behind;
        nanos_per_byte.read(byte_time, meta.port);
        MeasureBehind.apply(meta, behind);

        // Senders divide bytes by time, so the time is when the link comes to this frame. Egress's
        // own clock would add the noise of BMv2's threads, and be early for a frame without a slot.
        bit<64> millibytes = DIVIDED(meta.unsent, (Wide)BYTE / 1000);
        Picos start = meta.now + TIMES(millibytes, byte_time);
        bit<32> time = (bit<32>)DIVIDED(start, 1000);
        bit<32> sent = (bit<32>)TIMES(meta.admitted.bytes - meta.size, byte_time);
        bit<64> queue = TIMES(behind.bytes, byte_time);
        bit<96> record = time ++ sent ++ (bit<32>)MIN(queue, 0xffffffff);

        if (shim.hops == 0) {
            shim.hop_0 = record;
        } else if (shim.hops == 1) {
            shim.hop_1 = record;
        } else if (shim.hops == 2) {
            shim.hop_2 = record;
        } else if (shim.hops == 3) {
            shim.hop_3 = record;
        } else {
            shim.hop_4 = record;
        }
        shim.hops = shim.hops + 1;

        bit<16> id;
        switch_id.read(id, 0);
        shim.path = fold(fold(shim.path, id), (bit<16>)meta.port);
    }
}

control Arrive(inout Headers hdr, inout Metadata meta, inout standard_metadata_t std) {
    apply {
        Receive.apply(hdr, meta, std);
        if (meta.fate == FORWARDED) {
            Mark.apply(hdr, meta);
        }
        Enqueue.apply(hdr, meta, std);
    }
}

control Depart(inout Headers hdr, inout Metadata meta, inout standard_metadata_t std) {
    apply {
        if (meta.fate == FORWARDED && hdr.hpcc.isValid() && hdr.shim.request == 1
                && hdr.hpcc.hops < MAX_HOPS) {
            Record.apply(hdr.hpcc, meta);
        }
        Send.apply(hdr, meta, std);
    }
}

V1Switch(Parse(), CheckSum(), Arrive(), Depart(), UpdateSum(), Deparse()) main;
