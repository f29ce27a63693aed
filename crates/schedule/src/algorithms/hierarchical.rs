//! Rings within each of G groups, and direct messages between groups. Data enters and leaves a group only once.
//!
//! What crosses is taken a walk after it is sent, so the groups work on other rounds while it is on its way.

use std::ops::Range;

use super::parts::{gather, lagged, relay, scatter};
use crate::Buffer::{Input, Output};
use crate::{Layout, Span, Step};

/// One position, among the positions of each group.
pub(super) struct GroupMember {
    position: u32,
    groups: Vec<Range<u32>>,
    group: usize,
}

impl GroupMember {
    pub(super) fn new(position: u32, layout: &Layout) -> Self {
        let groups: Vec<_> = layout.group_positions().collect();
        Self { position, group: groups.partition_point(|group| group.end <= position), groups }
    }

    fn home(&self) -> &Range<u32> {
        &self.groups[self.group]
    }

    fn size(&self) -> u32 {
        self.home().len() as u32
    }

    /// Its place in its group.
    fn slot(&self) -> u32 {
        self.position - self.home().start
    }

    /// The slot `distance` places back, up to a full turn.
    fn seat_behind(&self, distance: u32) -> u32 {
        (self.slot() + self.size() - distance) % self.size()
    }

    fn previous(&self) -> u32 {
        self.home().start + self.seat_behind(1)
    }

    fn next(&self) -> u32 {
        self.home().start + self.seat_behind(self.size() - 1)
    }

    /// Every other group, starting with the next, so that not all groups turn to one at once.
    fn other_groups(&self) -> impl DoubleEndedIterator<Item = usize> {
        (1..self.groups.len()).map(|distance| (self.group + distance) % self.groups.len())
    }

    /// Who in each other group deals with this slot.
    fn delegates(&self) -> impl DoubleEndedIterator<Item = u32> {
        let delegate = |group: &Range<u32>| group.start + self.slot() % group.len() as u32;
        self.other_groups().map(move |group| delegate(&self.groups[group]))
    }

    /// The positions of `group`, as many at a time as this group has slots.
    fn batches(&self, group: usize) -> impl Iterator<Item = Range<u32>> {
        let (group, size) = (self.groups[group].clone(), self.size());
        group.clone().step_by(size as usize).map(move |start| start..group.end.min(start + size))
    }

    /// A ring that sums `part(slot)` at each of the first `slots` slots. `finish` says where this slot's sum goes.
    fn ring_reduce(
        &self,
        slots: u32,
        part: impl Fn(u32) -> Span,
        finish: impl Fn(Step) -> Step,
    ) -> Vec<Step> {
        let hop = |distance| {
            let slot = Some(self.seat_behind(distance)).filter(|slot| *slot < slots)?;
            let sum = match distance {
                1 => Step::read(part(slot)),
                _ => Step::receive(self.previous()).reduce(part(slot)),
            };
            Some(if distance == self.size() { finish(sum) } else { sum.send(self.next()) })
        };
        (1..=self.size()).filter_map(hop).collect()
    }

    /// A ring that takes `part(slot)` from each of the first `slots` slots to all.
    fn ring_spread(&self, slots: u32, part: impl Fn(u32) -> Span) -> Vec<Step> {
        let held = |distance| Some(self.seat_behind(distance)).filter(|slot| *slot < slots).map(&part);
        let hop = |distance| {
            let send = held(distance - 1).map(|span| Step::read(span).send(self.next()));
            send.into_iter().chain(held(distance).map(|span| Step::receive(self.previous()).store(span)))
        };
        (1..self.size()).flat_map(hop).collect()
    }

    /// Each group sends 2D(G - 1)/G. The slots that every group has take G blocks each across.
    pub(super) fn all_reduce(&self) -> Vec<Step> {
        let (slots, count) =
            (self.groups.iter().map(Range::len).min().unwrap_or(1) as u32, self.groups.len() as u32);
        let blocks = |slot: u32| slot * count..(slot + 1) * count;
        let block = |group: usize| Output.block(self.slot() * count + group as u32);
        let keep = |sum: Step| sum.complete(count == 1).store(Output.blocks(blocks(self.slot())));
        let mut steps = self.ring_reduce(slots, |slot| Input.blocks(blocks(slot)), keep);
        let crosses = count > 1;
        if crosses && self.slot() < slots {
            let (own, peers) =
                (block(self.group), || self.other_groups().zip(self.delegates()).collect::<Vec<_>>());
            steps.extend(peers().into_iter().map(|(group, peer)| Step::read(block(group)).send(peer)));
            steps.extend(lagged(gather(self.delegates().rev(), own, own, None), 1));
            steps.extend(lagged(scatter(own, self.delegates()), 1));
            let results =
                peers().into_iter().rev().map(|(group, peer)| Step::receive(peer).store(block(group)));
            steps.extend(lagged(results, 2));
        }
        steps.extend(lagged(
            self.ring_spread(slots, |slot| Output.blocks(blocks(slot))),
            2 * u32::from(crosses),
        ));
        steps
    }

    /// Each group sends the shares of the others, once.
    pub(super) fn reduce_scatter(&self) -> Vec<Step> {
        let (result, crosses) = (Output.block(0), self.groups.len() > 1);
        let mut steps = Vec::new();
        for group in self.other_groups().chain([self.group]) {
            for owners in self.batches(group) {
                let finish = |sum: Step| match owners.start + self.slot() {
                    owner if owner == self.position => sum.complete(!crosses).store(result),
                    owner => sum.send(owner),
                };
                steps.extend(self.ring_reduce(
                    owners.len() as u32,
                    |slot| Input.block(owners.start + slot),
                    finish,
                ));
            }
        }
        if crosses {
            steps.extend(lagged(gather(self.delegates().rev(), result, result, None), 1));
        }
        steps
    }

    /// Each group receives the shares of the others, once.
    pub(super) fn all_gather(&self) -> Vec<Step> {
        let mut steps: Vec<_> = scatter(Input.block(0), self.delegates()).collect();
        steps.push(Step::read(Input.block(0)).store(Output.block(self.position)));
        steps.extend(self.ring_spread(self.size(), |slot| Output.block(self.home().start + slot)));
        for owners in self.other_groups().rev().flat_map(|group| self.batches(group)) {
            let owner = Some(owners.start + self.slot()).filter(|owner| owners.contains(owner));
            let arrival = owner.map(|owner| Step::receive(owner).store(Output.block(owner)));
            let spread = self.ring_spread(owners.len() as u32, |slot| Output.block(owners.start + slot));
            steps.extend(lagged(arrival.into_iter().chain(spread), 1));
        }
        steps
    }

    /// A chain through one leader of each group, and one from each leader through its group.
    pub(super) fn broadcast(&self, root: u32) -> Vec<Step> {
        let leader = |group: usize| {
            let group = &self.groups[group];
            if group.contains(&root) { root } else { group.start }
        };
        let within = Some(self.next()).filter(|next| *next != leader(self.group));
        if self.position != leader(self.group) {
            return relay(Some(self.previous()), within);
        }
        let parent = self.other_groups().next_back().map(leader).filter(|_| self.position != root);
        let across = self.other_groups().next().map(leader).filter(|next| *next != root);
        relay(parent, across.into_iter().chain(within))
    }
}
