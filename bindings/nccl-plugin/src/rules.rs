//! One collective's rules, arranged for lookup by size.

use ringtune_core::{Collective, Profile};

use crate::costs::Choice;

struct Span {
    min: u64,
    max: u64,
    choice: Choice,
}

pub(crate) struct Rules {
    /// In rising order.
    spans: Vec<Span>,
    /// For each number of bits in a size, how many spans end below all such sizes. A profile has few
    /// rules between two powers of two, so this leaves little to search.
    below: [u32; 66],
}

impl Rules {
    pub(crate) fn new(profile: Option<&Profile>, collective: Collective) -> Self {
        let rules =
            profile.iter().flat_map(|profile| &profile.rules).filter(|rule| rule.collective == collective);
        let mut spans: Vec<_> = rules
            .filter_map(|rule| {
                Some(Span {
                    min: rule.min_bytes.0,
                    max: rule.max_bytes.0,
                    choice: Choice::of(rule.candidate())?,
                })
            })
            .collect();
        spans.sort_by_key(|span| span.min);
        let below = std::array::from_fn(|bits| spans.partition_point(|span| bits_in(span.max) < bits) as u32);
        Self { spans, below }
    }

    #[inline]
    pub(crate) fn find(&self, bytes: u64) -> Option<Choice> {
        let [first, end] = [0, 1].map(|more| self.below[bits_in(bytes) + more] as usize);
        let span = self.spans.get(first + self.spans[first..end].partition_point(|span| span.max < bytes))?;
        (span.min <= bytes).then_some(span.choice)
    }
}

fn bits_in(number: u64) -> usize {
    (u64::BITS - number.leading_zeros()) as usize
}
