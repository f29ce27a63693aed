//! What the measured links show: racks, a node order, and slow nodes and links.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use ringtune_api::{Finished, Link, LinkMatrix, Network, Outcome, SweepSpec};
use ringtune_schedule::Layout;

use crate::grouping::{SLOWER, Speeds};
use crate::statistics::median;

/// A node that carries less than this share of what its peers do is slow.
pub(crate) const MIN_SHARE_OF_RATE: f64 = 0.7;
/// A link is slow when its peers answer this many times as soon.
const LATER: f64 = 10.0;
/// A rank that has to wait for a core answers this late, so less shows nothing about the link.
const MIN_SLOW_LATENCY_US: f64 = 5000.0;
const MAX_NAMED: usize = 20;

/// The links between the nodes of the latest probe, each at its best. A resumed sweep may have begun on other nodes.
pub fn link_matrix(history: &[Finished]) -> LinkMatrix {
    let parts = history.iter().filter_map(|one| match &one.outcome {
        Outcome::Linked { matrix } => Some(matrix),
        _ => None,
    });
    let nodes = parts.clone().next_back().map(|last| last.nodes.clone()).unwrap_or_default();
    let mut links = BTreeMap::new();
    for link in parts.filter(|part| part.nodes == nodes).flat_map(|part| &part.links) {
        let best = links.entry((link.from, link.to)).or_insert(*link);
        best.bytes_per_second = best.bytes_per_second.max(link.bytes_per_second);
        best.latency_us = best.latency_us.min(link.latency_us);
    }
    LinkMatrix { nodes, links: links.into_values().collect() }
}

/// What the links show.
#[derive(Debug, Clone, Default)]
pub(crate) struct Fabric {
    /// The nodes in their best order, in groups.
    groups: Vec<Vec<u32>>,
    pub(crate) network: Option<Network>,
}

impl Fabric {
    pub(crate) fn new(LinkMatrix { nodes, links }: &LinkMatrix) -> Self {
        if links.is_empty() {
            return Self::default();
        }
        let speeds = Speeds::new(nodes.len(), links);
        let name = |node: u32| nodes[node as usize].escape_debug().to_string();
        let mut bests: Vec<_> = (0..nodes.len() as u32).filter_map(|node| speeds.best(node)).collect();
        bests.sort_by(f64::total_cmp);
        // The upper median is a healthy node's, even if half of them are slow.
        let usual = bests[bests.len() / 2];
        let (laggards, healthy): (Vec<_>, Vec<_>) = (0..nodes.len() as u32)
            .partition(|node| speeds.best(*node).is_some_and(|best| best < usual * MIN_SHARE_OF_RATE));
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
    pub(crate) fn reorders(&self) -> bool {
        !self.groups.iter().flatten().is_sorted()
    }

    /// Whether there are several groups, and not just of one node each.
    pub(crate) fn has_groups(&self) -> bool {
        self.groups.len() > 1 && self.groups.iter().any(|group| group.len() > 1)
    }

    /// The order for a profile, if it is of any use.
    fn order(&self) -> Option<Vec<Vec<String>>> {
        self.network
            .as_ref()
            .filter(|_| self.reorders() || self.has_groups())
            .map(|found| found.groups.clone())
    }

    /// Whether `order` names just the nodes that were measured.
    pub(crate) fn has_nodes(&self, order: &[Vec<String>]) -> bool {
        let names = |groups: &[Vec<String>]| BTreeSet::from_iter(groups.concat());
        self.network.as_ref().is_some_and(|network| names(&network.groups) == names(order))
    }

    /// The order for trials and new rules. The `published` order of these nodes stays unless other groups were found,
    /// since nodes are numbered anew in each sweep, and noise can hide a group.
    pub(crate) fn order_after(&self, published: Option<&Vec<Vec<String>>>) -> Option<Vec<Vec<String>>> {
        let sets =
            |groups: &[Vec<String>]| BTreeSet::from_iter(groups.iter().cloned().map(BTreeSet::from_iter));
        let changed =
            self.order().filter(|found| published.is_none_or(|published| sets(published) != sets(found)));
        changed.or(published.cloned())
    }

    /// Where the sweep's ranks stand: in this order, or by host.
    pub(crate) fn layout(&self, spec: &SweepSpec, is_ordered: bool) -> Layout {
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
    let group_of: BTreeMap<_, _> = members.collect();
    let crosses = |link: &Link| Some(group_of.get(&link.from)? != group_of.get(&link.to)?);
    // In some rounds a pair has the trunk to itself, and in others it shares it with a whole group.
    let sharers = groups.iter().map(Vec::len).max().unwrap_or(1) as f64;
    let mut found = Vec::new();
    for (is_between, margin) in [(false, SLOWER), (true, SLOWER * sharers)] {
        let peers: Vec<_> = links.iter().filter(|link| crosses(link) == Some(is_between)).collect();
        let usual = |value: fn(&&Link) -> f64| median(peers.iter().map(value)).unwrap_or_default();
        let (speed, latency) = (usual(|link| link.bytes_per_second), usual(|link| link.latency_us));
        // Two nodes have no peers to stand out from, but one direction can stand out from the other.
        let (speed, margin) = match links {
            [one, other] => (one.bytes_per_second.max(other.bytes_per_second), MIN_SHARE_OF_RATE.recip()),
            _ => (speed, margin),
        };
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
