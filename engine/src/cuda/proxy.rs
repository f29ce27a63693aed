//! Carries messages between the staging buffers and the connections, while the kernel runs.
//!
//! It walks the kernel's own program twice on each channel: once for the sends and once for the
//! receives. Each walk adds a queue in front of a connection's, and deeper queues cannot cause a deadlock.

use std::collections::BTreeMap;
use std::sync::Arc;

use ringtune_core::MAX_CHANNELS;
use ringtune_schedule::{Cursor, Partition, Step, VECTOR_BYTES};

use super::staging::Staging;
use crate::Error;
use crate::call::OpQueue;
use crate::executor::Advance;
use crate::lane::{LaneId, first_lane};
use crate::planner::CallPlan;
use crate::transport::{Connection, Connections, MessageHeader};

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
                        let carry = if sends { send } else { receive };
                        if !carry(connections, LaneId { peer, lane }, staging, header)? {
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

/// A lane's connection, if it is open yet, with the staging buffers registered.
fn open<'a>(
    connections: &'a mut Connections,
    lane_id: LaneId,
    staging: &mut Staging,
) -> Result<Option<&'a mut (impl Connection + use<>)>, Error> {
    if let Some(connection) = connections.open(lane_id)?
        && let Some(memory) = staging.take_unregistered()
        // SAFETY: the proxy thread drops its connections before its staging buffers.
        && unsafe { connection.register(memory) }.is_err()
    {
        return Err(connections.control.explain_loss(lane_id.peer));
    }
    Ok(connections.existing(lane_id))
}

fn send(
    connections: &mut Connections,
    lane_id: LaneId,
    staging: &mut Staging,
    header: MessageHeader,
) -> Result<bool, Error> {
    let length = header.length as usize;
    let (Some(connection), Some(payload)) = (open(connections, lane_id, staging)?, staging.outgoing()) else {
        return Ok(false);
    };
    if connection.reserve(length).is_none() {
        return Ok(false);
    }
    // SAFETY: a slot is reserved. The payload holds the message, and the kernel leaves it alone until it is taken.
    unsafe { connections.post(lane_id, &header, Some(std::slice::from_raw_parts(payload, length))) }?;
    staging.take();
    Ok(true)
}

fn receive(
    connections: &mut Connections,
    lane_id: LaneId,
    staging: &mut Staging,
    header: MessageHeader,
) -> Result<bool, Error> {
    let (Some(connection), Some(slot)) = (open(connections, lane_id, staging)?, staging.room()) else {
        return Ok(false);
    };
    // SAFETY: the slot holds any message of its lane, and is the same until it is given.
    match unsafe { connection.receive(&header, Some(slot)) } {
        Ok(None) => return Ok(false),
        Ok(Some(payload)) if payload == slot.cast_const() => {}
        // SAFETY: a short message is in the connection's own buffer.
        Ok(Some(payload)) => unsafe { slot.copy_from_nonoverlapping(payload, header.length as usize) },
        Err(fault) => return Err(connections.explain(fault, lane_id.peer, header)),
    }
    connection.release();
    staging.give(header);
    Ok(true)
}
