//! One call's progress through its program.

use std::borrow::Borrow;

use ringtune_core::{MAX_CHANNELS, Setting};
use ringtune_schedule::Cursor;

use super::prepared::PreparedCall;
use super::step::{CallState, ChannelStep, Need};
use crate::Error;
use crate::call::Operands;
use crate::lane::LaneId;
use crate::pages::Pages;
use crate::transport::{Connections, MessageHeader};

/// The result of advancing some calls. Of two results, the greater stands for both.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Advance {
    Done,
    Blocked,
    Moved,
}

#[derive(Clone, Copy)]
struct Channel {
    cursor: Cursor,
    need: Option<Need>,
}

/// Copying this constant is faster than building the channels one by one, which took a tenth of a short call.
const UNSTARTED: [Channel; MAX_CHANNELS as usize] = [Channel { cursor: Cursor::START, need: None }; _];

/// One call in flight: a cursor into the program for each channel.
///
/// [`Self::advance`] runs each step whose message has arrived and whose queue has room. It can be called again at any
/// time, so a blocking call and a progress thread use the same code.
pub(crate) struct Execution<P> {
    prepared: P,
    operands: Operands,
    scratch: *mut u8,
    header: MessageHeader,
    has_begun: bool,
    channels: [Channel; MAX_CHANNELS as usize],
}

impl<P: Borrow<PreparedCall>> Execution<P> {
    /// # Safety
    /// `operands` must have been checked for the prepared call. They and `scratch` must stay valid,
    /// and be used by nothing else, until [`Self::end`] or [`Connections::recall`].
    #[inline]
    pub(crate) unsafe fn new(prepared: P, number: u64, operands: Operands, scratch: &Pages) -> Self {
        let header = prepared.borrow().header.with_number(number);
        Self { prepared, operands, scratch: scratch.at(0), header, has_begun: false, channels: UNSTARTED }
    }

    pub(crate) fn header(&self) -> MessageHeader {
        self.header
    }

    pub(crate) fn setting(&self) -> Setting {
        self.prepared.borrow().setting()
    }

    /// Runs each channel until it is blocked or done.
    #[inline]
    pub(crate) fn advance(&mut self, connections: &mut Connections) -> Result<Advance, Error> {
        let Self { operands, scratch, header, .. } = *self;
        let work = &CallState { prepared: self.prepared.borrow(), operands, scratch, header };
        if !std::mem::replace(&mut self.has_begun, true) {
            work.begin(connections);
        }
        let channels = work.prepared.partition.setting.channels as usize;
        let (mut moved, mut blocked) = (false, false);
        for (channel, state) in self.channels[..channels].iter_mut().enumerate() {
            let rounds = work.prepared.partition.rounds_on(channel as u32);
            while let Some((step, turn)) = state.cursor.current(&work.prepared.plan.program.steps, rounds) {
                let task = ChannelStep {
                    step,
                    index: state.cursor.index(),
                    channel,
                    round: turn * channels + channel,
                };
                state.need = work.attempt(task, connections)?;
                if state.need.is_some() {
                    blocked = true;
                    break;
                }
                state.cursor.advance();
                moved = true;
            }
        }
        Ok(match (blocked, moved) {
            (false, _) => Advance::Done,
            (true, false) => Advance::Blocked,
            (true, true) => Advance::Moved,
        })
    }

    /// Ends a call that is done, and has no pending sends.
    #[inline]
    pub(crate) fn end(&self, connections: &mut Connections) {
        let Self { operands, scratch, header, .. } = *self;
        connections
            .end_call(CallState { prepared: self.prepared.borrow(), operands, scratch, header }.extents());
    }

    /// What each blocked channel waits for, and on which lane.
    pub(crate) fn needs(&self) -> impl Iterator<Item = (LaneId, Need)> {
        self.channels.iter().enumerate().filter_map(|(channel, state)| {
            let need @ (Need::MessageFrom(peer) | Need::RoomAt(peer)) = state.need?;
            Some((LaneId { peer, lane: self.prepared.borrow().first_lane + channel }, need))
        })
    }
}
