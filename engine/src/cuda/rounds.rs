//! Divides a group's calls into launches, in an order that cannot deadlock.

use std::collections::BTreeMap;

use super::abi::MAX_WORKS;
use crate::call::OpQueue;

/// The launches for `calls`, each of which comes with its queue and its blocks. A launch has at most `max_blocks`.
///
/// Collectives come first, one to a launch. Both ends of a message give it the same *round*: its number between the two
/// ranks, and then the distance from sender to receiver. A launch runs as many whole rounds side by side as fit it. Ranks
/// may cut at different places, but the earliest message that has not ended is always in the launches of both its ends.
pub(super) fn launches<T>(
    calls: impl IntoIterator<Item = (OpQueue, u32, T)>,
    [rank, ranks]: [u32; 2],
    max_blocks: u32,
) -> Vec<Vec<T>> {
    let (mut launches, mut counts) = (Vec::new(), BTreeMap::<OpQueue, u32>::new());
    let mut rounds = BTreeMap::<(u32, u32), Vec<(OpQueue, u32, T)>>::new();
    for (queue, blocks, call) in calls {
        let [sender, receiver] = match queue {
            OpQueue::Collectives => {
                launches.push(vec![call]);
                continue;
            }
            OpQueue::To(peer) => [rank, peer],
            OpQueue::From(peer) => [peer, rank],
        };
        let number = *counts.entry(queue).and_modify(|count| *count += 1).or_default();
        rounds.entry((number, (receiver + ranks - sender) % ranks)).or_default().push((queue, blocks, call));
    }
    let mut packed: Vec<Vec<(OpQueue, u32, T)>> = Vec::new();
    for round in rounds.into_values() {
        let has_room = |launch: &&mut Vec<(OpQueue, u32, T)>| {
            launch.len() + round.len() <= MAX_WORKS
                && launch.iter().chain(&round).map(|(_, blocks, _)| blocks).sum::<u32>() <= max_blocks
                && launch.iter().all(|(queue, ..)| round.iter().all(|(other, ..)| queue != other))
        };
        match packed.last_mut().filter(has_room) {
            Some(launch) => launch.extend(round),
            None => packed.push(round),
        }
    }
    launches.extend(packed.into_iter().map(|launch| launch.into_iter().map(|(.., call)| call).collect()));
    launches
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        /// A message ends only while it is in the current launch of both of its ends.
        #[test]
        fn all_messages_end_however_each_rank_cuts_them(
            messages in prop::collection::vec((0..12_u32, 0..12_u32, 1..=8_u32), 0..200),
            max_blocks in prop::collection::vec(16..200_u32, 12),
        ) {
            let of_rank = |rank: u32| {
                let numbered = || messages.iter().copied().enumerate();
                let sends = numbered().filter(|(_, (from, ..))| *from == rank);
                let receives = numbered().filter(|(_, (from, to, _))| *to == rank && *from != rank);
                let calls = (receives.map(|(id, (from, _, blocks))| (OpQueue::From(from), blocks, id)))
                    .chain(sends.map(|(id, (_, to, blocks))| (OpQueue::To(to), blocks, id)));
                launches(calls, [rank, 12], max_blocks[rank as usize])
            };
            let mut left = Vec::from_iter((0..12).map(of_rank));
            for (launches, max_blocks) in left.iter().zip(&max_blocks) {
                let blocks = |launch: &Vec<usize>| launch.iter().map(|id| messages[*id].2).sum::<u32>();
                prop_assert!(launches.iter().all(|launch| launch.len() <= MAX_WORKS && blocks(launch) <= *max_blocks));
            }
            for _ in &messages {
                let ends = |id: usize| [messages[id].0, messages[id].1].map(|rank| rank as usize);
                let is_running = |id: &usize| ends(*id).iter().all(|rank| left[*rank].first().is_some_and(|now| now.contains(id)));
                let id = (0..messages.len()).rfind(is_running).expect("no deadlock");
                for rank in ends(id) {
                    left[rank].iter_mut().for_each(|launch| launch.retain(|other| *other != id));
                    left[rank].retain(|launch| !launch.is_empty());
                }
            }
        }
    }
}
