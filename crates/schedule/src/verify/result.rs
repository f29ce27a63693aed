//! What the verifier finds.

use crate::Buffer;

/// What a proved schedule costs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Proof {
    /// The longest chain of messages in one round, each sent after the one before arrived.
    pub steps: u32,
    /// The number of blocks in the whole buffer.
    pub blocks: u32,
    /// The number of blocks that each rank sends.
    pub blocks_sent: Vec<u32>,
}

/// Why a schedule is unsafe.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum Flaw {
    #[error("step {step} of rank {rank} {problem}")]
    Malformed { rank: u32, step: usize, problem: &'static str },
    #[error("deadlock; (rank, awaited rank): {waits:?}")]
    Deadlock { waits: Vec<(u32, u32)> },
    #[error("rank {receiver} never takes a message from rank {sender}")]
    Unreceived { sender: u32, receiver: u32 },
    #[error("rank {receiver} expects a message of another length from rank {sender}")]
    WrongMessage { sender: u32, receiver: u32 },
    #[error("rank {rank} treats data of one block or round as that of another")]
    Misaligned { rank: u32 },
    #[error("rank {rank} reads {buffer:?} block {block} before anything is stored there")]
    Unwritten { rank: u32, buffer: Buffer, block: u32 },
    #[error("rank {rank} overwrites {buffer:?} block {block} while it is still needed")]
    Overwritten { rank: u32, buffer: Buffer, block: u32 },
    #[error("{buffer:?} block {block} of rank {rank} can be overwritten while it is lent")]
    OverwrittenWhileLent { rank: u32, buffer: Buffer, block: u32 },
    #[error(
        "rank {sender} delivers to a place that rank {receiver} still uses, or does not store the message in"
    )]
    WrongDelivery { sender: u32, receiver: u32 },
    #[error("rank {rank} counts the contribution of rank {contributor} twice")]
    CountedTwice { rank: u32, contributor: u32 },
    #[error("the result of rank {rank} lacks the contribution of rank {contributor}")]
    Missing { rank: u32, contributor: u32 },
    #[error("output block {block} of rank {rank} holds the wrong data")]
    WrongOutput { rank: u32, block: u32 },
    #[error("an average on rank {rank} would not be divided exactly once")]
    Average { rank: u32 },
    #[error("rank {rank} reduces block {block} in another order than rank 0, so their bits can differ")]
    DifferentBits { rank: u32, block: u32 },
}
