//! `[topology] oversubscription`: how much more a rack's hosts can send than its uplinks carry.

use weir_wire::Rate;

use super::RATE;
use crate::document::{Form, Table};
use crate::{Error, Invalid, quantity};

const KEY: &str = "oversubscription";

/// The rate of the links between switches, where a rack has so many `hosts` of `host_rate`, and so
/// many `uplinks`. It is `core_rate`, or follows from `oversubscription`.
pub(super) fn core_rate(
    table: &mut Table,
    host_rate: Rate,
    hosts: u16,
    uplinks: u16,
) -> Result<Rate, Error> {
    let Some(ratio) = table.optional(KEY, &Ratio)? else {
        return table.or("core_rate", &RATE, host_rate);
    };
    if table.has("core_rate") {
        return Err(table.place(KEY).error(
            "`oversubscription` and `core_rate` both set the rate of the links between switches",
            "remove one; on the command line, `--set topology.core_rate=` does that",
        ));
    }
    let offered = host_rate.as_bps() as f64 * f64::from(hosts);
    let rate = Rate::from_bps((offered / f64::from(uplinks) / ratio).round() as u64);
    if !RATE.contains(&rate) {
        let (least, most) = (RATE.start(), RATE.end());
        return Err(table.place(KEY).error(
            format!("this needs uplinks of {rate}, and a link runs at {least} to {most}"),
            "change the ratio, or the number of hosts or uplinks in a rack",
        ));
    }
    Ok(rate)
}

/// `3`, or `3:1`.
struct Ratio;

impl Form for Ratio {
    type Value = f64;

    fn parse(&self, text: &str) -> Result<f64, Invalid> {
        let (down, up) = text.split_once(':').unwrap_or((text, "1"));
        let ratio = quantity::ratio(down).ok().zip(quantity::ratio(up).ok());
        let ratio = ratio.map(|(down, up)| down / up);
        let usable = ratio.filter(|ratio| (0.01..=1000.0).contains(ratio));
        usable.ok_or_else(|| {
            let cause = format!("`{text}` is not a ratio of oversubscription");
            Invalid::new(cause, format!("use {}", self.expected()))
        })
    }

    fn write(&self, ratio: &f64) -> String {
        format!("{ratio:?}")
    }

    fn expected(&self) -> String {
        "a ratio from 0.01 to 1000, such as 3 or \"3:1\"".into()
    }
}
