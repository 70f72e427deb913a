// What the controller sets, at any time. A program's own parameters are declared in its file.

// For the switch.
register<bit<64>>(1) hash_seed;
register<bit<1>>(1)  spraying;    // packets take a route's ports in turn, instead of by flow
register<bit<1>>(1)  generation;  // which of two sets of routes is in force
register<bit<64>>(1) time_scale;  // scenario picoseconds in 2^20 of BMv2's microseconds
register<bit<1>>(1)  relayed;     // Weir's relay is at the far end of every port; see pipeline.p4

// For each port. P4 cannot see the rate and depth of BMv2's queue, so it is told them.
register<Kbps>(MAX_PORTS)    line_rate;
register<bit<64>>(MAX_PORTS) slot_size;  // what the link sends between two of BMv2's departures
register<bit<32>>(MAX_PORTS) buffer_packets;
register<bit<32>>(MAX_PORTS) buffer_bytes;
register<bit<32>>(MAX_PORTS) ecn_packets;
register<bit<32>>(MAX_PORTS) ecn_bytes;
register<bit<32>>(MAX_PORTS) red_max;  // Kmax, in the unit of the threshold; 0 for a step
register<Fixed>(MAX_PORTS)   red_probability;
register<bit<1>>(MAX_PORTS)  red_at_departure;

// A buffer or threshold is given in one unit. The register of the other holds this.
const bit<32> NO_LIMIT = 0xffffffff;
