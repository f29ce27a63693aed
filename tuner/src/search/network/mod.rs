//! Measuring the links between nodes, and what follows from them.

mod grouping;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use grouping::Speeds;
use ringtune_api::{Link, LinkMatrix, Network, Outcome, Purpose, SweepSpec};
use ringtune_core::{Backend, Profile, Shape};
use ringtune_schedule::Layout;

use super::errand::Errand;
use super::statistics::median;
use super::variables::Env;
use super::{Finished, State};

/// Thousands of nodes need more rounds than a budget holds.
const MAX_OF_BUDGET: f64 = 0.2;
/// A link is slow when its peers carry this many times as much, or answer this many times as soon.
const SLOWER: f64 = 2.0;
const LATER: f64 = 10.0;
/// A rank that has to wait for a core answers this late, so less shows nothing about the link.
const MIN_SLOW_LATENCY_US: f64 = 5000.0;
const MAX_NAMED: usize = 20;

/// The rounds that are still to be measured. NCCL's data takes other paths than the engine can probe.
pub(super) fn probes<'a>(state: &State<'a>) -> Vec<Errand<'a>> {
    let is_probe = |one: &Finished| one.trial.purpose == Purpose::Probe;
    if state.spec.backend == Backend::Nccl
        || state.spent > MAX_OF_BUDGET
        || !state.history.iter().all(is_probe)
    {
        return Vec::new();
    }
    let nodes = matrix(state.history).nodes;
    let counts = |one: &&Finished| match &one.outcome {
        Outcome::Linked { matrix } => matrix.nodes == nodes,
        outcome => !matches!(outcome, Outcome::NotRun { .. }),
    };
    let done: BTreeSet<_> = state.history.iter().filter(counts).map(|one| one.trial.round).collect();
    let open = (0..LinkMatrix::rounds(state.spec.nodes)).filter(|round| !done.contains(round));
    open.map(|round| Errand { round, ..Errand::new(Purpose::Probe, &state.cells[0], &Env::new()) }).collect()
}

/// The links between the nodes of the latest probe. A resumed sweep may have begun on others.
pub(crate) fn matrix(history: &[Finished]) -> LinkMatrix {
    let parts = history.iter().filter_map(|one| match &one.outcome {
        Outcome::Linked { matrix } => Some(matrix),
        _ => None,
    });
    let nodes = parts.clone().next_back().map(|last| last.nodes.clone()).unwrap_or_default();
    let mut links: Vec<_> =
        parts.filter(|part| part.nodes == nodes).flat_map(|part| part.links.clone()).collect();
    links.sort_by_key(|link| (link.from, link.to));
    LinkMatrix { nodes, links }
}

/// What the links show.
#[derive(Debug, Clone, Default)]
pub(super) struct Wiring {
    /// The nodes in their best order, in groups.
    pub(super) groups: Vec<Vec<u32>>,
    pub(super) network: Option<Network>,
}

impl Wiring {
    pub(super) fn new(LinkMatrix { nodes, links }: &LinkMatrix) -> Self {
        if links.is_empty() {
            return Self::default();
        }
        let speeds = Speeds::new(nodes.len(), links);
        let name = |node: u32| nodes[node as usize].escape_debug().to_string();
        let usual = median((0..nodes.len() as u32).filter_map(|node| speeds.best(node))).unwrap_or_default();
        let (laggards, healthy): (Vec<_>, Vec<_>) = (0..nodes.len() as u32)
            .partition(|node| speeds.best(*node).is_some_and(|best| best * SLOWER < usual));
        let mut slow: Vec<_> = laggards
            .iter()
            .map(|node| {
                let best = rate(speeds.best(*node).unwrap_or_default());
                format!(
                    "node {} is slow: its best link carries {best}, and other nodes' {}",
                    name(*node),
                    rate(usual)
                )
            })
            .collect();
        let mut groups = speeds.split(&healthy);
        for (link, trouble) in slow_links(links, &groups) {
            slow.push(format!("the link from {} to {} is slow: {trouble}", name(link.from), name(link.to)));
        }
        if slow.len() > MAX_NAMED {
            let more = slow.split_off(MAX_NAMED).len();
            slow.push(format!("{more} more nodes or links are slow"));
        }
        groups = groups
            .iter()
            .map(|group| speeds.order(group))
            .chain(laggards.into_iter().map(|node| vec![node]))
            .collect();
        let named =
            groups.iter().map(|group| group.iter().map(|node| nodes[*node as usize].clone()).collect());
        let network = Some(Network { groups: named.collect(), slow });
        // A job could not tell nodes of one name apart.
        let are_distinct = BTreeSet::from_iter(nodes).len() == nodes.len();
        Self { groups: if are_distinct { groups } else { Vec::new() }, network }
    }

    /// Whether the best order differs from the nodes' own.
    pub(super) fn reorders(&self) -> bool {
        !self.groups.iter().flatten().is_sorted()
    }

    /// Whether there are several groups, and not just of one node each.
    pub(super) fn has_groups(&self) -> bool {
        self.groups.len() > 1 && self.groups.iter().any(|group| group.len() > 1)
    }

    /// The order for a profile, if it is of any use.
    pub(super) fn order(&self) -> Option<Vec<Vec<String>>> {
        self.network
            .as_ref()
            .filter(|_| self.reorders() || self.has_groups())
            .map(|found| found.groups.clone())
    }

    /// What tells a trial's ranks the order. Without rules, it leaves the default as it is.
    pub(super) fn profile(&self, shape: Shape) -> Option<Profile> {
        Some(Profile { node_order: Some(self.order()?), ..Profile::new(shape, Vec::new()) })
    }

    /// Where the sweep's ranks stand: in this order, or by host.
    pub(super) fn layout(&self, spec: &SweepSpec, is_ordered: bool) -> Layout {
        let by_host: Vec<_> = (0..spec.nodes).map(|node| vec![node]).collect();
        let ranks_of = |node: &u32| node * spec.ranks_per_node..(node + 1) * spec.ranks_per_node;
        let groups = if is_ordered { &self.groups } else { &by_host };
        let groups: Vec<_> = groups.iter().map(|group| group.iter().flat_map(ranks_of).collect()).collect();
        Layout::grouped(&groups).unwrap_or_else(|_| Layout::flat(spec.shape().ranks))
    }
}

/// A link's peers are those inside groups, or those between groups.
fn slow_links<'a>(links: &'a [Link], groups: &[Vec<u32>]) -> Vec<(&'a Link, String)> {
    let members =
        groups.iter().enumerate().flat_map(|(index, group)| group.iter().map(move |node| (*node, index)));
    let group_of: std::collections::BTreeMap<_, _> = members.collect();
    let crosses = |link: &Link| Some(group_of.get(&link.from)? != group_of.get(&link.to)?);
    // In some rounds a pair has the trunk to itself, and in others it shares it with a whole group.
    let sharers = groups.iter().map(Vec::len).max().unwrap_or(1) as f64;
    let mut found = Vec::new();
    for (is_between, margin) in [(false, SLOWER), (true, SLOWER * sharers)] {
        let peers: Vec<_> = links.iter().filter(|link| crosses(link) == Some(is_between)).collect();
        let usual = |value: fn(&&Link) -> f64| median(peers.iter().map(value)).unwrap_or_default();
        let (speed, latency) = (usual(|link| link.bytes_per_second), usual(|link| link.latency_us));
        for link in peers {
            if link.bytes_per_second * margin < speed {
                found.push((
                    link,
                    format!("it carries {}, and its peers {}", rate(link.bytes_per_second), rate(speed)),
                ));
            } else if link.latency_us > (latency * LATER).max(MIN_SLOW_LATENCY_US) {
                found.push((
                    link,
                    format!("a message takes {:.0} us, and on its peers {latency:.0} us", link.latency_us),
                ));
            }
        }
    }
    found
}

fn rate(bytes_per_second: f64) -> String {
    match bytes_per_second * 8e-6 {
        megabits if megabits < 1000.0 => format!("{megabits:.0} Mbit/s"),
        megabits => format!("{:.1} Gbit/s", megabits / 1e3),
    }
}
