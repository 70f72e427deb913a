//! The flow files of three simulators built on ns-3: the number of flows, then a row for each. As
//! in those, whatever follows that many rows is not read.

use std::sync::Arc;

use weir_topology::Topology;
use weir_wire::{Bytes, Span, Time};

use super::{Sink, announced, hosts, ignored_priorities, sized_flow, time};
use crate::counted::{self, columns, is_row, words};
use crate::number::Notation;
use crate::source::Source;
use crate::{Error, Invalid, PlannedFlow, quantity};

/// The columns of a row, by the simulator that reads them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Layout {
    Hpcc,
    ConWeave,
    /// ns3-rdma counts packets of this size, which its configuration gives.
    Rdma(Bytes),
}

/// ns3-rdma's default `PACKET_PAYLOAD_SIZE`.
pub(super) const RDMA_PACKET: Bytes = Bytes(1000);

const HPCC: &str = "src dst priority port bytes start-seconds";
const CONWEAVE: &str = "src dst priority bytes start-seconds";
const RDMA: &str = "src dst priority packets start-seconds stop-seconds";

/// The line with the count, and those that follow it.
fn heading_and_rows(source: &Source) -> Option<(&str, impl Iterator<Item = &str>)> {
    let mut lines = counted::past_titles(source);
    Some((lines.next()?, lines))
}

/// The layout of a file that is of this family. Six columns are HPCC's or ns3-rdma's, and the file
/// is refused if every row makes sense as both.
pub(super) fn recognise(source: &Arc<Source>) -> Option<Result<Layout, Error>> {
    let (heading, mut rows) = heading_and_rows(source)?;
    let ([count], first) = (columns(heading)?, rows.next().filter(|row| is_row(row))?);
    quantity::whole(count, Notation::Typed).ok()?;
    match words(first).count() {
        1 => return None,
        5 => return Some(Ok(Layout::ConWeave)),
        _ => {}
    }
    let count = announced(count).unwrap_or(1);
    let (mut fits_hpcc, mut fits_rdma) = (true, columns::<6>(first).is_some());
    let rows = std::iter::once(first).chain(rows).take(count.max(1));
    for [_, _, _, fourth, fifth, sixth] in rows.map_while(columns) {
        let whole = |word| quantity::whole(word, Notation::Typed);
        fits_hpcc &= whole(fourth).is_ok_and(|port| port <= u16::MAX.into())
            && whole(fifth).is_ok_and(|bytes| bytes > 0);
        fits_rdma &= match (seconds(fifth), seconds(sixth)) {
            // A stop time of 0 means none, but 0 is also HPCC's commonest start time.
            (Ok(start), Ok(Span::ZERO)) => fifth.contains('.') && start < Span::from_secs(100),
            (Ok(start), Ok(stop)) => start < stop,
            _ => false,
        };
        if !fits_rdma {
            return Some(Ok(Layout::Hpcc));
        }
    }
    Some(match (fits_hpcc, fits_rdma) {
        (_, false) => Ok(Layout::Hpcc),
        (false, true) => Ok(Layout::Rdma(RDMA_PACKET)),
        (true, true) => Err(source.place_of(first).error(
            format!("these rows could be ns3-rdma's ({RDMA}) or HPCC's ({HPCC})"),
            "add format = \"ns3-rdma\" or format = \"hpcc\" to the [[traffic]] entry",
        )),
    })
}

pub(super) fn read(source: &Arc<Source>, layout: Layout, sink: &mut Sink<'_>) -> Result<(), Error> {
    let Some((heading, mut rows)) = heading_and_rows(source) else {
        return Ok(());
    };
    let count = columns(heading).map_or(heading, |[count]| count);
    let count = announced(count).map_err(|bad| bad.at(&source.place_of(heading)))?;
    let (mut found, mut priority, mut has_priorities) = (0, None, false);
    for row in rows.by_ref().take(count) {
        let flow = layout.flow(row, &sink.plan.topology);
        let added = flow.and_then(|flow| sink.push(flow));
        added.map_err(|bad| bad.at(&source.place_of(row)))?;
        let own = words(row).nth(2);
        has_priorities |= *priority.get_or_insert(own) != own;
        found += 1;
    }
    counted::check_count(source, (heading, count), found, "flows")?;
    let warnings = &mut sink.plan.warnings;
    warnings.extend(counted::unread_rows(source, count, "flows", rows));
    warnings.extend(has_priorities.then(|| ignored_priorities(source)));
    Ok(())
}

impl Layout {
    fn flow(self, row: &str, topology: &Topology) -> Result<PlannedFlow, Invalid> {
        let whole = |word| quantity::whole(word, Notation::Typed);
        let words = Vec::from_iter(words(row).take(7));
        let (ends, bytes, start, stop) = match (self, &words[..]) {
            (Self::Hpcc, &[src, dst, _, _, bytes, start]) => {
                ([src, dst], whole(bytes)?, start, "0")
            }
            // ConWeave sends one byte for a size of 0.
            (Self::ConWeave, &[src, dst, _, bytes, start]) => {
                ([src, dst], whole(bytes)?.max(1), start, "0")
            }
            (Self::Rdma(packet), &[src, dst, _, packets, start, stop]) => {
                let bytes = whole(packets)?.saturating_mul(packet.0);
                ([src, dst], bytes, start, stop)
            }
            _ => return Err(self.misfit()),
        };
        let (ends, start) = (hosts(topology, ends)?, seconds(start)?);
        // In ns-3, an application whose stop time is 0 never stops.
        let stop = Some(seconds(stop)?).filter(|&stop| stop > Span::ZERO);
        if let Some(stop) = stop.filter(|&stop| stop <= start) {
            let cause = format!("this flow would start at {start} and stop at {stop}");
            return Err(Invalid::new(cause, format!("write {RDMA}")));
        }
        Ok(PlannedFlow {
            stop: stop.map(Time::at),
            ..sized_flow(topology, ends, Bytes(bytes), start)?
        })
    }

    fn misfit(self) -> Invalid {
        let (simulator, count, columns) = match self {
            Self::Hpcc => ("an HPCC", "six", HPCC),
            Self::ConWeave => ("a ConWeave", "five", CONWEAVE),
            Self::Rdma(_) => ("an ns3-rdma", "six", RDMA),
        };
        Invalid::new(
            format!("this is not a row of {simulator} flow file"),
            format!("write {count} columns: {columns}; or name another `format`"),
        )
    }
}

fn seconds(text: &str) -> Result<Span, Invalid> {
    time(text, Span::from_secs(1).as_picos(), Notation::Fractional)
}
