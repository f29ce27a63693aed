//! Runs a program on real memory. It never waits: it does what it can, and says what it lacks.

use std::ptr::null_mut;
use std::sync::Arc;

use ringtune_model::{Collective, MAX_CHANNELS};
use ringtune_schedule::{Buffer, Cursor, Partition, Source, Span, Step, slot_bytes};

use crate::call::Operands;
use crate::kernels::{Kernels, Streams};
use crate::pages::Pages;
use crate::planner::Plan;
use crate::transport::{Links, Port, Stamp, first_lane};
use crate::{Call, Error};

/// One round of all channels fits the first channel's slot, and a message holds at least half of
/// a program's blocks.
pub(crate) const SCRATCH_BYTES: usize = 2 * slot_bytes(Collective::AllReduce, 0);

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

#[derive(Clone, Copy, Default)]
struct Channel {
    cursor: Cursor,
    need: Option<Need>,
}

/// One call in flight. It can be left and resumed at any step.
pub(crate) struct Execution {
    work: Work,
    channels: [Channel; MAX_CHANNELS as usize],
}

/// What stays the same throughout a call.
struct Work {
    plan: Arc<Plan>,
    partition: Partition,
    operands: Operands,
    scratch: *mut u8,
    kernels: Kernels,
    stamp: Stamp,
    first_lane: usize,
    ranks: u32,
    /// Whether the blocks of a span lie side by side, and so move as one piece.
    contiguous: bool,
}

/// One step of one round on one channel.
#[derive(Clone, Copy)]
struct Task<'a> {
    step: &'a Step,
    channel: usize,
    round: usize,
}

impl Execution {
    /// # Safety
    /// `operands` must have been checked for `call`. They and `scratch` must stay valid, and be
    /// used by nothing else, for as long as the execution is advanced.
    #[inline]
    pub(crate) unsafe fn new(
        number: u64,
        call: Call,
        (plan, partition): (Arc<Plan>, Partition),
        operands: Operands,
        scratch: &Pages,
        ranks: u32,
    ) -> Self {
        let scratch_bytes = partition.setting.channels as usize * plan.scratch_blocks * partition.slice_bytes;
        assert!(scratch_bytes <= SCRATCH_BYTES, "partial results must fit the scratch memory");
        let work = Work {
            contiguous: partition.rounds == 1 && plan.program.blocks_are_in_order(),
            stamp: Stamp::new(number, call, operands.bytes, partition.setting),
            kernels: Kernels::choose(call.datatype, call.op),
            first_lane: first_lane(call.collective),
            scratch: scratch.at(0),
            plan,
            partition,
            operands,
            ranks,
        };
        Self { work, channels: Default::default() }
    }

    pub(crate) fn stamp(&self) -> Stamp {
        self.work.stamp
    }

    /// Runs each channel until it is blocked or done.
    #[inline]
    pub(crate) fn advance(&mut self, links: &mut Links) -> Result<Progress, Error> {
        let work = &self.work;
        let channels = work.partition.setting.channels as usize;
        let (mut moved, mut blocked) = (false, false);
        for (channel, state) in self.channels[..channels].iter_mut().enumerate() {
            let rounds = work.partition.rounds_on(channel as u32);
            while let Some((step, turn)) = state.cursor.current(&work.plan.program.steps, rounds) {
                state.need = work.attempt(Task { step, channel, round: turn * channels + channel }, links)?;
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
            Some((Port { peer, lane: self.work.first_lane + channel }, need))
        })
    }
}

impl Work {
    /// Runs `task` if its message has arrived and its queue has room. Otherwise says which is lacking.
    #[inline]
    fn attempt(&self, task: Task<'_>, links: &mut Links) -> Result<Option<Need>, Error> {
        let step = task.step;
        let port = |peer| Port { peer, lane: self.first_lane + task.channel };
        let pieces = self.pieces(task);
        let length = (0..pieces).map(|piece| self.piece_length(task, piece)).sum();
        let stamp = self.stamp.with_length(length);
        let computes = step.operand.is_some() || (step.completes && self.kernels.finish.is_some());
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

        let (mut slot, mut direct) = (null_mut(), None);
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
            }
        }

        // A plain copy is stored after it is sent, so that the peer can start on it.
        let store_later = whole_store.filter(|_| !computes && step.send.is_some());
        let mut offset = 0;
        for piece in 0..pieces {
            let bytes = self.piece_length(task, piece);
            let store = step.store.filter(|_| store_later.is_none());
            let store = store.map_or(null_mut(), |span| self.address(task, span, piece));
            let outgoing = if slot.is_null() { slot } else { slot.wrapping_add(offset) };
            let (result, copy) = if store.is_null() { (outgoing, store) } else { (store, outgoing) };
            let operand = step.operand.map(|span| self.address(task, span, piece).cast_const());
            let left = source(piece, offset);
            let streams = Streams { left, right: operand.unwrap_or(left), result, copy, bytes };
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

    /// # Safety
    /// As for a kernel, except that `result` may be null when nothing is computed.
    #[inline]
    unsafe fn produce(&self, streams: Streams, reduces: bool, completes: bool) {
        let Streams { left, result, copy, bytes, .. } = streams;
        // SAFETY: the caller vouches for the streams.
        unsafe {
            match (reduces, self.kernels.finish.filter(|_| completes)) {
                (true, None) => (self.kernels.reduce)(&streams, self.ranks),
                (true, Some(finish)) => {
                    (self.kernels.reduce)(&Streams { copy: null_mut(), ..streams }, self.ranks);
                    finish(&Streams { left: result, right: result, ..streams }, self.ranks);
                }
                (false, Some(finish)) => finish(&streams, self.ranks),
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
        if self.contiguous { 1 } else { Self::span(task).count }
    }

    #[inline]
    fn piece_length(&self, task: Task<'_>, piece: u32) -> usize {
        let span = Self::span(task);
        let last = if self.contiguous { span.count - 1 } else { piece };
        let slice = |index| self.partition.slice(span.first + index, task.round);
        slice(last).end - slice(piece).start
    }

    #[inline]
    fn address(&self, task: Task<'_>, span: Span, piece: u32) -> *mut u8 {
        let block = self.plan.program.locate(span.buffer, span.first + piece);
        let start = match span.buffer {
            Buffer::Input => self.operands.input.cast_mut(),
            Buffer::Output => self.operands.output,
            Buffer::Scratch => {
                let index = task.channel * self.plan.scratch_blocks + block as usize;
                return self.scratch.wrapping_add(index * self.partition.slice_bytes);
            }
        };
        start.wrapping_add(self.partition.slice(block, task.round).start)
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
