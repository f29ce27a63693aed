//! The network between a sweep's nodes, as it was measured.

use ringtune_diagnosis::{Finding, Link};
use serde::{Deserialize, Serialize};

const MAX_SENTENCES: usize = 20;
const MAX_FINDINGS: usize = 256;

/// Some or all of the links between nodes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct LinkMatrix {
    /// The name of each node.
    pub nodes: Vec<String>,
    /// The links.
    pub links: Vec<Link>,
}

impl LinkMatrix {
    /// How many rounds of disjoint pairs it takes for each of `nodes` nodes to meet every other.
    pub const fn rounds(nodes: u32) -> u32 {
        if nodes < 2 { 0 } else { nodes.next_multiple_of(2) - 1 }
    }

    /// Whom `node` meets in `round`. Of an odd number, one rests.
    pub fn partner(node: u32, nodes: u32, round: u32) -> Option<u32> {
        // Round-robin tournament pairing (circle method).
        let circle = Self::rounds(nodes);
        let mirrored = |node: u32| (2 * round.checked_rem(circle)? + circle - node).checked_rem(circle);
        let partner = match mirrored(node)? {
            _ if node == circle => round % circle,
            own if own == node => circle,
            other => other,
        };
        (partner < nodes).then_some(partner)
    }
}

/// What a sweep made of its links.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Network {
    /// The nodes' names in the best order, in groups with fast links inside, such as racks.
    pub groups: Vec<Vec<String>>,
    /// A sentence for each node or link that is much slower than its peers.
    pub slow: Vec<String>,
    /// The same as findings, with their culprits. A sweep of release 0.1.0 has none.
    #[serde(default)]
    pub findings: Vec<Finding>,
}

impl Network {
    /// Keeps the first of very many `findings`.
    pub fn new(groups: Vec<Vec<String>>, mut findings: Vec<Finding>) -> Self {
        let sentence = |finding: &Finding| format!("{}: {}", finding.summary, finding.evidence);
        let mut slow = Vec::from_iter(findings.iter().take(MAX_SENTENCES).map(sentence));
        if findings.len() > MAX_SENTENCES {
            slow.push(format!("{} more nodes or links are slow", findings.len() - MAX_SENTENCES));
        }
        findings.truncate(MAX_FINDINGS);
        Self { groups, slow, findings }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_node_meets_every_other_once_in_disjoint_pairs() {
        for nodes in 1..=17 {
            for node in 0..nodes {
                let mut met = Vec::new();
                for round in 0..LinkMatrix::rounds(nodes) {
                    if let Some(partner) = LinkMatrix::partner(node, nodes, round) {
                        assert_eq!(LinkMatrix::partner(partner, nodes, round), Some(node));
                        met.push(partner);
                    }
                }
                met.sort_unstable();
                assert_eq!(met, (0..nodes).filter(|other| *other != node).collect::<Vec<_>>());
            }
        }
    }
}
