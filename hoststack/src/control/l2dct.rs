//! L2DCT (Munir et al., INFOCOM 2013): DCTCP that favours the flows which have sent least.

use weir_wire::Bytes;
use weir_wire::plugin::About;

use super::Flow;
use super::dctcp::{Dctcp, Weighting};
use crate::{EcnUse, Profile, Protocol, Signal};

const ABOUT: About = About::new("l2dct", "DCTCP that favours flows which have sent little")
    .drawn_as("L2DCT", 0xb3a800);

pub(crate) const PROFILE: Profile = Profile::new(ABOUT).ecn(EcnUse::Exact).lean();

pub(crate) const PROTOCOL: Protocol = Protocol {
    name: ABOUT.name,
    signal: Signal::Marks,
    build: |transport, path| Box::new(Dctcp::new(transport, path, ByBytesSent)),
};

const MAX_WEIGHT: f64 = 2.5;
const MIN_WEIGHT: f64 = 0.125;
/// The weight falls linearly between these amounts sent.
const SHORT_FLOW: Bytes = Bytes(200 << 10);
const LONG_FLOW: Bytes = Bytes(1 << 20);

struct ByBytesSent;

fn weight(sent: Bytes) -> f64 {
    let length = (sent - SHORT_FLOW).0 as f64 / (LONG_FLOW - SHORT_FLOW).0 as f64;
    MAX_WEIGHT - (MAX_WEIGHT - MIN_WEIGHT) * length.min(1.0)
}

impl Weighting for ByBytesSent {
    fn penalty(&self, alpha: f64, flow: &Flow, _: Bytes) -> f64 {
        libm::pow(alpha, weight(flow.sent))
    }

    fn step(&self, flow: &Flow) -> f64 {
        weight(flow.sent) / MAX_WEIGHT
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_weight_falls_between_200_kib_and_1_mib() {
        let weights = [0, 200, 612, 1024, 9999].map(|kib| weight(Bytes(kib << 10)));
        assert_eq!(weights, [2.5, 2.5, 1.3125, 0.125, 0.125]);
    }
}
