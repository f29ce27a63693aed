//! Lowering: from an algorithm and a layout to the steps that each rank runs.

use ringtune_core::{Algorithm, Backend, Candidate, Collective, Invalid};

use crate::algorithms::{self, RankPosition};
use crate::{Blocking, Buffer, Layout, Step};

/// Which schedule to write out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pattern {
    /// The collective.
    pub collective: Collective,
    /// The algorithm.
    pub algorithm: Algorithm,
    /// The root of a Broadcast or Reduce, or the sender of a SendRecv. Otherwise 0.
    pub root: u32,
    /// The receiver of a SendRecv. Otherwise 0.
    pub receiver: u32,
}

impl Pattern {
    /// `collective` by `algorithm`, with rank 0 as the root if it has one.
    pub const fn new(collective: Collective, algorithm: Algorithm) -> Self {
        Self { collective, algorithm, root: 0, receiver: 0 }
    }

    /// Whether `buffer` holds one share for each rank, in rank order.
    pub fn has_shares(&self, buffer: Buffer) -> bool {
        matches!(
            (self.collective, buffer),
            (Collective::ReduceScatter | Collective::AllToAll, Buffer::Input)
                | (Collective::AllGather | Collective::AllToAll, Buffer::Output)
        )
    }
}

/// One rank's part of a schedule. It holds no addresses and no sizes, so one program serves every
/// buffer, and any executor can copy it to where it runs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Program {
    /// What it was written out from.
    pub pattern: Pattern,
    /// How the whole buffer is divided.
    pub blocking: Blocking,
    /// The steps, in rising order of lag.
    pub steps: Vec<Step>,
    /// The share that each block stands for. Empty when ranks are in their own order.
    shares: Vec<u32>,
}

impl Program {
    /// Writes out the steps of `rank`.
    pub fn lower(pattern: Pattern, layout: &Layout, rank: u32) -> Result<Self, Invalid> {
        Candidate::new(pattern.algorithm).check(Backend::Cpu, pattern.collective)?;
        let ranks = layout.ranks();
        for (field, value) in [("rank", rank), ("root", pattern.root), ("receiver", pattern.receiver)] {
            if value >= ranks {
                return Err(Invalid::new(field, format!("{value} is not one of the {ranks} ranks")));
            }
        }
        let view = RankPosition {
            position: layout.position(rank),
            ranks,
            root: layout.position(pattern.root),
            receiver: layout.position(pattern.receiver),
        };
        let mut steps = algorithms::steps(pattern.collective, pattern.algorithm, view, layout);
        steps.sort_by_key(|step| step.lag);
        let order = layout.order();
        let steps = fuse(steps).into_iter().map(|step| step.map_peers(|peer| order[peer as usize]));
        let reordered = pattern.collective.has_shares() && !order.is_sorted();
        Ok(Self {
            pattern,
            blocking: Blocking::of(pattern.collective, pattern.algorithm, layout),
            steps: steps.collect(),
            shares: if reordered { order.to_vec() } else { Vec::new() },
        })
    }

    /// Where in `buffer` the block that steps call `block` lies.
    #[inline]
    pub fn locate(&self, buffer: Buffer, block: u32) -> u32 {
        match self.shares.get(block as usize) {
            Some(share) if self.pattern.has_shares(buffer) => *share,
            _ => block,
        }
    }

    /// How many blocks the caller gives `rank` in `buffer`.
    pub fn blocks_of(&self, rank: u32, buffer: Buffer) -> u32 {
        let pattern = self.pattern;
        match (pattern.collective, buffer) {
            (Collective::ReduceScatter, Buffer::Output) | (Collective::AllGather, Buffer::Input) => 1,
            (Collective::Reduce, Buffer::Output)
            | (Collective::Broadcast | Collective::SendRecv, Buffer::Input) => {
                u32::from(rank == pattern.root)
            }
            (Collective::SendRecv, Buffer::Output) => u32::from(rank == pattern.receiver),
            _ => self.blocking.blocks,
        }
    }

    /// One name for the memory of a `located` block of `rank`. In place, the output is a part of the input or the reverse.
    pub(crate) fn place(&self, rank: u32, buffer: Buffer, located: u32, in_place: bool) -> (Buffer, u32) {
        match buffer {
            _ if buffer == Buffer::Scratch || !in_place => (buffer, located),
            // The short buffer is this rank's share of the long one.
            _ if self.pattern.collective.has_shares() && !self.pattern.has_shares(buffer) => {
                (Buffer::Input, rank)
            }
            _ => (Buffer::Input, located),
        }
    }

    /// The share that each block stands for. It is empty when ranks are in their own order.
    pub fn shares(&self) -> &[u32] {
        &self.shares
    }

    /// Whether consecutive blocks are neighbours in memory.
    pub fn blocks_are_in_order(&self) -> bool {
        self.shares.is_empty()
    }

    /// The number of scratch blocks that it needs.
    pub fn scratch_blocks(&self) -> u32 {
        let spans = self.steps.iter().flat_map(Step::spans).filter(|span| span.buffer == Buffer::Scratch);
        spans.map(|span| span.first + span.count).max().unwrap_or(0)
    }

    /// The ranks that it exchanges messages with, in rising order.
    pub fn peers(&self) -> Vec<u32> {
        let mut peers: Vec<_> =
            self.steps.iter().flat_map(|step| [step.sender(), step.send]).flatten().collect();
        peers.sort_unstable();
        peers.dedup();
        peers
    }
}

/// A [`Program`] that one of the built-in algorithms made, and that nothing has changed since.
///
/// Executors take no other, because their unsafe code relies on what [`verify`](crate::verify) proves: that steps stay
/// inside their buffers and queue slots. Proving a large schedule takes too long to do when a job starts, so the tests
/// prove every algorithm, on listed layouts and on random ones.
#[derive(Debug)]
pub struct BuiltinProgram {
    program: Program,
    rank: u32,
}

impl BuiltinProgram {
    /// As [`Program::lower`].
    pub fn lower(pattern: Pattern, layout: &Layout, rank: u32) -> Result<Self, Invalid> {
        Program::lower(pattern, layout, rank).map(|program| Self { program, rank })
    }

    /// Whose program it is.
    pub fn rank(&self) -> u32 {
        self.rank
    }

    /// Reduces the input into the output, and involves no other rank. No collective has its pattern.
    pub fn accumulation() -> Self {
        let total = Buffer::Output.block(0);
        let program = Program {
            pattern: Pattern::new(Collective::AllReduce, Algorithm::Direct),
            blocking: Blocking { blocks: 1, widest: 1 },
            steps: vec![Step::read(Buffer::Input.block(0)).reduce(total).store(total)],
            shares: Vec::new(),
        };
        Self { program, rank: 0 }
    }
}

impl std::ops::Deref for BuiltinProgram {
    type Target = Program;

    #[inline]
    fn deref(&self) -> &Program {
        &self.program
    }
}

/// Folds a send into the step before it when that step has just stored the same data.
fn fuse(mut steps: Vec<Step>) -> Vec<Step> {
    steps.dedup_by(|next, previous| {
        let fusable = match (previous.store, previous.send, next.send) {
            (Some(span), None, Some(peer)) => *next == Step::read(span).send(peer).lag(previous.lag),
            _ => false,
        };
        if fusable {
            previous.send = next.send;
        }
        fusable
    });
    steps
}

/// A channel's place in a program. Executors and the verifier share it, so the order that is
/// proved is the order that runs.
///
/// A channel walks the steps again and again. On walk `t`, a step handles round `t - lag`, if the
/// channel has such a round.
#[derive(Debug, Clone, Copy)]
pub struct Cursor {
    walk: usize,
    index: usize,
}

impl Cursor {
    /// Before the first step.
    pub const START: Self = Self { walk: 0, index: 0 };

    /// The next step of `steps` and its round, or `None` when all `rounds` are done.
    #[inline]
    pub fn current<'a>(&mut self, steps: &'a [Step], rounds: usize) -> Option<(&'a Step, usize)> {
        let walks = rounds + steps.last()?.lag as usize;
        while self.walk < walks {
            match steps.get(self.index) {
                Some(step) if step.lag as usize <= self.walk => {
                    let round = self.walk - step.lag as usize;
                    if round < rounds {
                        return Some((step, round));
                    }
                    self.index += 1;
                }
                _ => *self = Self { walk: self.walk + 1, index: 0 },
            }
        }
        None
    }

    /// The current step's place among the steps.
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    /// Moves past the current step.
    #[inline]
    pub fn advance(&mut self) {
        self.index += 1;
    }
}

/// The programs of all ranks, indexed by rank.
///
/// The verifier and the cost model look at a whole collective in this form. An executor needs only its own rank's program.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Schedule {
    /// What it was written out from.
    pub pattern: Pattern,
    /// Each rank's program.
    pub programs: Vec<Program>,
}

impl Schedule {
    /// Writes out the steps of every rank.
    pub fn new(pattern: Pattern, layout: &Layout) -> Result<Self, Invalid> {
        let programs = (0..layout.ranks()).map(|rank| Program::lower(pattern, layout, rank));
        Ok(Self { pattern, programs: programs.collect::<Result<_, _>>()? })
    }
}
