//! Proves a schedule by running it on symbols.
//!
//! Each rank is a fixed sequence of steps, and ranks meet only in first-in, first-out queues with
//! one writer and one reader. In such a network every interleaving gives the same data, and either
//! all of them deadlock or none does. One run therefore stands for all. Channels share no queue and
//! no memory, so one channel stands for any number.

mod machine;
mod memory;
mod symbols;

use machine::Machine;
use memory::Memory;
use symbols::Terms;

use crate::{Buffer, Program, Schedule};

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

/// Proves that each contribution reaches each output exactly once, that nothing is overwritten
/// while needed, and that nothing deadlocks when queues hold `queue_depth` messages: in place and
/// out of place, for one round and for a full pipeline.
pub fn verify(schedule: &Schedule, queue_depth: usize) -> Result<Proof, Flaw> {
    for (rank, program) in (0..).zip(&schedule.programs) {
        check_form(schedule, rank, program)?;
    }
    let steps = schedule.programs.iter().flat_map(|program| &program.steps);
    // Without lag, a round that ends with empty queues can be repeated for ever. With lag, the
    // pipeline must fill, and then run long enough to fill the queues.
    let full_pipeline = match steps.map(|step| step.lag as usize).max() {
        None | Some(0) => 2,
        Some(lag) => lag + queue_depth + 1,
    };
    let mut terms = Terms::new(schedule.programs.len() as u32);
    let proof = Machine::new(schedule, &mut terms, queue_depth, 1, false).run()?;
    for (rounds, in_place) in [(1, true), (full_pipeline, false), (full_pipeline, true)] {
        Machine::new(schedule, &mut terms, queue_depth, rounds, in_place).run()?;
    }
    Ok(proof)
}

/// Checks what an executor relies on to stay inside its buffers and queue slots.
fn check_form(schedule: &Schedule, rank: u32, program: &Program) -> Result<(), Flaw> {
    let ranks = schedule.programs.len() as u32;
    let memory = Memory::new(program, rank, 0, false);
    let mut least_lag = 0;
    for (index, step) in program.steps.iter().enumerate() {
        let width = step.spans().next().map_or(0, |span| span.count);
        let mut peers = step.sender().into_iter().chain(step.send).peekable();
        let problem =
            if program.pattern != schedule.pattern || program.blocking != schedule.programs[0].blocking {
                "belongs to another schedule"
            } else if width == 0 || step.spans().any(|span| span.count != width) {
                "has spans that are missing, empty or of unequal length"
            } else if step
                .spans()
                .any(|span| span.first.saturating_add(span.count) > memory.blocks_of(span.buffer))
            {
                "reaches outside a buffer"
            } else if step.store.is_some_and(|span| span.buffer == Buffer::Input) {
                "writes to the input"
            } else if step.store.is_none() && step.send.is_none() {
                "drops its result"
            } else if peers.peek().is_some() && width > program.blocking.widest {
                "has a message that does not fit a queue slot"
            } else if peers.any(|peer| peer == rank || peer >= ranks) {
                "names a peer that is not another rank"
            } else if step.lag < least_lag {
                "has less lag than the step before it"
            } else {
                least_lag = step.lag;
                continue;
            };
        return Err(Flaw::Malformed { rank, step: index, problem });
    }
    Ok(())
}
