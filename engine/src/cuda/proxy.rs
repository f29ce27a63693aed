//! Carries messages between the staging buffers and the connections, while the kernel runs.
//!
//! It walks the kernel's own program twice on each channel: once for the sends and once for the
//! receives. Each walk adds a queue in front of a connection's, and deeper queues cannot cause a deadlock.

use std::collections::BTreeMap;
use std::sync::Arc;

use ringtune_core::{MAX_CHANNELS, Switches};
use ringtune_schedule::{Cursor, Partition, Step, VECTOR_BYTES};

use super::staging::Staging;
use crate::Error;
use crate::call::OpQueue;
use crate::executor::Advance;
use crate::lane::{LaneId, first_lane};
use crate::planner::CallPlan;
use crate::transport::{Connection, Connections, MessageHeader, Outgoing};

/// One program's messages to and from other hosts.
#[derive(Clone)]
pub(super) struct ProxyTransfer {
    pub(super) queue: OpQueue,
    plan: Arc<CallPlan>,
    partition: Partition,
    header: MessageHeader,
    /// For each channel, the place of its sends and of its receives.
    cursors: [[Cursor; 2]; MAX_CHANNELS as usize],
}

pub(super) type Stagings = BTreeMap<LaneId, Staging>;

impl ProxyTransfer {
    pub(super) fn new(
        queue: OpQueue,
        plan: Arc<CallPlan>,
        partition: Partition,
        header: MessageHeader,
    ) -> Self {
        Self { queue, plan, partition, header, cursors: [[Cursor::START; 2]; _] }
    }

    /// Moves what it can without waiting.
    pub(super) fn advance(
        &mut self,
        connections: &mut Connections,
        stagings: &mut Stagings,
    ) -> Result<Advance, Error> {
        let (program, partition) = (&self.plan.program, &self.partition);
        let channels = partition.setting.channels as usize;
        let mut progress = Advance::Done;
        for (channel, cursors) in self.cursors[..channels].iter_mut().enumerate() {
            let (lane, rounds) =
                (first_lane(program.pattern.collective) + channel, partition.rounds_on(channel as u32));
            for (cursor, sends) in cursors.iter_mut().zip([true, false]) {
                while let Some((step, turn)) = cursor.current(&program.steps, rounds) {
                    // Only the lanes that the kernel cannot reach by itself are staged.
                    if let Some(peer) = if sends { step.send } else { step.sender() }
                        && let Some(staging) = stagings.get_mut(&LaneId { peer, lane })
                    {
                        let header = self.header.with_length(message_bytes(
                            partition,
                            step,
                            turn * channels + channel,
                        ));
                        let (lane_id, settings) = (LaneId { peer, lane }, partition.setting.settings);
                        let has_moved = match sends {
                            true => send(connections, lane_id, staging, header, settings)?,
                            false => receive(connections, lane_id, staging, header)?,
                        };
                        if !has_moved {
                            progress = progress.max(Advance::Blocked);
                            break;
                        }
                        progress = Advance::Moved;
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

/// A lane's connection if it is open yet, and whether its adapter uses the staging slots where they lie.
fn open<'a>(
    connections: &'a mut Connections,
    lane_id: LaneId,
    staging: &mut Staging,
) -> Result<Option<(&'a mut (impl Connection + use<>), bool)>, Error> {
    // SAFETY: the proxy thread drops its connections before its staging buffers.
    let is_lent = connections.open(lane_id)?.is_some() && unsafe { staging.register(connections, lane_id) }?;
    Ok(connections.existing(lane_id).map(|connection| (connection, is_lent)))
}

fn send(
    connections: &mut Connections,
    lane_id: LaneId,
    staging: &mut Staging,
    header: MessageHeader,
    settings: Switches,
) -> Result<bool, Error> {
    let Some((connection, is_lent)) = open(connections, lane_id, staging)? else { return Ok(false) };
    // The kernel waits for a slot only when it has another message, and then this is asked for that.
    staging.return_slots(if is_lent { connection.unfinished_loans() } else { 0 });
    let Some(payload) = staging.outgoing().filter(|_| connection.reserve(header.length as usize).is_some())
    else {
        return Ok(false);
    };
    connection.prepare(settings, None);
    let outgoing = if is_lent { Outgoing::Lent(payload) } else { Outgoing::Direct(payload) };
    // SAFETY: a slot is reserved. The payload holds the message, and the kernel leaves it alone until it is returned.
    unsafe { connections.send(lane_id, &header, outgoing) }?;
    staging.take();
    Ok(true)
}

fn receive(
    connections: &mut Connections,
    lane_id: LaneId,
    staging: &mut Staging,
    header: MessageHeader,
) -> Result<bool, Error> {
    let (Some((connection, is_lent)), Some(slot)) = (open(connections, lane_id, staging)?, staging.room())
    else {
        return Ok(false);
    };
    // SAFETY: the slot holds any message of its lane, and is the same until it is given.
    match unsafe { connection.receive(&header, Some(slot)) } {
        Ok(None) => return Ok(false),
        Ok(Some(payload)) if payload == slot.cast_const() => {}
        Ok(Some(payload)) => {
            assert!(!is_lent, "an adapter writes every message to its staging slot, which may be on the GPU");
            // SAFETY: a short message is in the connection's own buffer, and the slot is pinned memory.
            unsafe { slot.copy_from_nonoverlapping(payload, header.length as usize) }
        }
        Err(fault) => return Err(connections.explain(fault, lane_id.peer, header)),
    }
    connection.release();
    staging.give(header);
    Ok(true)
}
