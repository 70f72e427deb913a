// NDP's queue (Handley et al., SIGCOMM 2017): data that finds no room loses its payload, and headers
// go ahead of data.
//
// BMv2 cannot touch a frame that it has queued, so it is always the arrival that is trimmed. Nor can
// its two queues share a rate, so headers pay for the link in slots, as all short frames do: the one
// that fills a slot waits among the data, and the others overtake. See include/queue.p4.

#include "include/weir.p4"

// A longer frame is data even without TCP payload, so that other traffic cannot pass for headers.
const bit<64> LONGEST_HEADER = 256;
const bit<6>  DSCP_TRIMMED   = 0b111;
const bit<32> REPORT_LENGTH  = 40;

// Set by the controller: the bytes of data that may wait, on the wire. Headers may have twice that.
register<bit<64>>(MAX_PORTS) data_limit;

// What was cut off the frames sent. BMv2's counters take a frame's length as it came in.
register<bit<64>>(MAX_PORTS) trimmed_bytes;

bool fits(in bit<64> size, in bit<64> held, in bit<64> limit) {
    return held == 0 || held + size <= limit;
}

control Trim(inout Headers hdr, inout Metadata meta) {
    apply {
        bit<16> payload = 0;
        if (hdr.tcp.isValid() && hdr.tcp.words >= 5) {
            payload = meta.segment |-| (bit<16>)hdr.tcp.words * 4;
        }
        bit<64> limit;
        data_limit.read(limit, meta.port);
        if (payload == 0 && meta.size <= LONGEST_HEADER) {
            meta.urgent = 1;
        } else if (!fits(meta.size, meta.waiting.bytes - meta.urgent_waiting, limit)) {
            if (payload == 0) {
                meta.fate = QUEUE_FULL;
            } else {
                hdr.ipv4.total_len = hdr.ipv4.total_len - payload;
                hdr.ipv4.dscp = hdr.ipv4.dscp | DSCP_TRIMMED;
                meta.size = (bit<64>)MAX(hdr.ipv4.total_len + 14, 60) + WIRE_OVERHEAD;
                meta.trimmed = 1;
                meta.urgent = 1;
            }
        }
        if (meta.urgent == 1 && !fits(meta.size, meta.urgent_waiting, 2 * limit)) {
            meta.fate = QUEUE_FULL;
        }
    }
}

control Arrive(inout Headers hdr, inout Metadata meta, inout standard_metadata_t std) {
    apply {
        Receive.apply(hdr, meta, std);
        if (meta.fate == FORWARDED) {
            Trim.apply(hdr, meta);
            Mark.apply(hdr, meta);
        }
        Enqueue.apply(hdr, meta, std);
    }
}

control Depart(inout Headers hdr, inout Metadata meta, inout standard_metadata_t std) {
    apply {
        if (meta.fate == FORWARDED && meta.trimmed == 1) {
            bit<32> length = (bit<32>)hdr.ipv4.total_len + 14;
            if (hdr.report.isValid()) {
                length = length + REPORT_LENGTH;
            }
            truncate(length);
            bit<64> total;
            trimmed_bytes.read(total, meta.port);
            trimmed_bytes.write(meta.port, total + (bit<64>)(std.packet_length - length));
        }
        Send.apply(hdr, meta, std);
    }
}

V1Switch(Parse(), CheckSum(), Arrive(), Depart(), UpdateSum(), Deparse()) main;
