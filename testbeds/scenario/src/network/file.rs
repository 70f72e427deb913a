//! `kind = "file"`: the topology files of HPCC, ConWeave and ns3-rdma.
//!
//! The first line counts nodes, switches and links. The ids of the switches follow, and then
//! `a b rate delay error-rate` for each link. Node `n` is called `hn` or `sn`. As in those
//! simulators, whatever follows the last link is not read.

use std::collections::HashSet;
use std::sync::Arc;

use weir_topology::{Cable, MAX_LINKS, Topology};
use weir_wire::{Rate, Span};

use super::{DELAY, LOSS, RATE};
use crate::counted::{self, columns, is_row, words};
use crate::document::Form;
use crate::number::Notation;
use crate::source::Source;
use crate::{Error, Invalid, quantity};

const LAYOUT: &str = "start with the numbers of nodes, switches and links, as in `4 1 3`; then \
                      give the switches' ids a line, and each link a line";

/// A topology file, read but not yet checked as a graph.
pub(crate) struct TopologyFile<'a> {
    source: &'a Arc<Source>,
    links: Vec<Link<'a>>,
    pub(crate) warning: Option<String>,
}

struct Link<'a> {
    line: &'a str,
    ends: [String; 2],
    rate: Rate,
    delay: Span,
    loss: f64,
}

struct Nodes {
    count: u64,
    switches: HashSet<u64>,
}

impl<'a> TopologyFile<'a> {
    pub(crate) fn read(source: &'a Arc<Source>) -> Result<Self, Error> {
        let mut lines = counted::past_titles(source);
        let Some(heading) = lines.next() else {
            return Err(source.whole().error("this file has no topology", LAYOUT));
        };
        let at_heading = source.place_of(heading);
        let Some([Ok(count), Ok(switches), Ok(links)]) = columns(heading).map(|n| n.map(whole))
        else {
            return Err(at_heading.error("this is not the first line of a topology file", LAYOUT));
        };
        if links > MAX_LINKS as u64 {
            let remedy = format!("a topology has at most {MAX_LINKS}");
            return Err(at_heading.error(format!("this counts {links} links"), remedy));
        }
        let mut nodes = Nodes {
            count,
            switches: HashSet::new(),
        };
        let mut lines = lines.peekable();
        let lists_ids = |line: &&str| words(line).all(|word| whole(word).is_ok());
        while (nodes.switches.len() as u64) < switches
            && let Some(line) = lines.next_if(lists_ids)
        {
            for word in words(line) {
                let added = nodes.add_switch(word);
                added.map_err(|bad| bad.at(&source.place_of(word)))?;
            }
        }
        let announced = (heading, switches as usize);
        counted::check_count(source, announced, nodes.switches.len(), "switches")?;

        let count = links as usize;
        let rows = std::iter::from_fn(|| lines.next_if(|line| is_row(line))).take(count);
        let links = rows.map(|line| nodes.link(line, source));
        let links = links.collect::<Result<Vec<_>, _>>()?;
        counted::check_count(source, (heading, count), links.len(), "links")?;
        Ok(Self {
            source,
            links,
            warning: counted::unread_rows(source, count, "links", lines),
        })
    }

    /// The graph. `cable` makes a link of a rate and a delay; an error rate above 0 replaces its loss.
    pub(crate) fn build(
        &self,
        mut cable: impl FnMut(Rate, Span) -> Result<Cable, Error>,
    ) -> Result<Topology, Error> {
        let mut links = Vec::with_capacity(self.links.len());
        for link in &self.links {
            let mut cable = cable(link.rate, link.delay)?;
            if link.loss > 0.0 {
                cable.impairments.loss = link.loss;
            }
            links.push((&*link.ends[0], &*link.ends[1], cable));
        }
        Topology::custom(&links, &[]).map_err(|error| {
            let place = error.link.map_or(self.source.whole(), |at| {
                self.source.place_of(self.links[at].line)
            });
            place.error(error.cause, error.remedy)
        })
    }
}

impl Nodes {
    fn id(&self, word: &str) -> Result<u64, Invalid> {
        match whole(word)? {
            id if id < self.count => Ok(id),
            id => Err(Invalid::new(
                format!(
                    "there is no node {id}: the first line counts {}",
                    self.count
                ),
                "number the nodes from 0, or correct that count",
            )),
        }
    }

    fn add_switch(&mut self, word: &str) -> Result<(), Invalid> {
        let id = self.id(word)?;
        let twice = || Invalid::new(format!("switch {id} is listed twice"), "list each once");
        self.switches.insert(id).then_some(()).ok_or_else(twice)
    }

    fn link<'a>(&self, line: &'a str, source: &Arc<Source>) -> Result<Link<'a>, Error> {
        let Some([a, b, rate, delay, loss]) = columns(line) else {
            let remedy = "write two nodes, a rate, a delay and an error rate: 0 1 100Gbps 1000ns 0";
            return Err(source.place_of(line).error("this is not a link", remedy));
        };
        let blame = |word: &'a str| move |bad: Invalid| bad.at(&source.place_of(word));
        let name = |word| {
            let id = self.id(word).map_err(blame(word))?;
            let letter = if self.switches.contains(&id) {
                's'
            } else {
                'h'
            };
            Ok::<_, Error>(format!("{letter}{id}"))
        };
        Ok(Link {
            line,
            ends: [name(a)?, name(b)?],
            rate: RATE.parse(rate).map_err(blame(rate))?,
            delay: DELAY.parse(delay).map_err(blame(delay))?,
            loss: LOSS.parse(loss).map_err(blame(loss))?,
        })
    }
}

fn whole(word: &str) -> Result<u64, Invalid> {
    quantity::whole(word, Notation::Typed)
}
