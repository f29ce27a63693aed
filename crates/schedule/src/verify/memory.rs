//! One rank's buffers, filled with symbols.

use super::result::Flaw;
use super::symbols::{Symbol, Term};
use crate::{Buffer, Program};

#[derive(Clone, Copy, Default)]
struct SymbolicSlice {
    symbol: Option<Symbol>,
    /// A step stored this, and no step has read it yet.
    unread: bool,
}

pub(super) struct SymbolicMemory<'a> {
    program: &'a Program,
    rank: u32,
    rounds: usize,
    in_place: bool,
    /// The caller's memory, by block and then round. Out of place, the output's half comes last.
    user: Vec<SymbolicSlice>,
    scratch: Vec<SymbolicSlice>,
}

impl<'a> SymbolicMemory<'a> {
    pub(super) fn new(program: &'a Program, rank: u32, rounds: usize, in_place: bool) -> Self {
        let blocks = program.blocking.blocks as usize;
        let user = vec![SymbolicSlice::default(); blocks * rounds * if in_place { 1 } else { 2 }];
        let mut memory =
            Self { program, rank, rounds, in_place, user, scratch: vec![SymbolicSlice::default(); blocks] };
        for block in 0..program.blocks_of(rank, Buffer::Input) {
            for round in 0..rounds {
                memory.cell(Buffer::Input, block, round).symbol = Some(memory.original(block, round));
            }
        }
        memory
    }

    fn original(&self, block: u32, round: usize) -> Symbol {
        Symbol { term: Term::input(self.rank), block, round, divided: false }
    }

    /// The cell at `located`, a block's place in memory.
    fn cell(&mut self, buffer: Buffer, located: u32, round: usize) -> &mut SymbolicSlice {
        let block = match self.program.place(self.rank, buffer, located, self.in_place) {
            (Buffer::Scratch, block) => return &mut self.scratch[block as usize],
            (Buffer::Input, block) => block,
            (Buffer::Output, block) => self.program.blocking.blocks + block,
        };
        &mut self.user[block as usize * self.rounds + round]
    }

    pub(super) fn read(&mut self, buffer: Buffer, block: u32, round: usize) -> Result<Symbol, Flaw> {
        let (rank, located) = (self.rank, self.program.locate(buffer, block));
        let original = self.original(located, round);
        let cell = self.cell(buffer, located, round);
        cell.unread = false;
        let symbol = cell.symbol.ok_or(Flaw::Unwritten { rank, buffer, block })?;
        if symbol.round != round || (buffer == Buffer::Input && symbol != original) {
            return Err(Flaw::Overwritten { rank, buffer, block });
        }
        Ok(symbol)
    }

    pub(super) fn write(
        &mut self,
        buffer: Buffer,
        block: u32,
        round: usize,
        symbol: Symbol,
    ) -> Result<(), Flaw> {
        let rank = self.rank;
        let cell = self.cell(buffer, self.program.locate(buffer, block), round);
        if cell.unread {
            return Err(Flaw::Overwritten { rank, buffer, block });
        }
        *cell = SymbolicSlice { symbol: Some(symbol), unread: true };
        Ok(())
    }

    /// What the caller finds in its output at `located`.
    pub(super) fn output(&mut self, located: u32, round: usize) -> Option<Symbol> {
        self.cell(Buffer::Output, located, round).symbol
    }
}
