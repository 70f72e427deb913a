//! `weir workload`.

use std::path::PathBuf;

use serde_json::json;
use weir_scenario::workload::{Distribution, Sampling, Unit};
use weir_wire::Bytes;

use super::terminal::print;
use crate::cli::failure::Failure;

/// Show how a distribution of flow sizes is read
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file of sizes and cumulative probabilities, or web-search or data-mining
    file: PathBuf,
    /// What the file's sizes count, whatever its header says: bytes, or packets of 1,460 B
    #[arg(long, value_name = "bytes|packets")]
    unit: Option<Unit>,
    /// Draw sizes between the file's points (linear), or only the points themselves (step)
    #[arg(long, value_name = "linear|step", default_value_t = Sampling::Linear)]
    sampling: Sampling,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn execute(args: Args) -> Result<(), Failure> {
    let sizes = Distribution::load(&args.file, args.unit).map_err(Failure::input)?;
    let sizes = sizes.sampled(args.sampling);
    let text = if args.json {
        format!("{:#}", to_json(&sizes, args.sampling))
    } else {
        describe(&sizes, args.sampling)
    };
    print(text + "\n")
}

fn to_json(sizes: &Distribution, sampling: Sampling) -> serde_json::Value {
    // The digits beyond these are the noise of summing floats.
    let rounded = |mean: f64| (mean * 1e3).round() / 1e3;
    json!({
        "format": 1,
        "points": sizes.points(),
        "unit": sizes.unit().to_string(),
        "sampling": sampling.to_string(),
        "mean_bytes": rounded(sizes.mean_bytes()),
        "mean_wire_bytes": rounded(sizes.mean_wire_bytes()),
        "min_bytes": sizes.quantile(0.0).0,
        "p50_bytes": sizes.quantile(0.5).0,
        "p90_bytes": sizes.quantile(0.9).0,
        "p99_bytes": sizes.quantile(0.99).0,
        "max_bytes": sizes.quantile(1.0).0,
    })
}

fn describe(sizes: &Distribution, sampling: Sampling) -> String {
    let size = |mean: f64| Bytes(mean.round() as u64);
    let other = match sampling {
        Sampling::Linear => Sampling::Step,
        Sampling::Step => Sampling::Linear,
    };
    let other_mean = size(sizes.clone().sampled(other).mean_bytes());
    let (mean, on_wire) = (size(sizes.mean_bytes()), size(sizes.mean_wire_bytes()));
    let unit = match sizes.unit() {
        Unit::Bytes => "bytes",
        Unit::Packets => "packets of 1,460 B",
    };
    let [min, p50, p90, p99, max] = [0.0, 0.5, 0.9, 0.99, 1.0].map(|p| sizes.quantile(p));
    [
        format!("points       {} ({})", sizes.points(), sizes.origin()),
        format!("unit         {unit}"),
        format!("sampling     {sampling} ({other} would give a mean of {other_mean})"),
        format!("mean         {mean}"),
        format!("on the wire  {on_wire} with headers, which is what `load` counts"),
        format!("sizes        min {min}, p50 {p50}, p90 {p90}, p99 {p99}, max {max}"),
    ]
    .join("\n")
}
