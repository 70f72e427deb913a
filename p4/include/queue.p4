// A port's queue: how long it is, who may join, and when a frame takes a slot.
//
// BMv2 shows its queue only to egress, only in packets, and drops silently when it is full. So
// ingress counts what it admits, egress notes how far it has come, and the difference is the queue.
// Ingress drops before BMv2 would.

const bit<64> WIRE_OVERHEAD = 24;    // preamble, gap and FCS
const bit<64> FULL_FRAME    = 1538;  // on the wire

// A byte in the unit of a rate times a time, Kbps * Picos. Slots and bills are in that unit.
const bit<64> BYTE = 8_000_000_000;

// BMv2's two queues at each port. The controller gives the first a slot for each FULL_FRAME of
// the line rate, and leaves the second unlimited.
const bit<3> PACED   = 0;
const bit<3> EXPRESS = 1;

register<bit<64>>(MAX_PORTS) admitted_packets;
register<bit<64>>(MAX_PORTS) admitted_bytes;
register<bit<64>>(MAX_PORTS) departed_packets;
register<bit<64>>(MAX_PORTS) departed_bytes;
register<bit<64>>(MAX_PORTS) admitted_urgent;  // the part of those bytes that was urgent
register<bit<64>>(MAX_PORTS) departed_urgent;
register<bit<64>>(MAX_PORTS) last_paced;  // admitted_packets when a frame last took a slot
register<bit<64>>(MAX_PORTS) unpaid;      // what has been admitted without taking a slot
register<Picos>(MAX_PORTS)   last_admission;
register<bit<64>>(MAX_PORTS) unsent;      // what the link then had to send

// Finds what is waiting at the frame's egress port.
control MeasureQueue(inout Metadata meta) {
    Amount departed;
    bit<64> urgent;
    bit<64> newest;

    // Egress runs in other threads. One action is atomic; a control is not.
    action read_totals() {
        admitted_packets.read(meta.admitted.packets, meta.port);
        admitted_bytes.read(meta.admitted.bytes, meta.port);
        departed_packets.read(departed.packets, meta.port);
        departed_bytes.read(departed.bytes, meta.port);
        admitted_urgent.read(meta.urgent_admitted, meta.port);
        departed_urgent.read(urgent, meta.port);
        last_paced.read(newest, meta.port);
    }

    apply {
        read_totals();
        if (departed.packets >= newest) {
            // The paced queue is empty, and express frames do not wait.
            departed = meta.admitted;
            urgent = meta.urgent_admitted;
            departed_packets.write(meta.port, departed.packets);
            departed_bytes.write(meta.port, departed.bytes);
            departed_urgent.write(meta.port, urgent);
        }
        meta.waiting.packets = meta.admitted.packets - departed.packets;
        meta.waiting.bytes = meta.admitted.bytes - departed.bytes;
        meta.urgent_waiting = meta.urgent_admitted - urgent;
    }
}

// Whether `amount` is more than a depth in packets or bytes. Buffers hold no preamble, gap or FCS.
bool exceeds(in Amount amount, in bit<32> packets, in bit<32> bytes) {
    return amount.packets > (bit<64>)packets
        || amount.bytes - amount.packets * WIRE_OVERHEAD > (bit<64>)bytes;
}

// Finds what the link has yet to send before the frame, by the line rate and the clock.
control FollowLink(inout Metadata meta) {
    apply {
        Kbps rate;
        Picos last;
        bit<64> work;
        line_rate.read(rate, meta.port);
        last_admission.read(last, meta.port);
        unsent.read(work, meta.port);
        meta.unsent = (bit<64>)((Wide)work |-| (Wide)rate * (Wide)(meta.now - last));
        last_admission.write(meta.port, meta.now);
        unsent.write(meta.port, meta.unsent + meta.size * BYTE);
    }
}

// BMv2's rate counts packets, so an ACK would cost as much as a full frame. Instead, short frames
// share slots: each adds its bytes to a bill, and the one that brings the bill to a whole slot
// takes that slot. The others go express, and the relay puts them back in their place.
control ShareSlots(inout Metadata meta) {
    apply {
        // Once the link has fallen idle, the bill starts again. Its opening amount lets full frames
        // take a slot each, although a slot is a little larger than they are.
        bit<64> slot;
        slot_size.read(slot, meta.port);
        bit<64> bill = slot / 8;
        if (meta.unsent > 0) {
            unpaid.read(bill, meta.port);
        }
        bill = bill + meta.size * BYTE;
        meta.paced = (bit<1>)(bill >= slot);
        unpaid.write(meta.port, bill - (bit<64>)meta.paced * slot);
    }
}

// Drop-tail admission.
control Admit(inout Metadata meta, inout standard_metadata_t std) {
    action write_totals() {
        admitted_packets.write(meta.port, meta.admitted.packets);
        admitted_bytes.write(meta.port, meta.admitted.bytes);
        admitted_urgent.write(meta.port, meta.urgent_admitted);
    }

    apply {
        bit<32> packets;
        bit<32> bytes;
        buffer_packets.read(packets, meta.port);
        buffer_bytes.read(bytes, meta.port);
        Amount with_frame = { meta.waiting.packets + 1, meta.waiting.bytes + meta.size };
        if (exceeds(with_frame, packets, bytes)) {
            meta.fate = QUEUE_FULL;
        } else {
            meta.admitted.packets = meta.admitted.packets + 1;
            meta.admitted.bytes = meta.admitted.bytes + meta.size;
            meta.urgent_admitted = meta.urgent_admitted + (bit<64>)meta.urgent * meta.size;
            write_totals();
            FollowLink.apply(meta);

            bit<1> has_relay;
            relayed.read(has_relay, 0);
            meta.paced = 1;
            if (has_relay == 1) {
                ShareSlots.apply(meta);
            }
            if (meta.paced == 1) {
                last_paced.write(meta.port, meta.admitted.packets);
                std.priority = PACED;
            } else {
                std.priority = EXPRESS;
            }
        }
    }
}

// In egress: the queue that the frame leaves behind. One that took no slot is here before its time,
// when that is not yet known, and gets the queue that it found.
control MeasureBehind(in Metadata meta, out Amount behind) {
    action read_totals() {
        admitted_packets.read(behind.packets, meta.port);
        admitted_bytes.read(behind.bytes, meta.port);
    }

    apply {
        if (meta.paced == 1) {
            read_totals();
            behind.packets = behind.packets - meta.admitted.packets;
            behind.bytes = behind.bytes - meta.admitted.bytes;
        } else {
            behind = meta.waiting;
        }
    }
}

// In egress: the queue is first in, first out, so all that was admitted up to this frame has left.
control Dequeue(inout Metadata meta) {
    action write_totals() {
        departed_packets.write(meta.port, meta.admitted.packets);
        departed_bytes.write(meta.port, meta.admitted.bytes);
        departed_urgent.write(meta.port, meta.urgent_admitted);
    }

    apply {
        if (meta.paced == 1) {
            write_totals();
        }
    }
}
