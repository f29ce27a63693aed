//! Runs a program on real memory. It never waits: it does what it can, and says what it lacks.

use std::borrow::Borrow;
use std::ptr::null_mut;
use std::sync::Arc;

use ringtune_core::{Collective, MAX_CHANNELS, Setting, Transport};
use ringtune_schedule::{Buffer, Cursor, Partition, Source, Span, Step, slot_bytes};

use crate::call::Operands;
use crate::kernels::{Kernels, Streams};
use crate::pages::Pages;
use crate::planner::Plan;
use crate::transport::{Links, Port, Stamp, first_lane};
use crate::{Call, Error, average};

/// One round of all channels fits the first channel's slot, and a message holds at least half of
/// a program's blocks.
pub(crate) const SCRATCH_BYTES: usize = 2 * slot_bytes(Collective::AllReduce, 0);

/// From this length, a copy gains from the kernels' prefetching.
const KERNEL_COPY_BYTES: usize = 4 << 10;

/// What came of a look at the queues, in rising order of activity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Progress {
    Done,
    Blocked,
    Moved,
}

/// What a blocked channel lacks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    MessageFrom(u32),
    RoomAt(u32),
}

#[derive(Clone, Copy)]
struct Channel {
    cursor: Cursor,
    need: Option<Need>,
}

/// A constant is copied in one go. Built one by one, the channels take a tenth of a short call.
const UNSTARTED: [Channel; MAX_CHANNELS as usize] = [Channel { cursor: Cursor::START, need: None }; _];

/// What decides how a call runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Request {
    pub(crate) call: Call,
    pub(crate) receiver: u32,
    /// The whole buffer.
    pub(crate) bytes: usize,
}

/// What all calls with one request have in common.
pub(crate) struct Prepared {
    pub(crate) request: Request,
    plan: Arc<Plan>,
    partition: Partition,
    kernels: Kernels,
    stamp: Stamp,
    first_lane: usize,
    ranks: u32,
    /// Whether the blocks of a span lie side by side, and so move as one piece.
    contiguous: bool,
    streams_stores: bool,
}

impl Prepared {
    pub(crate) fn new(
        request: Request,
        plan: Arc<Plan>,
        partition: Partition,
        ranks: u32,
        transport: Transport,
    ) -> Self {
        let Request { call, bytes, .. } = request;
        let (executed, _) = average::executed(call, bytes);
        let scratch_bytes = partition.setting.channels as usize * plan.scratch_blocks * partition.slice_bytes;
        assert!(scratch_bytes <= SCRATCH_BYTES, "partial results must fit the scratch memory");
        Self {
            contiguous: partition.rounds == 1 && plan.program.blocks_are_in_order(),
            streams_stores: partition.streams_stores(transport),
            stamp: Stamp::new(0, call, bytes, partition.setting),
            kernels: Kernels::choose(executed.datatype, executed.op),
            first_lane: first_lane(call.collective),
            request,
            plan,
            partition,
            ranks,
        }
    }

    pub(crate) fn setting(&self) -> Setting {
        self.partition.setting
    }
}

/// One call in flight. It can be left and resumed at any step.
pub(crate) struct Execution<P> {
    prepared: P,
    operands: Operands,
    scratch: *mut u8,
    stamp: Stamp,
    channels: [Channel; MAX_CHANNELS as usize],
}

/// What stays the same throughout a call.
struct Work<'a> {
    prepared: &'a Prepared,
    operands: Operands,
    scratch: *mut u8,
    stamp: Stamp,
}

/// One step of one round on one channel.
#[derive(Clone, Copy)]
struct Task<'a> {
    step: &'a Step,
    /// The step's place in the program.
    index: usize,
    channel: usize,
    round: usize,
}

impl<P: Borrow<Prepared>> Execution<P> {
    /// # Safety
    /// `operands` must have been checked for the prepared call. They and `scratch` must stay valid,
    /// and be used by nothing else, for as long as the execution is advanced.
    #[inline]
    pub(crate) unsafe fn new(prepared: P, number: u64, operands: Operands, scratch: &Pages) -> Self {
        let stamp = prepared.borrow().stamp.with_number(number);
        Self { prepared, operands, scratch: scratch.at(0), stamp, channels: UNSTARTED }
    }

    pub(crate) fn stamp(&self) -> Stamp {
        self.stamp
    }

    /// Runs each channel until it is blocked or done.
    #[inline]
    pub(crate) fn advance(&mut self, links: &mut Links) -> Result<Progress, Error> {
        let Self { operands, scratch, stamp, .. } = *self;
        let work = &Work { prepared: self.prepared.borrow(), operands, scratch, stamp };
        let channels = work.prepared.partition.setting.channels as usize;
        let (mut moved, mut blocked) = (false, false);
        for (channel, state) in self.channels[..channels].iter_mut().enumerate() {
            let rounds = work.prepared.partition.rounds_on(channel as u32);
            while let Some((step, turn)) = state.cursor.current(&work.prepared.plan.program.steps, rounds) {
                let task =
                    Task { step, index: state.cursor.index(), channel, round: turn * channels + channel };
                state.need = work.attempt(task, links)?;
                if state.need.is_some() {
                    blocked = true;
                    break;
                }
                state.cursor.advance();
                moved = true;
            }
        }
        Ok(match (blocked, moved) {
            (false, _) => Progress::Done,
            (true, false) => Progress::Blocked,
            (true, true) => Progress::Moved,
        })
    }

    /// What each blocked channel lacks, and where.
    pub(crate) fn needs(&self) -> impl Iterator<Item = (Port, Need)> {
        self.channels.iter().enumerate().filter_map(|(channel, state)| {
            let need @ (Need::MessageFrom(peer) | Need::RoomAt(peer)) = state.need?;
            Some((Port { peer, lane: self.prepared.borrow().first_lane + channel }, need))
        })
    }
}

impl Work<'_> {
    /// Runs `task` if its message has arrived and its queue has room. Otherwise says which is lacking.
    #[inline]
    fn attempt(&self, task: Task<'_>, links: &mut Links) -> Result<Option<Need>, Error> {
        let step = task.step;
        let port = |peer| Port { peer, lane: self.prepared.first_lane + task.channel };
        let pieces = self.pieces(task);
        let length = (0..pieces).map(|piece| self.piece_length(task, piece)).sum();
        let stamp = self.stamp.with_length(length);
        let computes = step.operand.is_some() || (step.completes && self.prepared.kernels.finish.is_some());
        let whole_store = step.store.filter(|_| pieces == 1).map(|span| self.address(task, span, 0));

        let mut message = std::ptr::null();
        if let Some(peer) = step.sender() {
            let Some(lane) = links.open(port(peer))? else {
                return Ok(Some(Need::MessageFrom(peer)));
            };
            // SAFETY: the store holds `length` bytes, and this task is retried until it runs.
            match unsafe { lane.receive(&stamp, whole_store.filter(|_| !computes)) } {
                Ok(Some(payload)) => message = payload,
                Ok(None) => return Ok(Some(Need::MessageFrom(peer))),
                Err(fault) => return Err(links.explain(fault, peer, self.stamp)),
            }
        }
        let source = |piece, offset| match step.source {
            Source::Peer(_) => message.wrapping_add(offset),
            Source::Local(span) => self.address(task, span, piece).cast_const(),
        };

        let (mut slot, mut direct, mut streams_send) = (null_mut(), None, false);
        if let Some(peer) = step.send {
            let Some((reserved, lane)) =
                links.open(port(peer))?.and_then(|lane| Some((lane.reserve(length)?, lane)))
            else {
                return Ok(Some(Need::RoomAt(peer)));
            };
            if pieces == 1 && lane.sends_directly(length) {
                direct = if computes { whole_store.map(<*mut u8>::cast_const) } else { Some(source(0, 0)) };
            }
            if direct.is_none() {
                slot = reserved;
                streams_send = lane.streams(length, self.prepared.partition.setting.settings.streaming_sends);
            }
        }

        // Where a second pass costs little, a plain copy is sent first, so that the peer can start on it.
        let sends_first = direct.is_some() || (step.send.is_some() && length < KERNEL_COPY_BYTES);
        let store_later = whole_store.filter(|_| !computes && sends_first);
        let streams_store = direct.is_none() && self.streams_store(task);
        let mut offset = 0;
        for piece in 0..pieces {
            let bytes = self.piece_length(task, piece);
            let store = step.store.filter(|_| store_later.is_none());
            let store = store.map_or(null_mut(), |span| self.address(task, span, piece));
            let outgoing = if slot.is_null() { slot } else { slot.wrapping_add(offset) };
            let left = source(piece, offset);
            // In place, a plain copy finds its data stored already.
            let (result, copy, streaming) = if store.is_null() || (!computes && store.cast_const() == left) {
                (outgoing, null_mut(), [streams_send, false])
            } else {
                (store, outgoing, [streams_store, streams_send])
            };
            let operand = step.operand.map(|span| self.address(task, span, piece).cast_const());
            let streams = Streams { left, right: operand.unwrap_or(left), result, copy, bytes, streaming };
            // SAFETY: the message and the slot hold all pieces, and the verifier keeps spans inside
            // their buffers. Slices of one round are the same memory or do not overlap.
            unsafe { self.produce(streams, operand.is_some(), step.completes) };
            offset += bytes;
        }
        if let Some(peer) = step.send {
            // SAFETY: `direct` is the source or the store, which hold `length` bytes.
            let direct = direct.map(|start| unsafe { std::slice::from_raw_parts(start, length) });
            links.post(port(peer), &stamp, direct)?;
        }
        if let Some(store) = store_later {
            // SAFETY: as for `produce`. The message is not released yet.
            unsafe { copy_bytes(source(0, 0), store, length) };
        }
        if let Some(lane) = step.sender().and_then(|peer| links.existing(port(peer))) {
            lane.release();
        }
        Ok(None)
    }

    #[inline]
    fn streams_store(&self, task: Task<'_>) -> bool {
        let (Prepared { request, plan, streams_stores, .. }, Operands { input, output, bytes }) =
            (self.prepared, self.operands);
        // A reduction in place has just read what it overwrites, so that is in the cache anyway.
        let is_cached =
            || request.call.collective.reduces() && output.addr().wrapping_sub(input.addr()) < bytes;
        *streams_stores && plan.stores_for_good[task.index] && !is_cached()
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
                (true, Some(finish)) => {
                    (self.prepared.kernels.reduce)(
                        &Streams { copy: null_mut(), streaming: [false; 2], ..streams },
                        self.prepared.ranks,
                    );
                    finish(&Streams { left: result, right: result, ..streams }, self.prepared.ranks);
                }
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
    fn span(task: Task<'_>) -> Span {
        task.step.spans().next().expect("the verifier requires a span in every step")
    }

    #[inline]
    fn pieces(&self, task: Task<'_>) -> u32 {
        if self.prepared.contiguous { 1 } else { Self::span(task).count }
    }

    #[inline]
    fn piece_length(&self, task: Task<'_>, piece: u32) -> usize {
        let span = Self::span(task);
        let last = if self.prepared.contiguous { span.count - 1 } else { piece };
        let slice = |index| self.prepared.partition.slice(span.first + index, task.round);
        slice(last).end - slice(piece).start
    }

    #[inline]
    fn address(&self, task: Task<'_>, span: Span, piece: u32) -> *mut u8 {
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
