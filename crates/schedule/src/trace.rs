//! A schedule played in lockstep, to show how it moves its blocks.

use std::collections::{BTreeMap, VecDeque};

use ringtune_core::{Collective, Invalid};

use crate::{Buffer, Program, Schedule, Source, Span};

/// The ranks whose data a block holds, one bit each.
pub type Contributors = u64;

/// One message.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TracedMessage {
    /// The sending rank.
    pub from: u32,
    /// The receiving rank.
    pub to: u32,
    /// Each block's place at the sender and at the receiver. Only an AllToAll moves one to another place.
    pub blocks: Vec<[u32; 2]>,
    /// Whether the receiver reduces it with what it has.
    pub reduces: bool,
}

/// One step of all ranks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Frame {
    /// The messages that could be sent once those of the step before had arrived.
    pub transfers: Vec<TracedMessage>,
    /// What each rank has last held of each block of the whole buffer, once they have arrived.
    pub holdings: Vec<Vec<Contributors>>,
}

#[derive(Clone, Copy)]
struct Piece {
    place: u32,
    contributors: Contributors,
}

struct TraceRank<'a> {
    rank: u32,
    program: &'a Program,
    next: usize,
    stored: BTreeMap<(bool, u32), Piece>,
    holding: Vec<Contributors>,
}

/// A message in flight, and where its transfer is among the frames.
type InFlight = (Vec<Piece>, [usize; 2]);

impl TraceRank<'_> {
    fn input(&self, block: u32) -> Piece {
        let is_own_share = self.program.pattern.collective == Collective::AllGather;
        Piece { place: if is_own_share { self.rank } else { block }, contributors: 1 << self.rank }
    }

    fn read(&self, Span { buffer, first, count }: Span) -> Option<Vec<Piece>> {
        let blocks = (first..first + count).map(|block| self.program.locate(buffer, block));
        let piece = |block| match buffer {
            Buffer::Input => Some(self.input(block)),
            _ => self.stored.get(&(buffer == Buffer::Output, block)).copied(),
        };
        blocks.map(piece).collect()
    }

    /// Runs until it needs a message that was not sent before this frame. It gives nothing for a broken program.
    fn play(
        &mut self,
        queues: &mut BTreeMap<[u32; 2], VecDeque<InFlight>>,
        frames: &mut [Frame],
    ) -> Option<()> {
        let coming = frames.len() - 1;
        while let Some(step) = self.program.steps.get(self.next) {
            let (mut pieces, arrival) = match step.source {
                Source::Local(span) => (self.read(span)?, None),
                Source::Peer(sender) => {
                    let queue = queues.entry([sender, self.rank]).or_default();
                    let Some((pieces, at)) = queue.pop_front_if(|(_, [frame, _])| *frame < coming) else {
                        break;
                    };
                    (pieces, Some(at))
                }
            };
            if let Some(span) = step.operand {
                let operands = self.read(span)?;
                pieces
                    .iter_mut()
                    .zip(operands)
                    .for_each(|(piece, own)| piece.contributors |= own.contributors);
            }
            for (index, piece) in (0..).zip(&mut pieces) {
                if let Some(Span { buffer, first, .. }) = step.store {
                    let block = self.program.locate(buffer, first + index);
                    if self.program.pattern.has_shares(buffer) {
                        piece.place = block;
                    }
                    self.stored.insert((buffer == Buffer::Output, block), *piece);
                }
                if arrival.is_some() || step.operand.is_some() {
                    *self.holding.get_mut(piece.place as usize)? = piece.contributors;
                }
            }
            if let Some([frame, index]) = arrival {
                let transfer = &mut frames[frame].transfers[index];
                transfer.reduces = step.operand.is_some();
                transfer.blocks.iter_mut().zip(&pieces).for_each(|(places, piece)| places[1] = piece.place);
            }
            if let Some(to) = step.send {
                let (transfers, blocks) =
                    (&mut frames[coming].transfers, pieces.iter().map(|one| [one.place; 2]));
                transfers.push(TracedMessage {
                    from: self.rank,
                    to,
                    blocks: blocks.collect(),
                    reduces: false,
                });
                queues.entry([self.rank, to]).or_default().push_back((pieces, [coming, transfers.len() - 1]));
            }
            self.next += 1;
        }
        Some(())
    }
}

/// One round of `schedule`. The first frame has no transfers, and holds the inputs.
pub fn trace(schedule: &Schedule) -> Result<Vec<Frame>, Invalid> {
    if schedule.programs.len() > Contributors::BITS as usize {
        return Err(Invalid::new("ranks", format!("at most {} can be traced", Contributors::BITS)));
    }
    let pattern = schedule.pattern;
    let player = |(rank, program): (u32, _)| {
        let gives = |block| match pattern.collective {
            Collective::AllGather => block == rank,
            Collective::Broadcast | Collective::SendRecv => rank == pattern.root,
            _ => true,
        };
        let program: &Program = program;
        let holding = (0..program.blocking.blocks).map(|block| Contributors::from(gives(block)) << rank);
        TraceRank { rank, program, next: 0, stored: BTreeMap::new(), holding: holding.collect() }
    };
    let mut players: Vec<_> = (0..).zip(&schedule.programs).map(player).collect();
    let empty = Frame { transfers: Vec::new(), holdings: Vec::new() };
    let (mut frames, mut queues) = (vec![empty.clone()], BTreeMap::new());
    loop {
        let arrived = frames.len() - 1;
        frames.push(empty.clone());
        for player in &mut players {
            player
                .play(&mut queues, &mut frames)
                .ok_or_else(|| Invalid::new("schedule", "reads what it has not stored"))?;
            frames[arrived].holdings.push(player.holding.clone());
        }
        if frames.pop_if(|coming| coming.transfers.is_empty()).is_some() {
            return Ok(frames);
        }
    }
}
