//! Proves a schedule by running it on symbols.
//!
//! Each rank is a fixed sequence of steps, and ranks meet only in first-in, first-out queues with
//! one writer and one reader. In such a network every interleaving gives the same data, and either
//! all of them deadlock or none does. One run therefore stands for all. Channels share no queue and
//! no memory, so one channel stands for any number.
//!
//! Lent and delivered messages let a rank touch another's buffers. `races` proves that the queues order every such
//! access, so that one run still stands for all.

mod machine;
mod memory;
mod races;
mod result;
mod symbols;

use machine::Machine;
pub use result::{Flaw, Proof};
use symbols::Terms;

use crate::{Buffer, Program, Schedule};

/// Proves that each contribution reaches each output exactly once, that nothing is overwritten
/// while needed, and that nothing deadlocks when queues hold `queue_depth` messages: in place and
/// out of place, for one round and for a full pipeline. All of that holds whichever
/// messages take the [direct access](Program::direct_access) that they are allowed.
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
                .any(|span| span.first.saturating_add(span.count) > program.blocks_of(rank, span.buffer))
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
