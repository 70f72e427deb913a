//! What must hold of every decision. The simulator's tests have the schedules worked by hand.

use proptest::prelude::*;

use weir_wire::Span;

use super::*;

const HOSTS: u16 = 6;

const POLICIES: [Policy; 6] = [
    Policy::Fair,
    Policy::Fifo,
    Policy::Wss,
    Policy::Varys {
        patience: Span::from_millis(3),
        relief: Span::from_millis(1),
    },
    Policy::Aalo {
        threshold: Bytes(50_000),
        factor: 4.0,
        queues: 5,
    },
    Policy::FifoMadd,
];

/// A deadline in milliseconds, and flows as sender, receiver and size.
type Sketch = (Option<u64>, Vec<(u16, u16, u64)>);

fn sketches() -> impl Strategy<Value = Vec<Sketch>> {
    let size = prop_oneof![91..2_000u64, Just(500_000), 2_000..50_000_000u64];
    let flows = prop::collection::vec((0..HOSTS, 0..HOSTS, size), 1..12);
    prop::collection::vec((prop::option::of(1..400u64), flows), 1..8)
}

fn rates() -> impl Strategy<Value = Vec<Rate>> {
    let rate = prop::sample::select(vec![1, 1, 10, 40]).prop_map(Rate::from_gbps);
    prop::collection::vec(rate, usize::from(HOSTS))
}

fn add(coordinator: &mut Coordinator, now: Time, coflow: usize, (deadline, flows): &Sketch) {
    for &(src, dst, size) in flows {
        let member = Membership {
            coflow,
            width: flows.len(),
            deadline: deadline.map(|millis| now + Span::from_millis(millis)),
        };
        let demand = Demand::new(0, NodeId(src), NodeId(dst), Bytes(size));
        coordinator.add(demand, member);
    }
}

fn flows(coordinator: &Coordinator) -> Vec<Demand> {
    coordinator.coflows().flatten().copied().collect()
}

/// The share of each link that is given out.
fn usage(coordinator: &Coordinator) -> Vec<f64> {
    let mut used = vec![0.0; coordinator.capacities().len()];
    for flow in flows(coordinator) {
        for link in flow.links.map(usize::from) {
            used[link] += flow.rate / coordinator.capacities()[link];
        }
    }
    used
}

/// Lets a coflow arrive every 2 ms, and shows `check` the decisions of 40 ms.
fn watch(policy: Policy, rates: &[Rate], sketches: &[Sketch], check: impl Fn(&Coordinator)) {
    let step = Span::from_millis(1);
    let mut coordinator = Coordinator::new(policy, rates.iter().copied());
    for millis in 0..40 {
        let now = Time::at(step * millis as u64);
        if let Some(sketch) = sketches.get(millis / 2).filter(|_| millis % 2 == 0) {
            add(&mut coordinator, now, millis, sketch);
        }
        assert!(coordinator.schedule(now) > now);
        check(&coordinator);
        let left = |flow: &Demand| flow.left - flow.rate * step.as_secs_f64();
        coordinator.update(|flow| Some(left(flow)).filter(|&left| left > 0.0));
    }
}

proptest! {
    #[test]
    fn no_link_is_oversubscribed(rates in rates(), sketches in sketches()) {
        for policy in POLICIES {
            watch(policy, &rates, &sketches, |coordinator| {
                let used = usage(coordinator);
                assert!(used.iter().all(|&used| used <= 1.0 + 1e-6), "{policy:?}: {used:?}");
                assert!(flows(coordinator).iter().all(|flow| flow.rate >= 0.0));
            });
        }
    }

    #[test]
    fn no_link_idles_while_a_flow_could_use_it(rates in rates(), sketches in sketches()) {
        for policy in POLICIES {
            watch(policy, &rates, &sketches, |coordinator| {
                let used = usage(coordinator);
                for flow in flows(coordinator) {
                    let [up, down] = flow.links.map(|link| used[usize::from(link)]);
                    assert!(up.max(down) >= 1.0 - 1e-6, "{policy:?}: {flow:?} could go faster");
                }
            });
        }
    }

    /// Rates are max-min fair if each flow has a full link on which none is faster.
    #[test]
    fn fair_is_max_min_fair(rates in rates(), sketches in sketches()) {
        watch(Policy::Fair, &rates, &sketches, |coordinator| {
            let (used, flows) = (usage(coordinator), flows(coordinator));
            for flow in &flows {
                let is_bottleneck = |link: &u16| {
                    let mut sharers = flows.iter().filter(|other| other.links.contains(link));
                    used[usize::from(*link)] >= 1.0 - 1e-6
                        && sharers.all(|other| other.rate <= flow.rate * (1.0 + 1e-6))
                };
                assert!(flow.links.iter().any(is_bottleneck), "{flow:?}");
            }
        });
    }

    #[test]
    fn aalo_decides_alike_whatever_is_left_to_send(rates in rates(), sketches in sketches()) {
        let decision = |extra: u64| {
            let mut coordinator = Coordinator::new(POLICIES[4], rates.iter().copied());
            for (name, (_, flows)) in sketches.iter().enumerate() {
                let larger = |&(src, dst, size)| (src, dst, size + extra * u64::from(src + dst));
                let sketch = (None, flows.iter().map(larger).collect());
                add(&mut coordinator, Time::ZERO, name, &sketch);
            }
            coordinator.update(|flow| Some(flow.left - 10.0 * f64::from(flow.links[0])));
            let next = coordinator.schedule(Time::ZERO);
            (next, Vec::from_iter(flows(&coordinator).iter().map(|flow| flow.rate)))
        };
        prop_assert_eq!(decision(0), decision(77_000_000));
    }
}
