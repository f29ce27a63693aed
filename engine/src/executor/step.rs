//! Runs one step: takes its data, computes, stores and sends, in one pass.

use std::ptr::{null, null_mut, slice_from_raw_parts};

use ringtune_schedule::{Buffer, DirectAccess, Source, Span, Step, is_one_way};

use super::prepared::PreparedCall;
use crate::Error;
use crate::call::Operands;
use crate::kernels::Streams;
use crate::lane::LaneId;
use crate::transport::{Connection, ConnectionError, Connections, MIN_BYPASS_BYTES, MessageHeader, Outgoing};

/// From this length, a copy gains from the kernels' prefetching.
const KERNEL_COPY_BYTES: usize = 4 << 10;

/// What a blocked channel waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    MessageFrom(u32),
    RoomAt(u32),
}

/// What stays the same throughout a call.
pub(super) struct CallState<'a> {
    pub(super) prepared: &'a PreparedCall,
    pub(super) operands: Operands,
    pub(super) scratch: *mut u8,
    pub(super) header: MessageHeader,
}

/// One step of one round on one channel.
#[derive(Clone, Copy)]
pub(super) struct ChannelStep<'a> {
    pub(super) step: &'a Step,
    /// The step's place in the program.
    pub(super) index: usize,
    pub(super) channel: usize,
    pub(super) round: usize,
}

impl CallState<'_> {
    /// This rank's input and output.
    #[inline]
    pub(super) fn extents(&self) -> [*const [u8]; 2] {
        let [input, output] = self.prepared.lengths;
        [slice_from_raw_parts(self.operands.input, input), slice_from_raw_parts(self.operands.output, output)]
    }

    #[inline]
    fn is_in_place(&self) -> bool {
        let [input, output] = self.extents();
        input.addr() < output.addr() + output.len() && output.addr() < input.addr() + input.len()
    }

    /// Tells the connections of the call's buffers. A peer that is not connected yet does without an invitation.
    #[inline]
    pub(super) fn begin(&self, connections: &mut Connections) {
        let (PreparedCall { plan, partition, first_lane, .. }, [_, output]) = (self.prepared, self.extents());
        connections.begin_call(self.extents());
        if !self.prepared.has_long_messages || !plan.program.accepts_deliveries(self.is_in_place()) {
            return;
        }
        for channel in 0..partition.setting.channels {
            for &(peer, messages) in &plan.deliverers {
                if let Some(connection) =
                    connections.existing(LaneId { peer, lane: first_lane + channel as usize })
                {
                    let messages = messages * partition.rounds_on(channel);
                    // SAFETY: the call takes just those messages, and keeps its output until it ends or is recalled.
                    unsafe { connection.invite(&self.header, output.cast_mut(), messages) };
                }
            }
        }
    }

    /// Runs `task` if its message has arrived and its queue has room. Otherwise says which it waits for.
    #[inline]
    pub(super) fn attempt(
        &self,
        task: ChannelStep<'_>,
        connections: &mut Connections,
    ) -> Result<Option<Need>, Error> {
        let step = task.step;
        let lane_id = |peer| LaneId { peer, lane: self.prepared.first_lane + task.channel };
        let pieces = self.pieces(task);
        let length = (0..pieces).map(|piece| self.piece_length(task, piece)).sum();
        let (header, is_long) = (self.header.with_length(length), length >= MIN_BYPASS_BYTES);
        let computes = step.operand.is_some() || (step.completes && self.prepared.kernels.finish.is_some());
        let whole_store = step.store.filter(|_| pieces == 1).map(|span| self.address(task, span, 0));

        let mut message = null();
        if let Some(peer) = step.sender() {
            let Some(connection) = connections.open(lane_id(peer))? else {
                return Ok(Some(Need::MessageFrom(peer)));
            };
            // SAFETY: the store holds `length` bytes, and this task is retried until it runs.
            match unsafe { connection.receive(&header, whole_store.filter(|_| !computes)) } {
                Ok(Some(payload)) => message = payload,
                Ok(None) => return Ok(Some(Need::MessageFrom(peer))),
                Err(fault) => return Err(connections.explain(fault, peer, self.header)),
            }
        }
        let source = |piece, offset| match step.source {
            Source::Peer(_) => message.wrapping_add(offset),
            Source::Local(span) => self.address(task, span, piece).cast_const(),
        };
        let keeps_source = step.sender().is_none() && !computes;

        // Where the result is written for the peer, if it is.
        let (mut outgoing, mut target, mut streams_send) = (Outgoing::Slot, null_mut::<u8>(), false);
        if let Some(peer) = step.send {
            let Some((slot, connection)) = connections
                .open(lane_id(peer))?
                .and_then(|connection| Some((connection.reserve(length)?, connection)))
            else {
                return Ok(Some(Need::RoomAt(peer)));
            };
            target = slot;
            connection.prepare(self.prepared.partition.setting.settings, None);
            if pieces == 1 && is_long {
                match self.bypass(task, connection, &header) {
                    Ok(bypass) => (outgoing, target) = bypass.unwrap_or((outgoing, target)),
                    Err(fault) => return Err(connections.explain(fault, peer, self.header)),
                }
            }
            if outgoing == Outgoing::Slot && pieces == 1 && connection.sends_directly(length) {
                let held =
                    if keeps_source { Some(source(0, 0)) } else { whole_store.map(<*mut u8>::cast_const) };
                (outgoing, target) =
                    held.map_or((outgoing, target), |held| (Outgoing::Direct(held), null_mut()));
            }
            if outgoing == Outgoing::Slot && is_long {
                target = connection
                    .align_slot(slot, whole_store.unwrap_or(self.address(task, Self::span(task), 0)));
            }
            // In place, a result goes back to the lines that its term has just been read from.
            if !target.is_null() && target.cast_const() != message {
                let asked = self.prepared.partition.setting.settings.streaming_sends;
                streams_send = (outgoing == Outgoing::Delivered && self.prepared.streams_stores)
                    || connection.streams(length, asked);
            }
        }

        // Where a second pass costs little, a plain copy is sent first, so that the peer can start on it. A reduction's
        // steps are never split like this: the verifier takes a step's message as proof that all of the step has run.
        let is_read_by_peer = step.send.is_some() && target.is_null();
        let sends_first =
            if is_read_by_peer { keeps_source } else { step.send.is_some() && !computes && !is_long };
        let store_later = whole_store.filter(|_| sends_first && !self.prepared.key.call.collective.reduces());
        let streams_store = (keeps_source || !is_read_by_peer) && self.streams_store(task);
        let mut offset = 0;
        for piece in 0..pieces {
            let bytes = self.piece_length(task, piece);
            let store = step.store.filter(|_| store_later.is_none());
            let store = store.map_or(null_mut(), |span| self.address(task, span, piece));
            let target = if target.is_null() { target } else { target.wrapping_add(offset) };
            let left = source(piece, offset);
            // In place or after a delivery, a plain copy finds its data stored already.
            let (result, copy, streaming) = if store.is_null() || (!computes && store.cast_const() == left) {
                (target, null_mut(), [streams_send, false])
            } else {
                (store, target, [streams_store, streams_send])
            };
            let operand = step.operand.map(|span| self.address(task, span, piece).cast_const());
            let streams = Streams { left, right: operand.unwrap_or(left), result, copy, bytes, streaming };
            // SAFETY: the message and the target hold all pieces, and the verifier keeps spans inside
            // their buffers. Slices of one round are the same memory or do not overlap.
            unsafe { self.produce(streams, operand.is_some(), step.completes) };
            offset += bytes;
        }
        // A long message is released first, so that the one which is sent tells its lender of that.
        if let Some(peer) = step.sender().filter(|_| is_long) {
            match connections.existing(lane_id(peer)).filter(|connection| connection.was_intact()) {
                Some(connection) => connection.release(),
                None => return Err(connections.explain(ConnectionError::Closed, peer, self.header)),
            }
        }
        if let Some(peer) = step.send {
            // SAFETY: a slot is reserved, and the payload is where `outgoing` says. A lent one stays as it is for as long
            // as the verifier requires, and the call lasts until no send is pending.
            unsafe { connections.send(lane_id(peer), &header, outgoing) }?;
        }
        if let Some(result) = store_later.filter(|store| store.cast_const() != source(0, 0)) {
            let (left, streaming) = (source(0, 0), [streams_store, false]);
            let streams = Streams { left, right: left, result, copy: null_mut(), bytes: length, streaming };
            // SAFETY: as above. If the source is a message, it is a short one, and not released yet.
            unsafe { self.produce(streams, false, false) };
        }
        if let Some(connection) =
            step.sender().filter(|_| !is_long).and_then(|peer| connections.existing(lane_id(peer)))
        {
            connection.release();
        }
        Ok(None)
    }

    /// Delivers or lends a long message, if it can. Also returns where to write it for that, or null.
    fn bypass<C: Connection>(
        &self,
        task: ChannelStep<'_>,
        connection: &mut C,
        header: &MessageHeader,
    ) -> Result<Option<(Outgoing, *mut u8)>, ConnectionError> {
        let PreparedCall { key, plan, partition, may_spin, .. } = self.prepared;
        let DirectAccess { lent_from, delivered_to } =
            plan.direct_access[usize::from(self.is_in_place())][task.index];
        let place =
            |span: Span| partition.slice(plan.program.locate(span.buffer, span.first), task.round).start;
        let offset = delivered_to.map(place);
        connection.prepare(partition.setting.settings, offset);
        let lend = |connection: &mut C| {
            let held = self.address(task, lent_from?, 0).cast_const();
            let payload = slice_from_raw_parts(held, header.length as usize);
            connection.borrows(payload).then_some((Outgoing::Lent(held), null_mut()))
        };
        // A delivery writes the peer's copy in the pass that makes it. But where data flows one way, the sender would
        // then do all the copying. So it leaves every other round to its receiver, and all rounds to several receivers.
        let prefers_lending =
            is_one_way(key.call.collective) && (plan.sends > 1 || task.round.is_multiple_of(2));
        if prefers_lending && let Some(lent) = lend(connection) {
            return Ok(Some(lent));
        }
        if let Some(offset) = offset
            && let Some(destination) = connection.begin_delivery(header, offset, *may_spin)?
        {
            return Ok(Some((Outgoing::Delivered, destination)));
        }
        Ok(if prefers_lending { None } else { lend(connection) })
    }

    #[inline]
    fn streams_store(&self, task: ChannelStep<'_>) -> bool {
        let PreparedCall { key, plan, streams_stores, .. } = self.prepared;
        // A reduction in place has just read what it overwrites, so that is in the cache anyway.
        let is_cached = || key.call.collective.reduces() && self.is_in_place();
        *streams_stores && plan.stores_final_output[task.index] && !is_cached()
    }

    /// # Safety
    /// As for a kernel, except that `result` may be null when nothing is computed.
    #[inline]
    unsafe fn produce(&self, streams: Streams, reduces: bool, completes: bool) {
        let Streams { left, result, copy, bytes, .. } = streams;
        // SAFETY: the caller vouches for the streams.
        unsafe {
            match (reduces, self.prepared.kernels.finish.filter(|_| completes)) {
                (true, None) => (self.prepared.kernels.reduce)(&streams, self.prepared.ranks),
                (true, Some(_)) => (self.prepared.kernels.reduce_last)(&streams, self.prepared.ranks),
                (false, Some(finish)) => finish(&streams, self.prepared.ranks),
                (false, None) if bytes >= KERNEL_COPY_BYTES && !result.is_null() => {
                    (self.prepared.kernels.copy)(&streams, 0)
                }
                (false, None) => {
                    copy_bytes(left, copy, bytes);
                    copy_bytes(left, result, bytes);
                }
            }
        }
    }

    #[inline]
    fn span(task: ChannelStep<'_>) -> Span {
        task.step.spans().next().expect("the verifier requires a span in every step")
    }

    #[inline]
    fn pieces(&self, task: ChannelStep<'_>) -> u32 {
        if self.prepared.contiguous { 1 } else { Self::span(task).count }
    }

    #[inline]
    fn piece_length(&self, task: ChannelStep<'_>, piece: u32) -> usize {
        let span = Self::span(task);
        let last = if self.prepared.contiguous { span.count - 1 } else { piece };
        let slice = |index| self.prepared.partition.slice(span.first + index, task.round);
        slice(last).end - slice(piece).start
    }

    #[inline]
    fn address(&self, task: ChannelStep<'_>, span: Span, piece: u32) -> *mut u8 {
        let block = self.prepared.plan.program.locate(span.buffer, span.first + piece);
        let start = match span.buffer {
            Buffer::Input => self.operands.input.cast_mut(),
            Buffer::Output => self.operands.output,
            Buffer::Scratch => {
                let index = task.channel * self.prepared.plan.scratch_blocks + block as usize;
                return self.scratch.wrapping_add(index * self.prepared.partition.slice_bytes);
            }
        };
        start.wrapping_add(self.prepared.partition.slice(block, task.round).start)
    }
}

/// # Safety
/// `to` must be null, equal to `from`, or valid for `bytes` without overlapping it.
#[inline]
unsafe fn copy_bytes(from: *const u8, to: *mut u8, bytes: usize) {
    if !to.is_null() && to.cast_const() != from {
        // SAFETY: the caller vouches for both.
        unsafe { to.copy_from_nonoverlapping(from, bytes) };
    }
}
