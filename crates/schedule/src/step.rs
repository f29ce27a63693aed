//! The one instruction that all algorithms are written in.

/// One of a rank's three memories.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Buffer {
    /// The caller's input. Steps only read it.
    Input,
    /// The caller's output. In an in-place call it overlaps the input.
    Output,
    /// One slice per block for partial results. All rounds of a channel share it.
    Scratch,
}

/// Consecutive blocks of one buffer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span {
    /// The buffer.
    pub buffer: Buffer,
    /// The first block.
    pub first: u32,
    /// The number of blocks.
    pub count: u32,
}

impl Buffer {
    /// One block of this buffer.
    pub const fn block(self, block: u32) -> Span {
        Span { buffer: self, first: block, count: 1 }
    }

    /// A range of blocks of this buffer.
    pub const fn blocks(self, blocks: std::ops::Range<u32>) -> Span {
        Span { buffer: self, first: blocks.start, count: blocks.end - blocks.start }
    }
}

/// Where a step's data comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// The next message from a rank.
    Peer(u32),
    /// This rank's own memory.
    Local(Span),
}

/// Takes data, optionally reduces it, then stores it, sends it, or both.
///
/// A step runs once its message has arrived and the queue that it sends to has room, so receiving,
/// reducing and sending take one pass over the data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Step {
    /// The data.
    pub source: Source,
    /// What the data is reduced with.
    pub operand: Option<Span>,
    /// Whether the result holds every rank's contribution. An average is divided here.
    pub completes: bool,
    /// Where the result is stored.
    pub store: Option<Span>,
    /// The rank that the result is sent to.
    pub send: Option<u32>,
    /// How many rounds this step runs behind a step without lag. Lag keeps several rounds in
    /// flight where data comes back to its sender, as it does up and down a tree.
    pub lag: u32,
}

impl Step {
    const fn from(source: Source) -> Self {
        Self { source, operand: None, completes: false, store: None, send: None, lag: 0 }
    }

    /// Takes the next message from `peer`.
    pub const fn receive(peer: u32) -> Self {
        Self::from(Source::Peer(peer))
    }

    /// Takes `span`.
    pub const fn read(span: Span) -> Self {
        Self::from(Source::Local(span))
    }

    /// Reduces the data with `span`.
    pub const fn reduce(self, span: Span) -> Self {
        Self { operand: Some(span), ..self }
    }

    /// Marks whether the reduction is complete.
    pub const fn complete(self, completes: bool) -> Self {
        Self { completes, ..self }
    }

    /// Stores the result in `span`.
    pub const fn store(self, span: Span) -> Self {
        Self { store: Some(span), ..self }
    }

    /// Sends the result to `peer`.
    pub const fn send(self, peer: u32) -> Self {
        Self { send: Some(peer), ..self }
    }

    /// Runs `lag` rounds behind.
    pub const fn lag(self, lag: u32) -> Self {
        Self { lag, ..self }
    }

    /// The rank that it receives from.
    pub const fn sender(&self) -> Option<u32> {
        match self.source {
            Source::Peer(peer) => Some(peer),
            Source::Local(_) => None,
        }
    }

    /// The memory that it reads and writes. All of a step's spans are equally long.
    pub fn spans(&self) -> impl Iterator<Item = Span> {
        let read = match self.source {
            Source::Peer(_) => None,
            Source::Local(span) => Some(span),
        };
        [read, self.operand, self.store].into_iter().flatten()
    }

    /// The number of blocks that it moves.
    pub(crate) fn blocks(&self) -> u32 {
        self.spans().next().map_or(0, |span| span.count)
    }

    /// The same step with its peers renamed.
    pub(crate) fn map_peers(self, rename: impl Fn(u32) -> u32) -> Self {
        let source = self.sender().map_or(self.source, |peer| Source::Peer(rename(peer)));
        Self { source, send: self.send.map(rename), ..self }
    }
}
