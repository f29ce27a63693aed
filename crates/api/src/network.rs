//! The network between a sweep's nodes, as it was measured.

use serde::{Deserialize, Serialize};

/// One direction between two nodes.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Link {
    /// The sending node, from 0.
    pub from: u32,
    /// The receiving node.
    pub to: u32,
    /// Half of a small message's round trip, in microseconds.
    pub latency_us: f64,
    /// What it carried while the round's other pairs sent too.
    pub bytes_per_second: f64,
}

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
        // Nodes on a circle meet their mirror images, and the one on the mirror meets the node at the centre.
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
