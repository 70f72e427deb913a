// The headers, and what the pipeline knows about a frame. docs/wire-format.md explains the shims.

typedef bit<32> Kbps;
typedef bit<64> Picos;  // a time or a span on the scenario's clock
typedef bit<32> Port;   // as wide as the index of a register

const Port MAX_PORTS = 256;

const bit<16> ETHER_IPV4   = 0x0800;
const bit<16> ETHER_ARP    = 0x0806;
const bit<16> ETHER_REPORT = 0x88b5;  // for local experiments (IEEE 802)

const bit<8> IP_TCP  = 6;
const bit<8> IP_UDP  = 17;
const bit<8> IP_SHIM = 253;  // for experiments (RFC 3692)

const bit<8> SHIM_RANKED      = 0x11;
const bit<8> SHIM_RCP         = 0x12;
const bit<8> SHIM_D3          = 0x13;
const bit<8> SHIM_PDQ         = 0x14;
const bit<8> SHIM_BARAAT      = 0x15;
const bit<8> SHIM_HPCC        = 0x16;
const bit<8> SHIM_XCP         = 0x17;
const bit<8> SHIM_TIMED       = 0x18;
const bit<8> SHIM_ROCE        = 0x19;
const bit<8> SHIM_NDP         = 0x1c;
const bit<8> SHIM_NSCC        = 0x1d;
const bit<8> SHIM_EXPRESSPASS = 0x1e;
const bit<8> SHIM_HOMA        = 0x1f;
const bit<8> SHIM_OPEN        = 0x80;  // a tag with this bit is followed by the shim's length

// What became of a frame.
typedef bit<8> Fate;
const Fate FORWARDED    = 0;
const Fate MALFORMED    = 1;
const Fate BAD_CHECKSUM = 2;
const Fate TTL_EXPIRED  = 3;
const Fate NO_ROUTE     = 4;
const Fate QUEUE_FULL   = 5;
const Fate RANK_REFUSED = 6;
const Fate PROGRAM_DROP = 7;  // a changed program called mark_to_drop
const bit<32> FATES     = 8;

header Ethernet {
    bit<48> dst;
    bit<48> src;
    bit<16> ether_type;
}

header Arp {
    bit<48> address_kinds;
    bit<16> operation;
    bit<48> sender_mac;
    bit<32> sender;
    bit<48> target_mac;
    bit<32> target;
}

header Ipv4 {
    bit<4>  version;
    bit<4>  words;
    bit<6>  dscp;
    bit<2>  ecn;
    bit<16> total_len;
    bit<16> identification;
    bit<2>  flags;
    bit<14> fragment;  // "more fragments" and the offset: 0 in a whole packet
    bit<8>  ttl;
    bit<8>  protocol;
    bit<16> checksum;
    bit<32> src;
    bit<32> dst;
}

header Ipv4Options {
    varbit<320> bytes;
}

// The start of every shim.
header Shim {
    bit<8>  tag;
    bit<5>  reserved;
    bit<1>  release;  // with request: the message has ended
    bit<1>  echo;     // the fields are those of a request, on their way back
    bit<1>  request;  // switches act on the fields
    bit<16> serial;
}

header RankedShim {
    bit<32> rank;  // smaller is more urgent
    bit<32> reserved;
}

header RcpShim {
    Kbps    rate;  // the least of the hops so far
    bit<32> rtt;   // nanoseconds; 0 when unknown
}

header D3Shim {
    Kbps     desired;
    Kbps     previous_desired;  // of the request that won the old grants
    bit<8>   hops;              // passed so far, which is the slot of the next
    bit<24>  reserved;
    bit<256> grants;            // eight slots, each 3 bits of epoch and 29 of Kbps
}

header PdqShim {
    Kbps    rate;            // the least of the hops so far
    bit<32> paused_by;       // the port that has paused the flow, or 0
    bit<32> deadline;        // microseconds from now; all ones for none
    bit<32> remaining;       // the rest of the message at line rate, in units of 16 ns
    bit<32> rtt;             // nanoseconds; 0 when unknown
    bit<16> probe_interval;  // sixteenths of an RTT
    bit<16> reserved;
}

header HpccShim {
    bit<8>  hops;   // the records filled
    bit<8>  round;
    bit<16> path;   // a hash of the ports passed
    bit<96> hop_0;  // each a time, all sent before, and the queue: 32 bits of nanoseconds apiece
    bit<96> hop_1;
    bit<96> hop_2;
    bit<96> hop_3;
    bit<96> hop_4;
}

// A whole shim that no program reads.
header OtherShim {
    varbit<768> bytes;
}

// The start of both TCP and UDP.
header Ports {
    bit<16> src;
    bit<16> dst;
}

// TCP's header from after its ports to its length.
header Tcp {
    bit<64> numbers;
    bit<4>  words;
    bit<4>  reserved;
}

// What the switch saw of a frame and did with it. See pipeline.p4.
header Report {
    bit<48> arrived;   // these three are microseconds on BMv2's own clock
    bit<48> departed;
    bit<16> ether_type;
    bit<32> enqueued;
    bit<16> ingress_port;
    bit<32> received;  // the frame's number at that port, from 1
    bit<16> egress_port;
    bit<32> admitted;  // its number in that port's queue, from 1; 0 if it never joined
    bit<32> waiting_packets;
    bit<32> waiting_bytes;
    Fate    fate;
    bit<3>  reserved;
    bit<1>  express;   // it took no slot
    bit<1>  urgent;
    bit<1>  trimmed;
    bit<1>  ecn_capable;
    bit<1>  marked;
}

struct Headers {
    Report      report;
    Ethernet    ethernet;
    Arp         arp;
    Ipv4        ipv4;
    Ipv4Options options;
    Shim        shim;
    RankedShim  ranked;
    RcpShim     rcp;
    D3Shim      d3;
    PdqShim     pdq;
    HpccShim    hpcc;
    OtherShim   other;
    Ports       ports;
    Tcp         tcp;
}

// An amount of traffic.
struct Amount {
    bit<64> packets;
    bit<64> bytes;  // on the wire: with padding, preamble, gap and FCS
}

struct Metadata {
    Picos   now;
    bit<64> size;      // on the wire
    bit<64> flow;      // a hash that is the same in both directions of a connection
    Fate    fate;
    Port    port;      // the egress port
    Amount  waiting;   // in that port's queue when the frame arrived
    Amount  admitted;  // to that queue so far, this frame included
    bit<64> unsent;    // what the link had to send when the frame arrived, in bytes times BYTE
    bit<16> segment;   // the length of what follows IPv4's header and any shim
    bit<1>  marked;
    bit<1>  marks_at_departure;
    bit<1>  trimmed;
    bit<1>  paced;     // whether the frame takes a slot of BMv2's queue
    bit<1>  urgent;    // if it takes none, it goes ahead of all that waits
    bit<64> urgent_waiting;  // the bytes of urgent frames within `waiting` and `admitted`
    bit<64> urgent_admitted;
}
