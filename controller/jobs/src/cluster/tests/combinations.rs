//! What holds under every combination of policies. Each meets a cluster and jobs of its own.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use weir_wire::Random;
use weir_wire::plugin::About;

use super::*;
use crate::cluster::data::{pacman, scarlett};
use crate::cluster::dispatch::shared;
use crate::cluster::order::{capacity, fair};
use crate::cluster::plan::{jockey, rayon};
use crate::cluster::{Choice, MODEL, POLICIES, PRESETS, QueueSpec, model, speculate};

fn combinations() -> Vec<Policies> {
    let mut all = vec![Policies::default()];
    for &choice in Choice::ALL {
        let values = POLICIES.iter().filter(|policy| policy.choice() == choice);
        let with = values.flat_map(|policy| all.iter().map(|others| others.with(policy)));
        let without = all.iter().copied().filter(|_| choice.is_optional());
        all = with.chain(without).collect();
    }
    all
}

/// Settings from a calm cluster to one where all that can go wrong does.
fn settings() -> Vec<Setup> {
    let calm = (Setup::slots(1)
        .set(&speculate::PERIOD, secs(2.0))
        .set(&speculate::LAG, secs(2.0)))
    .set(&speculate::mantri::PERIOD, secs(2.0))
    .set(&jockey::PERIOD, secs(7.0))
    .set(&scarlett::BUDGET, 1.0)
    .set(&pacman::CACHE, Bytes(GB));
    let busy = (calm
        .clone()
        .set(&model::STRAGGLERS, 0.2)
        .set(&model::SLOW_START, 0.05))
    .set(&model::DISK_RATE, Some(RATE))
    .set(&model::REPLICAS, 2)
    .set(&fair::GUARANTEE_TIMEOUT, Some(secs(1.0)))
    .set(&fair::SHARE_TIMEOUT, Some(secs(2.0)))
    .set(&capacity::USER_MINIMUM, 0.25)
    .set(&shared::COARSE, true);
    let failing = (busy
        .clone()
        .set(&model::MTBF, Some(secs(80.0)))
        .set(&model::REPAIR, secs(6.0)))
    .set(&model::MAX_FAILURES, 100)
    .set(&model::PARALLEL_COPIES, 1)
    .set(&model::ESTIMATE_ERROR, 1.0)
    .set(&rayon::EARLY, false)
    .set(&shared::GANG, true);
    let fatal = failing.clone().set(&model::MAX_FAILURES, 1);
    vec![calm, busy, failing.clone(), failing, fatal]
}

fn draw_machines(random: &mut Random) -> Vec<MachineSpec> {
    let machine = |host| {
        let resources =
            Resources::slots(1 + random.below(3)).with_memory(Bytes(1 + random.below(4)));
        let mut machine = MachineSpec::new(NodeId(host), random.below(2) as u32, resources, RATE);
        machine.speed = [1.0, 1.0, 0.5, 2.0][random.below(4) as usize];
        machine
    };
    let mut machines = Vec::from_iter((0..4).map(machine));
    machines.truncate(1 + random.below(6) as usize);
    machines
}

fn draw_job(random: &mut Random, machines: &[MachineSpec]) -> JobSpec {
    let mut job = JobSpec::new(at(random.below(4) as f64 * 1.5), []);
    job.user = format!("u{}", random.below(3));
    job.queue = ["", "q"][random.below(2) as usize].into();
    job.priority = random.below(2) as i32;
    job.deadline = (random.chance(0.5)).then(|| job.arrival + secs(random.below(40) as f64));
    for position in 0..=random.below(3) as usize {
        let most = machines[random.below(machines.len() as u64) as usize].resources;
        let slots = if random.chance(0.2) { most.slots } else { 1 };
        let demand = Resources::slots(slots).with_memory(Bytes(random.below(most.memory.0 + 1)));
        let mut own = stage(1 + random.below(4) as u32, random.below(4) as f64).holding(demand);
        own.output = Bytes(random.below(3) * GB);
        if position == 0 || random.chance(0.2) {
            let mut input = Input::new(Bytes(random.below(3) * GB));
            input.file = random.chance(0.7).then(|| random.below(2) as u32);
            own.input = Some(input);
        }
        for parent in 0..position {
            let is_even = job.stages[parent].tasks == own.tasks;
            own = match random.below(5) {
                0 => own,
                1 => own.after(parent, Edge::Broadcast),
                2 | 3 if is_even => own.after(parent, Edge::OneToOne),
                _ => own.after(parent, Edge::Shuffle),
            };
        }
        job.stages.push(own);
    }
    job
}

fn assert_none_overfull(machines: &[MachineSpec], jobs: &[JobSpec], log: &Log) {
    let demand = |one: &AttemptRecord| jobs[one.job.0 as usize].stages[one.stage as usize].demand;
    for (position, new) in log.attempts.iter().enumerate() {
        let earlier = log.attempts[..position].iter();
        let there = earlier.filter(|one| one.machine == new.machine && one.end > new.start);
        let held = there.fold(demand(new), |held, one| held + demand(one));
        assert!(
            held.fits(machines[new.machine.index()].resources),
            "{new:?} overfills"
        );
    }
}

fn assert_sound(setup: &Setup, jobs: &[JobSpec], log: &Log) {
    assert_none_overfull(&setup.spec.machines, jobs, log);
    assert!(with_fate(log, Fate::Unfinished).is_empty());
    let fastest = setup
        .spec
        .machines
        .iter()
        .map(|one| one.speed)
        .fold(0.0, f64::max);
    for (job, record) in jobs.iter().zip(&log.jobs) {
        let own = || log.attempts.iter().filter(|one| one.job == record.id);
        let mut wins = BTreeMap::new();
        for winner in own().filter(|one| one.fate == Fate::Won) {
            assert!(
                wins.insert((winner.stage, winner.task), winner).is_none(),
                "two wins"
            );
        }
        let JobStatus::Completed(end) = record.status else {
            assert_eq!(
                setup.spec.values.get(&model::MAX_FAILURES),
                1,
                "a job failed"
            );
            assert!(matches!(record.status, JobStatus::Failed(_)));
            continue;
        };
        assert_eq!(wins.len() as u64, job.tasks());
        assert!(own().all(|one| job.arrival <= one.start && one.end <= end));
        let mut paths = Vec::<Span>::new();
        for (position, stage) in (0..).zip(&job.stages) {
            let start = stage.parents.iter().map(|&(parent, _)| paths[parent]).max();
            paths.push(start.unwrap_or_default() + secs(stage.work.as_secs_f64() / fastest));
            // No task computes before each task of its parents has ended once.
            let computing = own()
                .filter(|one| one.stage == position)
                .filter_map(|one| one.read)
                .min();
            for &(parent, _) in &stage.parents {
                let ended =
                    own().filter(|one| one.stage == parent as u32 && Some(one.end) <= computing);
                let ended =
                    BTreeSet::from_iter(ended.filter(|one| one.read.is_some()).map(|one| one.task));
                assert_eq!(ended.len() as u32, job.stages[parent].tasks);
            }
        }
        assert_eq!(Some(record.critical_path), paths.into_iter().max());
        assert!(end - job.arrival >= record.critical_path);
    }
}

#[test]
fn every_combination_is_sound_and_repeats() {
    let (combinations, settings) = (combinations(), settings());
    assert_eq!(combinations.len(), 7 * 7 * 6 * 4 * 4 * 4);
    let mut fates = [Fate::Lost, Fate::Killed, Fate::Failed].map(|fate| (fate, 0));
    for (seed, mut policies) in (0..).zip(combinations) {
        let mut random = Random::new(seed, "test", 0);
        let mut setup = settings[random.below(settings.len() as u64) as usize].clone();
        policies.values = setup.policies.values;
        (setup.policies, setup.spec.machines) = (policies, draw_machines(&mut random));
        let mut queue = QueueSpec::new("q");
        (queue.weight, queue.guarantee, queue.budget) = (2.0, random.below(4), Some(9.0));
        setup.spec.queues.push(queue);
        let jobs = [(); 3].map(|()| draw_job(&mut random, &setup.spec.machines));
        let mut run = || {
            let fails_every = setup.spec.values.get(&model::MTBF).map_or(0, |_| 29);
            let pipes = || Pipes {
                fails_every,
                ..Pipes::default()
            };
            let [log, again] = [(); 2].map(|()| setup.run_on(&mut pipes(), &jobs, seed));
            assert_sound(&setup, &jobs, &log);
            assert!(log == again, "the seed does not repeat");
            (fates.iter_mut()).for_each(|(fate, count)| *count += with_fate(&log, *fate).len());
        };
        let result = catch_unwind(AssertUnwindSafe(&mut run));
        assert!(result.is_ok(), "seed {seed}: {policies:?}");
    }
    assert!(fates.iter().all(|&(_, count)| count > 1000), "{fates:?}");
}

#[test]
fn names_are_unique() {
    let names = POLICIES
        .iter()
        .map(|policy| (policy.choice(), policy.as_ref().name));
    assert_eq!(BTreeSet::from_iter(names).len(), POLICIES.len());
    let names = PRESETS.iter().map(|preset| preset.as_ref().name);
    assert_eq!(BTreeSet::from_iter(names).len(), PRESETS.len());
    let abouts = POLICIES
        .iter()
        .map(|policy| policy.as_ref())
        .chain([&MODEL]);
    let mut parameters = BTreeMap::new();
    for spec in abouts.flat_map(About::parameters) {
        assert_eq!(*parameters.entry(spec.name).or_insert(spec), spec);
        assert!(
            spec.default
                .is_none_or(|value| spec.min <= value && value <= spec.max)
        );
    }
}
