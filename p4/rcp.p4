// RCP (Dukkipati et al., 2005): each port offers one rate to every flow, and steers it by spare
// capacity and queue. It keeps nothing for a flow. docs/protocols.md has the rules.

#include "include/weir.p4"
#include "include/interval.p4"

// The authors cap the interval at 10 ms. On a slow link the cap is the time of 64 full frames: with
// fewer in an interval, frames that arrive together by chance would look like a surge.
const Picos   MAX_INTERVAL        = 10_000_000_000;
const bit<64> MAX_INTERVAL_FRAMES = 64;

const bit<64> MAX_CATCH_UP = 128;  // idle intervals that bring R to the capacity from any floor
const bit<64> MAX_RTTS     = 512;  // senders' word for their RTT is taken up to this many idle ones
const bit<64> SURGE        = 2;    // the linear law holds for arrivals up to this many times C

// Set by the controller: the weights of spare capacity and of the queue.
register<Fixed>(1) rcp_alpha;
register<Fixed>(1) rcp_beta;

register<bit<64>>(MAX_PORTS) fair_rate;     // R, in bits a second; 0 before the first frame
register<Kbps>(MAX_PORTS)    offered_rate;  // R as egress stamps it
register<Picos>(MAX_PORTS)   smoothed_rtt;  // d
register<bit<64>>(MAX_PORTS) rtt_by_bytes;  // the sums for this interval's mean RTT
register<bit<64>>(MAX_PORTS) bytes_with_rtt;
register<bit<64>>(MAX_PORTS) surge_rate;    // R before the latest surge
register<Picos>(MAX_PORTS)   surge_end;     // until when senders may still be using that

// Moves d towards the interval's mean RTT: quickly upwards, four times more slowly downwards.
control SmoothRtt(in Port port, in Picos elapsed, in Picos base, inout Picos d) {
    apply {
        bit<64> weighted;
        bit<64> bytes;
        rtt_by_bytes.read(weighted, port);
        bytes_with_rtt.read(bytes, port);
        if (bytes > 0) {
            bit<64> nanos = scale(weighted, 1, bytes);
            Picos mean = MIN(nanos, DIVIDED(base * MAX_RTTS, 1000)) * 1000;
            Picos step = scale((mean |-| d) + (d |-| mean), MIN(elapsed, d), d);
            d = mean < d ? d - (step >> 2) : d + step;
            rtt_by_bytes.write(port, 0);
            bytes_with_rtt.write(port, 0);
        }
        smoothed_rtt.write(port, d);
    }
}

// R <- R (1 + (T/d) (a (C - y) - b q/d) / C), once for each interval that has passed.
// `load` is y/C, and `standing` is q/C.
control FollowLaw(in Picos elapsed, in Picos d, in Fixed load, in Picos standing,
                  inout bit<64> rate) {
    apply {
        Fixed alpha;
        Fixed beta;
        rcp_alpha.read(alpha, 0);
        rcp_beta.read(beta, 0);
        Fixed intervals = scale(elapsed, ONE, d);
        bit<64> steps = MIN((intervals + ONE - 1) >> 32, MAX_CATCH_UP);
        Fixed weight = scale(intervals, 1, steps);
        weight = MIN(weight, ONE);

        // Gains and losses are kept apart, so that nothing is ever negative.
        Fixed losses = TIMES(alpha, load) + scale(standing, beta, d);
        Fixed factor = (ONE + TIMES(weight, alpha)) |-| TIMES(weight, losses);
        factor = MAX(factor, ONE / SURGE);

        // factor^steps, by squaring. Even 3^128 fits.
        Wide power = (Wide)factor;
        Wide result = (Wide)rate;
#define SQUARE                               \
        if (steps & 1 == 1) {                \
            result = (result * power) >> 32; \
        }                                    \
        if (steps > 1) {                     \
            power = (power * power) >> 32;   \
        }                                    \
        steps = steps >> 1;
        SQUARE SQUARE SQUARE SQUARE SQUARE SQUARE SQUARE SQUARE
        rate = (bit<64>)MIN(result, 1 << 62);
    }
}

// N flows that start together at R overload the link N times, and the law would make R negative.
// They need R/N, and only once, however long they take to hear of it.
control AnswerSurge(in Metadata meta, in Picos d, in Fixed load, inout bit<64> rate) {
    apply {
        Picos until;
        surge_end.read(until, meta.port);
        if (meta.now >= until) {
            surge_rate.write(meta.port, rate);
            surge_end.write(meta.port, meta.now + 2 * d);
        }
        bit<64> before;
        surge_rate.read(before, meta.port);
        bit<64> share = scale(before, ONE, load);
        rate = MIN(rate, share);
    }
}

control UpdateRate(in Metadata meta, in Interval interval) {
    apply {
        Kbps line;
        Picos base;
        bit<64> rate;
        Picos smoothed;
        line_rate.read(line, meta.port);
        base_rtt.read(base, 0);
        fair_rate.read(rate, meta.port);
        smoothed_rtt.read(smoothed, meta.port);
        bit<64> capacity = (bit<64>)line * 1000;
        if (rate == 0) {
            rate = capacity;
            smoothed = base;
        }
        SmoothRtt.apply(meta.port, interval.length, base, smoothed);

        // Amounts become the time that the link needs for them, which takes C out of the law.
        Fixed byte_time = scale(BYTE, ONE, (bit<64>)line);
        Fixed load = scale(interval.arrived, byte_time, interval.length);
        // Senders learn of a queue an RTT late; the port knows that their RTT includes it.
        Picos d = MAX(smoothed, base + TIMES(meta.waiting.bytes, byte_time));
        if (load > SURGE * ONE) {
            AnswerSurge.apply(meta, d, load, rate);
        } else {
            FollowLaw.apply(interval.length, d, load, TIMES(interval.standing, byte_time), rate);
        }

        // R is only ever multiplied, so it must not reach 0: its floor is 0.01 frames in d.
        bit<64> floor = scale(FULL_FRAME, 10 * BYTE, d);
        rate = MAX(rate, floor);
        rate = MIN(rate, capacity);
        fair_rate.write(meta.port, rate);
        offered_rate.write(meta.port, (Kbps)MAX(DIVIDED(rate, 1000), 1));
        Picos longest = TIMES(FULL_FRAME, byte_time) * MAX_INTERVAL_FRAMES;
        longest = MAX(longest, MAX_INTERVAL);
        interval_end.write(meta.port, meta.now + MIN(smoothed, longest));
    }
}

control Arrive(inout Headers hdr, inout Metadata meta, inout standard_metadata_t std) {
    action note_rtt() {
        bit<64> sum;
        rtt_by_bytes.read(sum, meta.port);
        rtt_by_bytes.write(meta.port, sum |+| (bit<64>)hdr.rcp.rtt * meta.size);
        bytes_with_rtt.read(sum, meta.port);
        bytes_with_rtt.write(meta.port, sum + meta.size);
    }

    apply {
        Receive.apply(hdr, meta, std);
        if (meta.fate == FORWARDED) {
            Interval interval;
            Observe.apply(meta, interval);
            if (interval.over) {
                UpdateRate.apply(meta, interval);
            }
            if (hdr.rcp.isValid() && hdr.shim.request == 1 && hdr.rcp.rtt > 0) {
                note_rtt();
            }
            Mark.apply(hdr, meta);
        }
        Enqueue.apply(hdr, meta, std);
    }
}

control Depart(inout Headers hdr, inout Metadata meta, inout standard_metadata_t std) {
    apply {
        // Stamped here, behind the queue, the rate is as fresh as it can be.
        if (meta.fate == FORWARDED && hdr.rcp.isValid() && hdr.shim.request == 1) {
            Kbps offered;
            offered_rate.read(offered, meta.port);
            hdr.rcp.rate = MIN(hdr.rcp.rate, offered);
        }
        Send.apply(hdr, meta, std);
    }
}

V1Switch(Parse(), CheckSum(), Arrive(), Depart(), UpdateSum(), Deparse()) main;
