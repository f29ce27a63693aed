//! How a training job divides its ranks into communicators.

use ringtune_core::invalid::check_range;
use ringtune_core::{Invalid, MAX_RANKS, Parallelism};
use serde::{Deserialize, Serialize};

/// The size of each kind of parallel group. Their product is the number of ranks. As in Megatron,
/// tensor groups hold neighbouring ranks, and each later kind strides over the ones before it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "crd", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Groups {
    /// Tensor parallel. Without it, 1.
    pub tensor: Option<u32>,
    /// Context parallel. Without it, 1.
    pub context: Option<u32>,
    /// Expert parallel. Without it, 1.
    pub expert: Option<u32>,
    /// Data parallel. Without it, 1.
    pub data: Option<u32>,
    /// Pipeline parallel. Without it, 1.
    pub pipeline: Option<u32>,
}

/// Communicators of one shape that together hold every rank once.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Group {
    /// The nodes that each spans.
    pub nodes: u32,
    /// The ranks in each.
    pub ranks: u32,
    /// The distance between its members' ranks in the job.
    pub stride: u32,
}

impl Group {
    /// The one communicator of all of a job's ranks.
    pub const fn whole(nodes: u32, ranks: u32) -> Self {
        Self { nodes, ranks, stride: 1 }
    }

    /// The place of the job's rank `rank` in its communicator.
    pub const fn place(self, rank: u32) -> u32 {
        rank / self.stride % self.ranks
    }

    /// The first member of the communicator that holds the job's rank `rank`.
    pub const fn leader(self, rank: u32) -> u32 {
        rank - self.place(rank) * self.stride
    }
}

fn nodes_spanned(ranks: u32, stride: u32, ranks_per_node: u32) -> u32 {
    stride.saturating_mul(ranks).div_ceil(ranks_per_node.max(1)).min(ranks)
}

impl Groups {
    /// Each kind's name, size and stride.
    fn kinds(&self) -> impl Iterator<Item = (&'static str, u32, u32)> {
        let Self { tensor, context, expert, data, pipeline } = *self;
        let sizes = [
            ("tensor", tensor),
            ("context", context),
            ("expert", expert),
            ("data", data),
            ("pipeline", pipeline),
        ];
        sizes.into_iter().scan(1_u32, |next_stride, (name, size)| {
            let (size, stride) = (size.unwrap_or(1), *next_stride);
            *next_stride = stride.saturating_mul(size);
            Some((name, size, stride))
        })
    }

    /// The plugin tells communicators apart only by nodes and ranks, so each such shape comes once.
    pub fn distinct(&self, ranks_per_node: u32) -> Vec<Group> {
        let mut groups = Vec::<Group>::new();
        for (_, ranks, stride) in self.kinds().filter(|(_, size, _)| *size > 1) {
            let nodes = nodes_spanned(ranks, stride, ranks_per_node);
            if !groups.iter().any(|group| (group.nodes, group.ranks) == (nodes, ranks)) {
                groups.push(Group { nodes, ranks, stride });
            }
        }
        groups
    }

    /// The one of [`Self::distinct`] that has the shape of the groups that `parallelism` runs in.
    pub fn of_kind(&self, parallelism: Parallelism, ranks_per_node: u32) -> Option<Group> {
        let kind = if parallelism.has_buckets() { Parallelism::Data } else { parallelism };
        let (_, ranks, stride) = self.kinds().find(|(name, ..)| name.eq_ignore_ascii_case(kind.name()))?;
        let shape = (nodes_spanned(ranks, stride, ranks_per_node), ranks);
        self.distinct(ranks_per_node).into_iter().find(|group| (group.nodes, group.ranks) == shape)
    }

    /// Checks that they divide `ranks` ranks evenly, with `per_node` on each node.
    pub fn check(&self, ranks: u32, per_node: u32) -> Result<(), Invalid> {
        self.kinds().try_for_each(|(name, size, _)| check_range(name, size, 1..=MAX_RANKS))?;
        let product = self.kinds().map(|(_, size, _)| u128::from(size)).product::<u128>();
        if product != ranks.into() {
            let problem = format!("the sizes multiply to {product}, but nodes times ranksPerNode is {ranks}");
            return Err(Invalid::new("", problem));
        }
        let is_even = |span: u32| span.is_multiple_of(per_node) || per_node.is_multiple_of(span);
        match self.kinds().find(|(_, size, stride)| !is_even(size * stride)) {
            Some((name, size, stride)) => Err(Invalid::new(
                name,
                format!(
                    "its groups span {} ranks, so some would cross nodes where others do not; \
                     the span must divide ranksPerNode, {per_node}, or be a multiple of it",
                    size * stride
                ),
            )),
            None => Ok(()),
        }
    }
}
