//! Binary trees: about log2(n) steps in each direction.

use super::parts::{RankPosition, gather, lagged, relay, scatter};
use crate::Buffer::{Input, Output, Scratch};
use crate::Step;

/// One position's neighbours in a tree.
///
/// The tree is in-order over the labels 1 to n: a label's height is its number of trailing zeros.
/// So every subtree holds consecutive positions, which keeps it inside a group, and the odd labels
/// are the leaves, so shifting the labels by one turns inner nodes into leaves.
struct TreeNode {
    parent: Option<u32>,
    children: Vec<u32>,
    depth: u32,
}

impl TreeNode {
    /// The node of `view` in the tree where position 0 has label `shift + 1`.
    fn new(view: RankPosition, shift: u32) -> Self {
        let ranks = view.ranks;
        let position_of = |label: u32| (label - 1 + ranks - shift) % ranks;
        let label = view.ahead(shift) + 1;
        let halves = || (0..label.trailing_zeros()).rev().map(|height| 1 << height);
        let left = halves().map(|half| label - half).next();
        let right = halves().map(|half| label + half).find(|child| *child <= ranks);
        let mut ancestors =
            std::iter::successors(parent_label(label, ranks), |label| parent_label(*label, ranks)).peekable();
        Self {
            parent: ancestors.peek().copied().map(position_of),
            children: left.into_iter().chain(right).map(position_of).collect(),
            depth: ancestors.count() as u32,
        }
    }

    /// The node of `view` in the tree that has `view.root` at the top.
    fn rooted(view: RankPosition) -> Self {
        let top = 1 << view.ranks.ilog2();
        Self::new(view, (top - 1 + view.ranks - view.root) % view.ranks)
    }
}

/// The nearest ancestor that exists among the labels 1 to `ranks`.
fn parent_label(mut label: u32, ranks: u32) -> Option<u32> {
    while label != 1 << ranks.ilog2() {
        let lowest_bit = 1 << label.trailing_zeros();
        label = (label - lowest_bit) | (lowest_bit << 1);
        if label <= ranks {
            return Some(label);
        }
    }
    None
}

/// Up and down `trees` trees that carry one block each: 2 log2(n) steps. An inner node of a single
/// tree sends 3D; with two trees, whose inner nodes differ, no rank sends more than 2D.
pub(super) fn all_reduce(view: RankPosition, trees: u32) -> Vec<Step> {
    let height = view.ranks.ilog2();
    let mut steps = Vec::new();
    for tree in 0..trees {
        let TreeNode { parent, children, depth } = TreeNode::new(view, tree);
        let total = Output.block(tree);
        // A message is taken one walk after it is sent, so every level works at once.
        steps.extend(lagged(gather(children.clone(), Input.block(tree), total, parent), height - depth));
        let result = parent.map(|parent| Step::receive(parent).store(total));
        steps.extend(lagged(result.into_iter().chain(scatter(total, children)), height + depth));
    }
    steps
}

/// log2(n) steps; no rank sends more than 2D.
pub(super) fn broadcast(view: RankPosition) -> Vec<Step> {
    let node = TreeNode::rooted(view);
    relay(node.parent, node.children)
}

/// log2(n) steps; no rank sends more than D.
pub(super) fn reduce(view: RankPosition) -> Vec<Step> {
    let node = TreeNode::rooted(view);
    // Only the root has an output.
    let total = if view.is_root() { Output } else { Scratch };
    gather(node.children, Input.block(0), total.block(0), node.parent)
}
