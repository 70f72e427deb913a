//! Jobs from CSV files, from SWIM's traces, and drawn at random.

use weir_jobs::JobId;
use weir_jobs::cluster::{Edge, Input, JobSpec, Resources, StageSpec};
use weir_scenario::Plan;
use weir_topology::NodeId;
use weir_wire::{Bytes, Span, Time};

use crate::{load, plan, plan_with, refused, resolves_to_itself, star};

const FILE: &str = r#"kind = "jobs", file = "trace""#;

const DAG: &str = "\
job,stage,after,edge,arrival_ms,tasks,task_ms,input_mb,replicas,output_bytes,user,priority,deadline_ms
etl,join,read+table,shuffle+broadcast,5,2,30,,,,ann,-2,900
other,only,,,0,1,1,,,,,,
etl,read,,,,4,10,1.5,h0+h1 h2,1000,,,
etl,table,,,5,1,20,,,64KB,ann,,
";

const SWIM: &str = "\
a\t10\t10\t134217729\t0\t500\tlogs\t\t
b\t20\t10\t0\t2000000000\t1000000000\t\t\t
c\t86404\t86384\t50000000\t90000000000\t0\tlogs\t\t
";

fn ms(count: u64) -> Span {
    Span::from_millis(count)
}

fn specs(plan: &Plan) -> Vec<JobSpec> {
    let ids = 0..plan.job_count() as u32;
    ids.map(|id| plan.job_spec(JobId(id)).unwrap().clone())
        .collect()
}

#[track_caller]
fn read(text: &str, sets: &str) -> Vec<JobSpec> {
    let files = [("trace", text.as_bytes())];
    specs(&plan_with(
        &star(&[FILE]),
        &format!("duration= {sets}"),
        &files,
    ))
}

#[test]
fn three_columns_are_enough_however_they_are_saved() {
    let clean = read(
        "arrival_ns,tasks,task_ns\n7000000,4,1500000000\n0,2,1000\n",
        "",
    );
    assert_eq!(
        (&*clean[0].name, clean[0].arrival),
        ("job0", Time::at(ms(7)))
    );
    assert_eq!(clean[0].stages, [StageSpec::new(4, ms(1500))]);
    for text in [
        "My jobs\r\n\r\nTasks;Arrival (ms);Task (s)\r\n4;7;1,5\r\n;;\r\n2;0;1E-06\r\n",
        "# arrival tasks task_s\n7ms 4 1.5\n0  2  1us",
        "\"arrival_ns\"\t\"tasks\"\t\"task_ns\"\t\n7 000 000\t4.0\t1.5e9\t\n0\t2\t1000\t\n",
    ] {
        assert_eq!(read(text, ""), clean, "{text}");
    }
}

#[test]
fn rows_with_one_job_are_its_stages() {
    let jobs = read(DAG, "traffic.0.user=bob traffic.0.queue=q");
    let mut input = Input::new(Bytes(1_500_000));
    input.replicas = vec![vec![NodeId(0), NodeId(1)], vec![NodeId(2)]];
    let stages = [
        StageSpec::new(2, ms(30))
            .after(1, Edge::Shuffle)
            .after(2, Edge::Broadcast),
        StageSpec::new(4, ms(10))
            .reading(input)
            .writing(Bytes(1000)),
        StageSpec::new(1, ms(20)).writing(Bytes(64_000)),
    ];
    assert_eq!(jobs[0].stages, stages);
    assert_eq!(
        (jobs[0].priority, jobs[0].deadline),
        (-2, Some(Time::at(ms(905))))
    );
    let owners = jobs.iter().map(|job| (&*job.name, &*job.user, &*job.queue));
    assert_eq!(
        Vec::from_iter(owners),
        [("etl", "ann", "q"), ("other", "bob", "q")]
    );
}

#[test]
fn a_swim_row_becomes_maps_and_reducers() {
    let jobs = read(SWIM, "topology.hosts=20");
    let tasks = jobs
        .iter()
        .map(|job| Vec::from_iter(job.stages.iter().map(|stage| stage.tasks)));
    // 84 reducers would be more than the machines, so SWIM takes a fifth of those.
    assert_eq!(Vec::from_iter(tasks), [&[3][..], &[1, 3], &[1, 4]]);
    // A task starts in 1 s, and gets through 50 MB a second.
    let stages = [
        StageSpec::new(1, ms(41_000)).writing(Bytes(2_000_000_000)),
        StageSpec::new(3, ms(21_000)).after(0, Edge::Shuffle),
    ];
    assert_eq!(jobs[1].stages, stages);
    let file = |job: usize| jobs[job].stages[0].input.as_ref().unwrap().file;
    assert!(file(0).is_some() && file(0) == file(2));
    assert_eq!(jobs[2].arrival, Time::at(Span::from_secs(86_404)));

    let headed = format!(
        "FB 2009\nname,submit,gap,input,shuffle,output,path\n{}",
        SWIM.replace('\t', ",")
    );
    assert_eq!(read(&headed, "topology.hosts=20"), jobs);
}

#[test]
fn the_first_name_of_a_swim_trace_may_hold_line_breaks() {
    for name in ["two\nlines", "a\n\n# b", "a \"b\nc\" d", "ends\n"] {
        let mut jobs = read(SWIM, "");
        jobs[0].name = name.trim().into();
        let cell = format!("\"{}\"", name.replace('"', "\"\""));
        for (title, delimiter) in [("", "\t"), ("FB 2009\n", ","), ("The 19\" racks\n", ";")] {
            let rows = SWIM.replacen('a', &cell, 1).replace('\t', delimiter);
            assert_eq!(read(&format!("{title}{rows}"), ""), jobs, "{title}{rows}");
        }
    }
}

#[test]
fn a_closing_row_of_totals_is_no_job() {
    for (text, totals) in [
        (SWIM, "Total\t8.643E+04\t9\t9\t9\t9\n\t\t\n"),
        (DAG, "\"TOTAL:\",,,,10,8,61\n"),
    ] {
        let summed = format!("{text}{totals}");
        let plan = plan_with(&star(&[FILE]), "duration=", &[("trace", summed.as_bytes())]);
        assert_eq!(specs(&plan), read(text, ""));
        assert!(plan.warnings[0].contains("is left out"));
    }
    let named = SWIM.replace("b\t20", "total\t2.000E+01");
    assert_eq!(read(&named, "")[1].arrival, Time::at(ms(20_000)));
}

#[test]
fn a_window_and_scales_fit_a_trace_to_the_scenario() {
    let sets = "traffic.0.window=15s..1h traffic.0.time_scale=0.1 traffic.0.start=1s \
                traffic.0.size_scale=0.01 traffic.0.work_scale=0.5";
    let [job] = &read(SWIM, sets)[..] else {
        panic!("one job arrives in the window");
    };
    assert_eq!((&*job.name, job.arrival), ("b", Time::at(ms(1500))));
    assert_eq!(
        job.stages[0],
        StageSpec::new(1, ms(700)).writing(Bytes(20_000_000))
    );

    let files = [("trace", SWIM.as_bytes())];
    let scenario = load(&star(&[FILE]), &format!("duration= {sets}"), &files).unwrap();
    assert!(resolves_to_itself(&scenario).contains("file = \"traffic-0.swim\""));
    refused(
        &star(&[FILE]),
        "traffic.0.window=1min..2min",
        &files,
        &["no job of the trace"],
    );
}

#[test]
fn a_faulty_trace_is_refused_with_its_line() {
    let plain = "arrival_ns,tasks,task_ns,slots\n0,1,1,1\n5,2,3,1\n";
    for (text, from, to, line, part) in [
        (plain, "tasks", "tsks", 1, "did you mean `tasks`"),
        (plain, "5,2,3", "5,two,3", 3, "`two` is not a number"),
        (plain, "5,2,3", "5,0,3", 3, "no tasks"),
        (
            plain,
            "5,2,3",
            "5,99999999999,3",
            3,
            "more than 10000000 tasks",
        ),
        (plain, "5,2,3,1", "5,2", 3, "no `task_ns`"),
        (plain, "5,2,3,1", "-5,2,3,1", 3, "negative"),
        (plain, "5,2,3,1", "1e18,2,3,1", 3, "too late"),
        (plain, "5,2,3,1", "5,2,3,3", 3, "fits no machine"),
        (DAG, "job,", "what,", 1, "lack names, or a job"),
        (DAG, "read+table", "read+tabel", 2, "did you mean `table`"),
        (DAG, "shuffle+", "one-to-one+", 2, "joins 4 tasks to 2"),
        (DAG, "only,,", "only,only,", 3, "cycle"),
        (DAG, "table,,", "table,join,", 5, "cycle"),
        (DAG, "h1 h2", "h1 h9", 4, "`h9` is not a host"),
        (DAG, "table,,,5", "table,,,6", 5, "disagrees"),
        (DAG, "table,,,5", "read,,,5", 5, "two stages called `read`"),
        (SWIM, "134217729", "13x", 1, "not a unit"),
        (SWIM, "\t1000000000", "", 2, "no `output_bytes`"),
        (SWIM, "90000000000", "9e17", 3, "cannot read or write more"),
    ] {
        let text = text.replacen(from, to, 1);
        refused(
            &star(&[FILE]),
            "",
            &[("trace", text.as_bytes())],
            &[part, &format!("trace:{line}:")],
        );
    }
    for (text, sets, part) in [
        ("", "", "no header"),
        ("arrival_ns,tasks,task_ns\n", "", "has no jobs"),
        (plain, "traffic.0.format=swim", "no `shuffle_bytes`"),
        (plain, "traffic.0.block=1MB", "is for SWIM's traces"),
        (plain, "traffic.0.tasks=3", "is for generated jobs"),
    ] {
        refused(&star(&[FILE]), sets, &[("trace", text.as_bytes())], &[part]);
    }
}

#[test]
fn generated_jobs_offer_their_load() {
    let entry = r#"kind = "jobs", count = 5000, load = 0.5, tasks = "1..50", task_time = "1s..3s""#;
    for (sets, median) in [("", 24..=27), ("traffic.0.tail=1", 1..=2)] {
        let jobs = specs(&plan(&star(&[entry]), &format!("duration= {sets}")));
        let work = |job: &JobSpec| job.stages[0].work.as_secs_f64() * job.tasks() as f64;
        let capacity = 16.0 * jobs[4999].arrival.elapsed().as_secs_f64();
        let load = jobs.iter().map(work).sum::<f64>() / capacity;
        assert!((0.46..0.54).contains(&load), "{load}");
        let mut tasks = Vec::from_iter(jobs.iter().map(JobSpec::tasks));
        tasks.sort_unstable();
        assert!(tasks[0] == 1 && median.contains(&tasks[2500]) && tasks[4999] == 50);
    }
}

#[test]
fn generated_jobs_can_read_shuffle_and_have_users() {
    let text = star(&[
        r#"kind = "jobs", count = 300, tasks = 4, task_time = "1s", task_input = "1MB", task_output = 10, reducers = 2, reduce_time = "2s", files = 2, slots = 2, user = "u1..u3""#,
    ]);
    resolves_to_itself(&load(&text, "", &[]).unwrap());
    let jobs = specs(&plan(&text, ""));
    let reducers = StageSpec::new(2, ms(2000)).holding(Resources::slots(2));
    assert_eq!(jobs[0].stages[1], reducers.after(0, Edge::Shuffle));
    assert_eq!(jobs[0].stages[0].output, Bytes(40));
    let inputs = jobs.iter().map(|job| job.stages[0].input.as_ref().unwrap());
    assert!(inputs.clone().all(|input| input.bytes == Bytes(4_000_000)));
    assert!((180..220).contains(&inputs.filter(|input| input.file == Some(0)).count()));
    assert!((80..120).contains(&jobs.iter().filter(|job| job.user == "u3").count()));

    refused(
        &text,
        "traffic.0.count=2e6",
        &[],
        &["more than 1000000 jobs"],
    );
    refused(
        &text,
        "traffic.0.tasks=1e6",
        &[],
        &["more than 10000000 tasks"],
    );
    refused(
        &text,
        "traffic.0.load=1 traffic.0.interval=1s",
        &[],
        &["two rates"],
    );
    refused(&star(&[r#"kind = "jobs""#]), "", &[], &["which jobs"]);
}
