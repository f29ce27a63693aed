//! Proves that no access to another rank's buffers can race, in any interleaving.
//!
//! Each rank has a vector clock: how many steps of every rank are known to have run before its own. An access is safe
//! if the clock of whoever makes it covers every earlier access that it conflicts with.

use std::rc::Rc;

use super::result::Flaw;
use crate::{Buffer, DirectAccess, Schedule, Span};

/// What one step of one rank knows to have happened, itself included.
#[derive(Clone)]
struct Clock {
    rank: u32,
    own: u32,
    /// Only a message changes this, so a rank's sends share it.
    others: Rc<Vec<u32>>,
}

impl Clock {
    fn of(&self, rank: u32) -> u32 {
        if rank == self.rank { self.own } else { self.others[rank as usize] }
    }

    fn learn(&mut self, sender: &Self) {
        let others = Rc::make_mut(&mut self.others);
        others.iter_mut().zip(&*sender.others).for_each(|(known, told)| *known = (*known).max(*told));
        others[sender.rank as usize] = others[sender.rank as usize].max(sender.own);
    }
}

/// What travels with a message.
pub(super) struct Sending {
    clock: Clock,
    loan: Option<usize>,
    delivered_to: Option<Span>,
}

struct Loan {
    borrower: u32,
    /// The borrower's step that read it.
    read_at: Option<u32>,
}

/// The accesses to one slice of a rank's input or output.
#[derive(Clone, Default)]
struct Accesses {
    /// The latest of its owner's steps to touch it.
    used_at: u32,
    /// Those since it was last written.
    loans: Vec<usize>,
}

struct RankHistory {
    clock: Clock,
    access: Vec<DirectAccess>,
    slices: Vec<Accesses>,
}

/// Follows a run step by step. It keeps the first race until asked, so that a plainer flaw is named before it.
pub(super) struct Races<'a> {
    schedule: &'a Schedule,
    rounds: usize,
    in_place: bool,
    ranks: Vec<RankHistory>,
    loans: Vec<Loan>,
    first: Option<Flaw>,
}

impl<'a> Races<'a> {
    pub(super) fn new(schedule: &'a Schedule, rounds: usize, in_place: bool) -> Self {
        let others = Rc::new(vec![0; schedule.programs.len()]);
        let ranks = (0..).zip(&schedule.programs).map(|(rank, program)| RankHistory {
            clock: Clock { rank, own: 0, others: others.clone() },
            access: program.direct_access(rank, in_place),
            slices: vec![Accesses::default(); 2 * program.blocking.blocks as usize * rounds],
        });
        Self { schedule, rounds, in_place, ranks: ranks.collect(), loans: Vec::new(), first: None }
    }

    pub(super) fn verdict(&self) -> Result<(), Flaw> {
        self.first.clone().map_or(Ok(()), Err)
    }

    /// Where the slices of `span` are in a rank's history. No other rank touches scratch memory.
    fn slices(&self, rank: u32, span: Span, round: usize) -> impl Iterator<Item = usize> + use<'a> {
        let (schedule, rounds) = (self.schedule, self.rounds);
        let places = schedule.programs[rank as usize].places(rank, span, self.in_place);
        places.filter(|(buffer, _)| *buffer != Buffer::Scratch).map(move |(buffer, block)| {
            (2 * block as usize + usize::from(buffer == Buffer::Output)) * rounds + round
        })
    }

    /// Whether the step that has `clock` may write a slice of `rank`.
    fn may_write(&self, clock: &Clock, rank: u32, slice: usize) -> bool {
        let Accesses { used_at, loans } = &self.ranks[rank as usize].slices[slice];
        let is_returned = |loan: &usize| {
            let Loan { borrower, read_at } = self.loans[*loan];
            read_at.is_some_and(|step| step <= clock.of(borrower))
        };
        *used_at <= clock.of(rank) && loans.iter().all(is_returned)
    }

    /// Takes note of step `index` of `rank`, and returns what goes with its message.
    pub(super) fn run(
        &mut self,
        rank: u32,
        index: usize,
        round: usize,
        received: Option<Sending>,
    ) -> Option<Sending> {
        let (me, schedule) = (rank as usize, self.schedule);
        let (program, step) = (&schedule.programs[me], &schedule.programs[me].steps[index]);
        self.ranks[me].clock.own += 1;
        let now = self.ranks[me].clock.own;
        if let Some(Sending { clock, loan, delivered_to }) = received {
            self.ranks[me].clock.learn(&clock);
            if let Some(loan) = loan {
                self.loans[loan].read_at = Some(now);
            }
            if let Some(span) = delivered_to.filter(|_| program.accepts_deliveries(self.in_place))
                && !(step.takes_delivery()
                    && step.store == Some(span)
                    && self.slices(rank, span, round).all(|slice| self.may_write(&clock, rank, slice)))
            {
                self.first.get_or_insert(Flaw::WrongDelivery { sender: clock.rank, receiver: rank });
            }
        }
        let clock = self.ranks[me].clock.clone();
        if let Some(span) = program.written_by(step, rank, self.in_place) {
            for (block, slice) in (span.first..).zip(self.slices(rank, span, round)) {
                if !self.may_write(&clock, rank, slice) {
                    self.first.get_or_insert(Flaw::OverwrittenWhileLent { rank, buffer: span.buffer, block });
                }
                self.ranks[me].slices[slice].loans.clear();
            }
        }
        for span in step.spans() {
            self.slices(rank, span, round).for_each(|slice| self.ranks[me].slices[slice].used_at = now);
        }
        let (borrower, DirectAccess { lent_from, delivered_to }) = (step.send?, self.ranks[me].access[index]);
        let loan = lent_from.map(|span| {
            let loan = self.loans.len();
            self.loans.push(Loan { borrower, read_at: None });
            self.slices(rank, span, round).for_each(|slice| self.ranks[me].slices[slice].loans.push(loan));
            loan
        });
        Some(Sending { clock, loan, delivered_to })
    }
}
