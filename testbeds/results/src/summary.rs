//! The contents of `summary.json`.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use weir_scenario::{Percentile, Plugin};

use crate::Error;
pub use crate::coflows::{CoflowClass, CoflowSummary};
pub use crate::jobs::{JobClass, JobSummary, JobTimes, TaskSummary};
pub use crate::spread::Spread;

/// The name of the summary in a folder of results.
pub(crate) const FILE: &str = "summary.json";

/// The version of the result files. Keys and columns may be added without a new one.
pub(crate) const FORMAT: u32 = 1;

/// The figures of one run. Times are scenario time, except `wall_seconds`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The version of the result files.
    pub format: u32,
    /// Where the scenario ran.
    pub target: String,
    /// Whether the figures can be trusted.
    pub valid: bool,
    /// Why not.
    pub problems: Vec<String>,
    /// How the flows ended.
    pub flows: FlowCounts,
    /// The payload that arrived in the measured time, over all flows and the transfers of jobs.
    pub goodput_bps: u64,
    /// Every port, the switches' first.
    pub ports: Vec<PortSummary>,
    /// What is allowed but probably not meant.
    pub warnings: Vec<String>,
    /// The completed flows.
    pub completion: Completion,
    /// The completed flows by size, smallest first.
    pub size_classes: Vec<SizeClass>,
    /// The flows without a size, if any.
    pub long_flows: Option<LongFlows>,
    /// Each incast.
    pub incasts: Vec<IncastSummary>,
    /// The coflows, if there are any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coflows: Option<CoflowSummary>,
    /// The jobs, if there are any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub jobs: Option<JobSummary>,
    /// The controller's coflow scheduler, if it had one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scheduler: Option<String>,
    /// The load of the flows that have a size and a start time, if these times differ and no
    /// stage waits for another.
    pub load: Option<Load>,
    /// Frames lost anywhere, by cause.
    pub drops: BTreeMap<String, u64>,
    /// ECN from end to end.
    pub ecn: Ecn,
    /// The protocols in use.
    pub transports: Vec<String>,
    /// How to draw the protocols and schedulers in use that are not built in, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub looks: BTreeMap<String, Look>,
    /// The number of hosts. Their ports are the last `hosts` entries of `ports`.
    pub hosts: usize,
    /// The scenario's seed.
    pub seed: u64,
    /// When the run ended.
    pub duration_ns: u64,
    /// The time left out of port statistics and goodput.
    pub warmup_ns: u64,
    /// What the statistics cover. Results of the first release do not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measured: Option<Measured>,
    /// How long the run took.
    pub wall_seconds: f64,
    /// The version of Weir.
    pub version: String,
    /// Where it ran.
    pub machine: Machine,
    /// Wall time for each unit of scenario time, in a live run.
    pub dilation: Option<f64>,
    /// The I/O that a live run obtained.
    pub io_mode: Option<String>,
    /// What a live run measured of itself.
    pub live: Option<LiveSummary>,
    /// The files that Weir wrote beside this summary, which are all that it will ever replace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
}

/// How reports draw a protocol or a scheduler.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Look {
    /// Its name in plots.
    pub title: String,
    /// Its colour, as `0xRRGGBB`.
    pub colour: Option<u32>,
}

impl Look {
    /// The name and look of `plugin`, if it is a protocol or a scheduler.
    #[doc(hidden)]
    pub fn of(plugin: Plugin) -> Option<(String, Self)> {
        let about = plugin.about();
        let (title, colour) = (about.title.to_owned(), about.colour);
        matches!(plugin, Plugin::Protocol(_) | Plugin::Scheduler(_))
            .then(|| (about.name.to_owned(), Self { title, colour }))
    }
}

/// The part of a run that its statistics cover.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Measured {
    /// When the measured time began, over which goodput and ports are averaged.
    pub from_ns: u64,
    /// When it ended.
    pub until_ns: u64,
    /// The flows that started outside the measured time, and so are left out of completion times
    /// and deadlines.
    pub flows_left_out: u64,
    /// The percentiles that the scenario chose.
    pub percentiles: Vec<Percentile>,
}

/// Flows by outcome.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FlowCounts {
    /// All flows.
    pub total: u64,
    /// Those whose last byte was acknowledged.
    pub completed: u64,
    /// Those that the run's end cut short, long flows among them.
    pub unfinished: u64,
    /// Those that their sender gave up.
    pub terminated: u64,
    /// Those of the measured flows that completed by their deadline.
    pub deadline_met: u64,
    /// All others that had a deadline.
    pub deadline_missed: u64,
    /// Retransmission timeouts, with those of the transfers of jobs.
    pub timeouts: u64,
    /// Segments sent again, likewise.
    pub retransmits: u64,
}

/// One port over the measured time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PortSummary {
    /// Its node and the node that it sends to.
    pub name: String,
    /// Frames sent.
    pub tx_packets: u64,
    /// Frames lost in the queue or on the link.
    pub drops: u64,
    /// Frames marked CE.
    pub marks: u64,
    /// The share of the time spent sending.
    pub utilization: f64,
    /// Waiting frames, weighted by time.
    pub queue_mean_pkts: f64,
    /// The queue that was exceeded at most 1% of the time.
    pub queue_p99_pkts: u32,
    /// The longest queue.
    pub queue_max_pkts: u32,
    /// Bytes sent, on the wire.
    pub tx_bytes: u64,
    /// `drops` by cause.
    pub drops_by_cause: BTreeMap<String, u64>,
    /// What a D3 or PDQ allocator had granted at the end.
    pub allocated_bps: Option<u64>,
    /// Waiting frames, weighted by time, if the port has a queue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queue_pkts: Option<Spread>,
    /// How long the frames that it sent had waited in that queue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queue_delay_ns: Option<Spread>,
    /// What the flows with a size and a start time offer it, as a share of its rate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offered_load: Option<f64>,
    /// The packets whose payload a switch program cut off, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trimmed: Option<u64>,
    /// The pauses that it asked of the node that it sends to, for each class that had any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pauses: Vec<PauseSummary>,
}

/// The pauses that a port sent for one class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PauseSummary {
    /// The class.
    pub class: u8,
    /// How many began.
    pub count: u64,
    /// For how long one was in force.
    pub paused_ns: u64,
}

impl PortSummary {
    /// The frames that its queue dropped, and not its link.
    #[doc(hidden)]
    pub fn queue_drops(&self) -> u64 {
        let drops = self.drops_by_cause.iter();
        let in_queue = drops.filter(|(cause, _)| !cause.starts_with("link_"));
        in_queue.map(|(_, count)| count).sum()
    }

    /// Orders ports by what their queues lost, then by what they held, then by what they sent.
    pub(crate) fn most_congested_first(&self, other: &Self) -> Ordering {
        (other.queue_drops().cmp(&self.queue_drops()))
            .then(other.queue_mean_pkts.total_cmp(&self.queue_mean_pkts))
            .then(other.utilization.total_cmp(&self.utilization))
    }
}

/// How long a set of completed flows took. An empty set has no figures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Completion {
    /// How many flows.
    pub count: usize,
    /// Completion times.
    pub fct_ns: Option<Spread>,
    /// Completion times over those on an idle network.
    pub slowdown: Option<Spread>,
    /// The same flows' completion times under the ideal fluid schedule.
    pub fluid_fct_ns: Option<Spread>,
    /// Their slowdowns under that schedule.
    pub fluid_slowdown: Option<Spread>,
    /// Their slowdowns under processor sharing of each receiver's link.
    pub shared_slowdown: Option<Spread>,
}

/// The completed flows in a range of sizes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SizeClass {
    /// `small`, `medium` or `large`. Of several middle classes, the first is `medium1`.
    pub name: String,
    /// The largest size in the class. The last class has none.
    pub max_bytes: Option<u64>,
    /// How long they took.
    #[serde(flatten)]
    pub completion: Completion,
}

/// The flows that send without end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LongFlows {
    /// How many there are.
    pub count: u64,
    /// The goodput of those that ran in the measured time.
    pub goodput_bps: Option<Spread>,
    /// Jain's index of that goodput: 1 if all are equal, 1/n if one has everything.
    pub jain_index: Option<f64>,
}

/// The rounds of one incast.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct IncastSummary {
    /// The host that requests.
    pub receiver: String,
    /// How many hosts answer.
    pub senders: usize,
    /// The rounds that ended.
    pub rounds: usize,
    /// Those among them that suffered a timeout.
    pub rounds_with_timeouts: usize,
    /// Those in which an answer was given up for its deadline.
    #[serde(default)]
    pub rounds_cut_short: usize,
    /// How long the others took.
    pub duration_ns: Option<Spread>,
    /// The time that a round's bytes need on the receiver's link, as plain TCP frames.
    pub needed_ns: u64,
}

/// Bytes on the wire, as a share of what the links of the senders, or of the receivers if those
/// are fewer, carry between the first start and the last.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Load {
    /// Of the flows that were due to start during the run.
    pub asked: f64,
    /// Of the flows that did start.
    pub offered: f64,
}

/// ECN from end to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ecn {
    /// ECN-capable frames queued in the measured time, counted at each port.
    pub capable: u64,
    /// Frames marked in the measured time.
    pub marks: u64,
    /// ACKs that echoed a mark, over the whole run.
    pub echoes: u64,
}

/// The computer that ran the scenario.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Machine {
    /// The processor's model, or failing that its architecture.
    pub cpu: String,
    /// The cores that Weir could use.
    pub cores: usize,
    /// The operating system and its release.
    pub kernel: String,
}

impl Machine {
    pub(crate) fn this() -> Self {
        let read = |path| std::fs::read_to_string(path).unwrap_or_default();
        let cpuinfo = read("/proc/cpuinfo");
        let model = cpuinfo.lines().find(|line| line.starts_with("model name"));
        let model = model.and_then(|line| Some(line.split_once(':')?.1.trim()));
        let release = read("/proc/sys/kernel/osrelease");
        Self {
            cpu: model.unwrap_or(std::env::consts::ARCH).to_owned(),
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            kernel: format!("{} {}", std::env::consts::OS, release.trim()),
        }
    }
}

/// How closely a live run kept to its scenario.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LiveSummary {
    /// Whether calibration chose the dilation.
    pub calibrated: bool,
    /// The dilations of attempts that were given up for their timing.
    pub abandoned_dilations: Vec<f64>,
    /// The share of the wall time for which the clock waited.
    pub paused_share: f64,
    /// How late frames reached the far end of their link, on average.
    pub lateness_mean_ns: u64,
    /// The 99th percentile of that.
    pub lateness_p99_ns: u64,
    /// Its maximum.
    pub lateness_max_ns: u64,
    /// The most that the 99th percentile may be.
    pub lateness_limit_ns: u64,
    /// Frames handed to devices.
    pub frames_sent: u64,
    /// Frames lost outside the modelled queues and links.
    pub frames_lost: u64,
    /// Packet buffers that did not return to their pool.
    pub buffers_leaked: u64,
    /// Payload that receivers compared with what was sent.
    pub verified_bytes: u64,
    /// Segments whose payload differed.
    pub corrupt_segments: u64,
    /// On a cluster, each node's machine and the offset of its clock.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<weir_scenario::records::NodeConditions>,
}

impl Summary {
    /// The summary in a folder of results.
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(FILE);
        let unreadable = |cause: String| Error::Unreadable {
            path: path.clone(),
            cause,
        };
        let text = std::fs::read(&path).map_err(|cause| unreadable(cause.to_string()))?;
        match serde_json::from_slice::<Self>(&text) {
            Ok(summary) if summary.format == FORMAT => Ok(summary),
            Ok(Self { format, .. }) => Err(unreadable(format!(
                "it has format {format}, and this version of Weir reads format {FORMAT}"
            ))),
            Err(cause) => Err(unreadable(cause.to_string())),
        }
    }

    /// What allocated bandwidth: the scheduler if there was one, or else the transports.
    #[doc(hidden)]
    pub fn schemes(&self) -> &[String] {
        match &self.scheduler {
            Some(scheduler) => std::slice::from_ref(scheduler),
            None => &self.transports,
        }
    }

    /// The transports, and then the scheduler.
    #[doc(hidden)]
    pub fn names(&self) -> Vec<String> {
        Vec::from_iter(self.transports.iter().chain(&self.scheduler).cloned())
    }

    /// The ports of the switches, without those of the hosts.
    pub fn switch_ports(&self) -> &[PortSummary] {
        &self.ports[..self.ports.len().saturating_sub(self.hosts)]
    }

    /// The switch ports, the most congested first.
    pub fn most_congested(&self) -> Vec<&PortSummary> {
        let mut ports = Vec::from_iter(self.switch_ports());
        ports.sort_by(|a, b| a.most_congested_first(b));
        ports
    }

    /// The ends of the measured time, in nanoseconds.
    #[doc(hidden)]
    pub fn measured_time(&self) -> (f64, f64) {
        let whole = (self.warmup_ns.min(self.duration_ns), self.duration_ns);
        let measured = self.measured.as_ref();
        let (from, until) = measured.map_or(whole, |time| (time.from_ns, time.until_ns));
        (from as f64, until as f64)
    }

    #[doc(hidden)]
    pub fn percentiles(&self) -> &[Percentile] {
        let usual = &[Percentile::P50, Percentile::P99];
        (self.measured.as_ref()).map_or(usual, |measured| &measured.percentiles)
    }

    /// The summary as indented JSON, with a final newline.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is a string") + "\n"
    }
}
