//! The manual's recipe for shards, on a real Slurm of one node that lives in namespaces of its own.

use std::process::Command;

use crate::namespace::{Namespace, have};
use crate::support::{Ended, Folder, share_cores};

const MANUAL: &str = include_str!("../../docs/sweeps.md");
const SCENARIO: &str = include_str!("../../examples/web-search.toml");

/// The recipe's sweep, in one go.
const WHOLE: &str = "sweep web-search.toml --vary traffic.0.load=0.2,0.5,0.8 --seeds 8 --out whole";

/// The node claims eight cores whatever it has, so that all shards start together. No plug-in here
/// touches the machine's cgroups.
const CONFIGURATION: &str = "
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=HERE/munge.socket
StateSaveLocation=HERE/state
SlurmdSpoolDir=HERE/spool
SlurmctldPidFile=HERE/slurmctld.pid
SlurmdPidFile=HERE/slurmd.pid
JobCompType=jobcomp/filetxt
JobCompLoc=HERE/jobs
MailProg=/bin/true
ProctrackType=proctrack/pgid
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8
PartitionName=all Nodes=localhost Default=yes
";

/// Starts Slurm, runs the recipe, and waits for its jobs. The daemons end with their PID
/// namespace, when this script does.
const SCRIPT: &str = r#"
hostname localhost
mount -t tmpfs none /run
ip link set dev lo up
# Without an address other than 127.0.0.1, getaddrinfo tells Slurm that there is no IPv4.
ip address add 127.0.0.2/8 dev lo

here=$PWD/slurm
export SLURM_CONF=$here/slurm.conf
mkdir "$here/state" "$here/spool"
mungekey --create --keyfile "$here/munge.key"
munged --force --key-file "$here/munge.key" --socket "$here/munge.socket" \
    --pid-file "$here/munge.pid" --seed-file "$here/munge.seed" --log-file "$here/munge.log"
slurmctld -D >&2 &
until grep -qs ":$(printf %04X 6817) " /proc/net/tcp; do sleep 0.1; done
slurmd -D >&2 &

sh -e recipe
while jobs=$(squeue --noheader) && [ "$jobs" ]; do sleep 0.2; done
cat slurm-*.out
"#;

/// The block of the manual that calls `sbatch`.
fn recipe() -> &'static str {
    let blocks = MANUAL.split("```");
    let mut scripts = blocks.filter_map(|block| block.strip_prefix("sh\n"));
    scripts.find(|script| script.contains("sbatch")).unwrap()
}

#[test]
fn the_manuals_slurm_recipe_gives_the_results_of_one_whole_sweep() {
    let Some([network]) = Namespace::several() else {
        return;
    };
    if !have(&[
        "/usr/sbin/munged",
        "/usr/sbin/slurmctld",
        "/usr/sbin/slurmd",
        "sbatch",
        "unshare",
    ]) {
        return;
    }
    let folder = Folder::with_scenario("");
    folder.write(
        "web-search.toml",
        &SCENARIO.replace("flows = 500", "flows = 10"),
    );
    folder.write("recipe", recipe());
    let here = folder.path("slurm").display().to_string();
    folder.write("slurm/slurm.conf", &CONFIGURATION.replace("HERE", &here));
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_weir"), folder.path("slurm/weir")).unwrap();

    // The shell must be the namespace's first process, since it reaps the orphans of jobs.
    let isolated = "--signal=KILL 3m unshare --mount --uts --ipc --pid --mount-proc --kill-child";
    let mut command = Command::new("timeout");
    command.args(isolated.split(' '));
    command.args(["sh", "-ec", SCRIPT]);
    // The tests may themselves be a job of some real cluster, whose variables must not get in.
    command.env_clear().current_dir(folder.path(""));
    command.env("PATH", format!("{here}:/usr/sbin:/usr/bin:/sbin:/bin"));
    let ended = {
        let _shared = share_cores();
        Ended::from(network.enter(|| command.output()).unwrap()).with_status(0)
    };
    assert_eq!(network.processes(), []);

    // Four shards, and the job that gathers them.
    let jobs = folder.read("slurm/jobs");
    let completed = jobs.matches("JobState=COMPLETED").count();
    assert_eq!(completed, 5, "{jobs}{}{}", ended.stdout, ended.stderr);

    folder.weir(WHOLE).with_status(0);
    let runs = folder.list("whole/runs");
    assert_eq!(folder.list("all/runs"), runs);
    let flows = runs.iter().map(|run| format!("runs/{run}/flows.csv"));
    for name in flows.chain(["cells.csv", "runs.csv", "report.html"].map(String::from)) {
        let [whole, all] = ["whole", "all"].map(|out| folder.read(&format!("{out}/{name}")));
        assert!(whole == all, "{name} differs");
    }
}
