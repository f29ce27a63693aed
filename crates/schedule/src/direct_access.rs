//! Which messages may bypass their queue's slot.
//!
//! A *lent* message stays in the sender's buffer, and the receiver reads it there. A *delivered* message is written by
//! the sender straight to its place in the receiver's output. Either still takes its turn in the queue, and neither
//! makes a step wait, so a schedule runs in the same order with them as without.
//!
//! A rank works this out from its own program alone. [`verify`](crate::verify) proves the answers against all ranks'.

use std::collections::{BTreeMap, BTreeSet};

use ringtune_core::Collective;

use crate::{Buffer, Program, Source, Span, Step};

/// How one step's message may bypass its slot.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct DirectAccess {
    /// Where the message lies unchanged until it has been received, if anywhere.
    pub lent_from: Option<Span>,
    /// Where the receiver stores the message as it is, if it is done with that place by the time that it is sent.
    pub delivered_to: Option<Span>,
}

impl Step {
    /// Whether it only stores a message in the output, and perhaps passes it on.
    pub fn takes_delivery(&self) -> bool {
        self.sender().is_some()
            && !self.computes()
            && self.store.is_some_and(|span| span.buffer == Buffer::Output)
    }

    fn computes(&self) -> bool {
        self.operand.is_some() || self.completes
    }

    /// Where this rank holds the step's result once it has run.
    fn held_at(&self) -> Option<Span> {
        match self.source {
            Source::Local(span) if !self.computes() => Some(span),
            _ => self.store,
        }
    }
}

impl Program {
    /// Whether messages may be delivered to this rank. In place, an AllToAll's output holds shares that have yet to leave.
    pub fn accepts_deliveries(&self, in_place: bool) -> bool {
        match self.pattern.collective {
            Collective::AllReduce | Collective::AllGather | Collective::Broadcast | Collective::SendRecv => {
                true
            }
            Collective::AllToAll => !in_place,
            _ => false,
        }
    }

    /// What `step` changes. In place, a copy from the input to the output changes nothing.
    pub(crate) fn written_by(&self, step: &Step, rank: u32, in_place: bool) -> Option<Span> {
        let places = |span| self.places(rank, span, in_place);
        step.store.filter(|store| match step.source {
            Source::Local(source) if !step.computes() => !places(source).eq(places(*store)),
            _ => true,
        })
    }

    pub(crate) fn places(
        &self,
        rank: u32,
        span: Span,
        in_place: bool,
    ) -> impl Iterator<Item = (Buffer, u32)> {
        (span.first..span.first + span.count)
            .map(move |block| self.place(rank, span.buffer, self.locate(span.buffer, block), in_place))
    }

    /// For each step of `rank`, whose program this is. A call must not end before its lent messages have been received.
    pub fn direct_access(&self, rank: u32, in_place: bool) -> Vec<DirectAccess> {
        let collective = self.pattern.collective;
        let own_block = (0..).zip(self.shares()).find(|(_, share)| **share == rank).map_or(rank, |own| own.0);
        let places = |span| self.places(rank, span, in_place);
        // For each place that a later step writes, whether the first to do so stores a finished reduction. Such a
        // result holds this rank's term, so whoever was sent that term has read it.
        let mut overwritten = BTreeMap::new();
        // Two cores that read the same lines at once can keep taking them from each other, so these are not lent.
        let mut reduced_later = BTreeSet::new();
        let mut access = vec![DirectAccess::default(); self.steps.len()];
        for (step, access) in self.steps.iter().zip(&mut access).rev() {
            if let Some(held) =
                step.held_at().filter(|span| step.send.is_some() && span.buffer != Buffer::Scratch)
            {
                let lasts = places(held).all(|place| overwritten.get(&place) != Some(&false));
                let is_final = || places(held).all(|place| !overwritten.contains_key(&place));
                access.lent_from =
                    (lasts && places(held).all(|place| !reduced_later.contains(&place))).then_some(held);
                access.delivered_to = match (collective, held.buffer) {
                    (Collective::AllReduce, Buffer::Output) if is_final() => Some(held),
                    (Collective::AllGather | Collective::AllToAll, Buffer::Input) => {
                        Some(Buffer::Output.block(own_block))
                    }
                    (Collective::AllGather | Collective::Broadcast | Collective::SendRecv, _) => {
                        Some(Span { buffer: Buffer::Output, ..held })
                    }
                    _ => None,
                };
            }
            reduced_later.extend(step.operand.into_iter().flat_map(places));
            let stores_reduction = collective.reduces() && step.takes_delivery();
            overwritten.extend(
                self.written_by(step, rank, in_place)
                    .into_iter()
                    .flat_map(places)
                    .map(|place| (place, stores_reduction)),
            );
        }
        access
    }
}
