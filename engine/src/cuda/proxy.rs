//! Carries messages between the staging buffers and the sockets, while the kernel runs.
//!
//! It walks the kernel's own program twice on each channel: once for the sends and once for the
//! receives. Each walk adds a queue in front of a socket's, and deeper queues cannot cause a deadlock.

use std::collections::BTreeMap;
use std::sync::Arc;

use ringtune_core::{MAX_CHANNELS, Transport};
use ringtune_schedule::{Cursor, Partition, Step, VECTOR_BYTES};

use super::staging::Staging;
use crate::Error;
use crate::executor::Progress;
use crate::planner::Plan;
use crate::transport::{Links, Port, Stamp, first_lane};

/// One program's messages to and from other hosts.
pub(super) struct Transfer {
    plan: Arc<Plan>,
    partition: Partition,
    stamp: Stamp,
    /// For each channel, the place of its sends and of its receives.
    cursors: [[Cursor; 2]; MAX_CHANNELS as usize],
}

pub(super) type Stagings = BTreeMap<(u32, usize), Staging>;

impl Transfer {
    pub(super) fn new(plan: Arc<Plan>, partition: Partition, stamp: Stamp) -> Self {
        Self { plan, partition, stamp, cursors: [[Cursor::START; 2]; _] }
    }

    /// Moves what it can without waiting.
    pub(super) fn advance(&mut self, links: &mut Links, stagings: &mut Stagings) -> Result<Progress, Error> {
        let (program, partition) = (&self.plan.program, &self.partition);
        let (rank, channels) = (links.control.rank(), partition.setting.channels as usize);
        let mut progress = Progress::Done;
        for (channel, cursors) in self.cursors[..channels].iter_mut().enumerate() {
            let (lane, rounds) =
                (first_lane(program.pattern.collective) + channel, partition.rounds_on(channel as u32));
            for (cursor, sends) in cursors.iter_mut().zip([true, false]) {
                while let Some((step, turn)) = cursor.current(&program.steps, rounds) {
                    let is_far =
                        |peer: &u32| links.control.roster().transport_between(rank, *peer) == Transport::Tcp;
                    if let Some(peer) = if sends { step.send } else { step.sender() }.filter(is_far) {
                        let stamp =
                            self.stamp.with_length(message_bytes(partition, step, turn * channels + channel));
                        let staging =
                            stagings.get_mut(&(peer, lane)).expect("a lane is staged before its first call");
                        let carry = if sends { send } else { receive };
                        if !carry(links, Port { peer, lane }, staging, stamp)? {
                            progress = progress.max(Progress::Blocked);
                            break;
                        }
                        progress = Progress::Moved;
                    }
                    cursor.advance();
                }
            }
        }
        Ok(progress)
    }
}

/// As the kernel counts it, with each piece padded.
fn message_bytes(partition: &Partition, step: &Step, round: usize) -> usize {
    let span = step.spans().next().expect("the verifier requires a span in every step");
    (span.first..span.first + span.count)
        .map(|block| partition.slice(block, round).len().next_multiple_of(VECTOR_BYTES))
        .sum()
}

fn send(links: &mut Links, port: Port, staging: &mut Staging, stamp: Stamp) -> Result<bool, Error> {
    let length = stamp.length as usize;
    let (Some(lane), Some(payload)) = (links.open(port)?, staging.outgoing()) else {
        return Ok(false);
    };
    if lane.reserve(length).is_none() {
        return Ok(false);
    }
    // SAFETY: the slot holds the message, and the kernel leaves it alone until it is taken.
    links.post(port, &stamp, Some(unsafe { std::slice::from_raw_parts(payload, length) }))?;
    staging.take();
    Ok(true)
}

fn receive(links: &mut Links, port: Port, staging: &mut Staging, stamp: Stamp) -> Result<bool, Error> {
    let (Some(lane), Some(slot)) = (links.open(port)?, staging.room()) else {
        return Ok(false);
    };
    // SAFETY: the slot holds any message of its lane, and is the same until it is given.
    match unsafe { lane.receive(&stamp, Some(slot)) } {
        Ok(None) => return Ok(false),
        Ok(Some(payload)) if payload == slot.cast_const() => {}
        // SAFETY: a short message is in the lane's own buffer.
        Ok(Some(payload)) => unsafe { slot.copy_from_nonoverlapping(payload, stamp.length as usize) },
        Err(fault) => return Err(links.explain(fault, port.peer, stamp)),
    }
    lane.release();
    staging.give(stamp);
    Ok(true)
}
