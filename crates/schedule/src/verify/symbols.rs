//! Symbols that stand for data and remember whose contributions they hold.

use std::collections::HashMap;

/// A reduction tree over ranks. Equal trees have equal ids, so equal ids mean equal bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Term(u32);

impl Term {
    /// The input of `rank` alone.
    pub(super) const fn input(rank: u32) -> Self {
        Self(rank)
    }
}

/// The contents of one slice.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Symbol {
    pub(super) term: Term,
    /// The block of the inputs that it came from.
    pub(super) block: u32,
    pub(super) round: usize,
    /// Whether an average would have been divided by now.
    pub(super) divided: bool,
}

/// All terms seen so far, each with its set of ranks.
pub(super) struct Terms {
    ranks: u32,
    words: usize,
    /// `words` words of bits for each term.
    members: Vec<u64>,
    pairs: HashMap<(Term, Term), Term>,
}

impl Terms {
    pub(super) fn new(ranks: u32) -> Self {
        let words = ranks.div_ceil(64) as usize;
        let mut members = vec![0; words * ranks as usize];
        for rank in 0..ranks as usize {
            members[rank * words + rank / 64] = 1 << (rank % 64);
        }
        Self { ranks, words, members, pairs: HashMap::new() }
    }

    fn holds(&self, term: Term, rank: u32) -> bool {
        self.members[term.0 as usize * self.words + rank as usize / 64] >> (rank % 64) & 1 == 1
    }

    /// The reduction of two terms, or a rank that both hold. Every kernel is commutative to the
    /// bit, so the order of the two does not matter.
    pub(super) fn reduce(&mut self, left: Term, right: Term) -> Result<Term, u32> {
        let key = (left.min(right), left.max(right));
        if let Some(known) = self.pairs.get(&key) {
            return Ok(*known);
        }
        let words = |term: Term| &self.members[term.0 as usize * self.words..][..self.words];
        let mut union = Vec::with_capacity(self.words);
        for (first_rank, (left, right)) in (0..).step_by(64).zip(words(left).iter().zip(words(right))) {
            if left & right != 0 {
                return Err(first_rank + (left & right).trailing_zeros());
            }
            union.push(left | right);
        }
        let term = Term((self.members.len() / self.words) as u32);
        self.members.extend(union);
        self.pairs.insert(key, term);
        Ok(term)
    }

    /// A rank whose contribution `term` lacks.
    pub(super) fn missing(&self, term: Term) -> Option<u32> {
        let words = &self.members[term.0 as usize * self.words..][..self.words];
        if words.iter().map(|word| word.count_ones()).sum::<u32>() == self.ranks {
            return None;
        }
        (0..self.ranks).find(|rank| !self.holds(term, *rank))
    }
}
