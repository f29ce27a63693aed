//! Runs all ranks' programs on symbols, through bounded queues.

use std::collections::VecDeque;

use ringtune_core::Collective;

use super::memory::SymbolicMemory;
use super::races::{Races, Sending};
use super::result::{Flaw, Proof};
use super::symbols::{Symbol, Term, Terms};
use crate::{Buffer, Cursor, Schedule, Source, Step};

struct SymbolicMessage {
    symbols: Vec<Symbol>,
    /// The longest chain of messages that ends with this one.
    steps: u32,
    sending: Sending,
}

struct SymbolicRank<'a> {
    memory: SymbolicMemory<'a>,
    cursor: Cursor,
    steps: u32,
    blocks_sent: usize,
    waits_for: Option<u32>,
}

pub(super) struct Machine<'a> {
    schedule: &'a Schedule,
    terms: &'a mut Terms,
    queue_depth: usize,
    rounds: usize,
    ranks: Vec<SymbolicRank<'a>>,
    /// Indexed by sender, then receiver.
    queues: Vec<Vec<VecDeque<SymbolicMessage>>>,
    races: Races<'a>,
}

impl<'a> Machine<'a> {
    pub(super) fn new(
        schedule: &'a Schedule,
        terms: &'a mut Terms,
        queue_depth: usize,
        rounds: usize,
        in_place: bool,
    ) -> Self {
        let ranks = (0..).zip(&schedule.programs).map(|(rank, program)| SymbolicRank {
            memory: SymbolicMemory::new(program, rank, rounds, in_place),
            cursor: Cursor::START,
            steps: 0,
            blocks_sent: 0,
            waits_for: None,
        });
        let row = |_| schedule.programs.iter().map(|_| VecDeque::new()).collect();
        let queues = schedule.programs.iter().map(row).collect();
        let races = Races::new(schedule, rounds, in_place);
        Self { schedule, terms, queue_depth, rounds, ranks: ranks.collect(), queues, races }
    }

    pub(super) fn run(mut self) -> Result<Proof, Flaw> {
        let all = 0..self.ranks.len() as u32;
        let mut runnable: VecDeque<_> = all.clone().collect();
        while let Some(rank) = runnable.pop_front() {
            self.run_until_blocked(rank, &mut runnable)?;
        }
        let waits: Vec<_> =
            all.clone().zip(&self.ranks).filter_map(|(rank, state)| Some((rank, state.waits_for?))).collect();
        if !waits.is_empty() {
            return Err(Flaw::Deadlock { waits });
        }
        for (sender, row) in all.clone().zip(&self.queues) {
            if let Some(receiver) = row.iter().position(|queue| !queue.is_empty()) {
                return Err(Flaw::Unreceived { sender, receiver: receiver as u32 });
            }
        }
        for rank in all {
            self.check_output(rank)?;
        }
        self.races.verdict()?;
        let blocks = self.schedule.programs.first().map_or(1, |program| program.blocking.blocks);
        Ok(Proof {
            steps: self.ranks.iter().map(|rank| rank.steps).max().unwrap_or(0),
            blocks,
            blocks_sent: self.ranks.iter().map(|rank| (rank.blocks_sent / self.rounds) as u32).collect(),
        })
    }

    fn run_until_blocked(&mut self, rank: u32, runnable: &mut VecDeque<u32>) -> Result<(), Flaw> {
        let me = rank as usize;
        let steps = &self.schedule.programs[me].steps;
        while let Some((step, round)) = self.ranks[me].cursor.current(steps, self.rounds) {
            let empty = step.sender().filter(|peer| self.queues[*peer as usize][me].is_empty());
            let full = step.send.filter(|peer| self.queues[me][*peer as usize].len() >= self.queue_depth);
            self.ranks[me].waits_for = empty.or(full);
            if self.ranks[me].waits_for.is_some() {
                break;
            }
            self.execute(rank, step, round)?;
            self.ranks[me].cursor.advance();
            for peer in step.sender().into_iter().chain(step.send) {
                if self.ranks[peer as usize].waits_for.take_if(|awaited| *awaited == rank).is_some() {
                    runnable.push_back(peer);
                }
            }
        }
        Ok(())
    }

    fn execute(&mut self, rank: u32, step: &Step, round: usize) -> Result<(), Flaw> {
        let state = &mut self.ranks[rank as usize];
        let width = step.spans().next().map_or(0, |span| span.count);
        let mut received = None;
        let mut symbols = match step.source {
            Source::Local(span) => (0..width)
                .map(|index| state.memory.read(span.buffer, span.first + index, round))
                .collect::<Result<_, _>>()?,
            Source::Peer(sender) => {
                let message = self.queues[sender as usize][rank as usize].pop_front();
                let message = message.filter(|message| message.symbols.len() == width as usize);
                let message = message.ok_or(Flaw::WrongMessage { sender, receiver: rank })?;
                state.steps = state.steps.max(message.steps);
                received = Some(message.sending);
                message.symbols
            }
        };
        for (index, symbol) in (0..).zip(&mut symbols) {
            // Blocks can differ in length, and an executor takes the length from the span.
            let in_own_block = self.schedule.pattern.collective.has_shares()
                || step.spans().all(|span| span.first + index == symbol.block);
            if symbol.round != round || !in_own_block {
                return Err(Flaw::Misaligned { rank });
            }
            if let Some(span) = step.operand {
                let operand = state.memory.read(span.buffer, span.first + index, round)?;
                if operand.block != symbol.block {
                    return Err(Flaw::Misaligned { rank });
                }
                let term = self.terms.reduce(symbol.term, operand.term);
                symbol.term = term.map_err(|contributor| Flaw::CountedTwice { rank, contributor })?;
            }
            if step.completes {
                if let Some(contributor) = self.terms.missing(symbol.term) {
                    return Err(Flaw::Missing { rank, contributor });
                }
                if std::mem::replace(&mut symbol.divided, true) {
                    return Err(Flaw::Average { rank });
                }
            }
            if let Some(span) = step.store {
                state.memory.write(span.buffer, span.first + index, round, *symbol)?;
            }
        }
        let sending = self.races.run(rank, state.cursor.index(), round, received);
        if let Some((receiver, sending)) = step.send.zip(sending) {
            state.blocks_sent += symbols.len();
            self.queues[rank as usize][receiver as usize].push_back(SymbolicMessage {
                symbols,
                steps: state.steps + 1,
                sending,
            });
        }
        Ok(())
    }

    fn check_output(&mut self, rank: u32) -> Result<(), Flaw> {
        let pattern = self.schedule.pattern;
        for block in 0..self.schedule.programs[rank as usize].blocks_of(rank, Buffer::Output) {
            // Whose input this block must be a copy of, if it is no reduction, and from which block.
            let (owner, origin) = match pattern.collective {
                Collective::AllReduce | Collective::Barrier | Collective::Reduce => (None, block),
                Collective::ReduceScatter => (None, rank),
                Collective::AllGather => (Some(block), 0),
                Collective::AllToAll => (Some(block), rank),
                Collective::Broadcast | Collective::SendRecv => (Some(pattern.root), block),
            };
            for round in 0..self.rounds {
                let symbol = self.ranks[rank as usize].memory.output(block, round);
                let symbol = symbol.filter(|symbol| {
                    symbol.block == origin && owner.is_none_or(|owner| symbol.term == Term::input(owner))
                });
                let symbol = symbol.ok_or(Flaw::WrongOutput { rank, block })?;
                if owner.is_some() {
                    continue;
                }
                if let Some(contributor) = self.terms.missing(symbol.term) {
                    return Err(Flaw::Missing { rank, contributor });
                }
                if !symbol.divided {
                    return Err(Flaw::Average { rank });
                }
                if pattern.collective == Collective::AllReduce
                    && self.ranks[0].memory.output(block, round) != Some(symbol)
                {
                    return Err(Flaw::DifferentBits { rank, block });
                }
            }
        }
        Ok(())
    }
}
