//! One collective's rules, arranged for lookup by size.

use ringtune_core::{Collective, Profile};

use crate::costs::NcclSetting;

struct SizeRange {
    min: u64,
    max: u64,
    choice: NcclSetting,
}

pub(crate) struct RuleIndex {
    /// In rising order.
    ranges: Vec<SizeRange>,
    /// For each number of bits in a size, how many ranges end below all such sizes. A profile has few
    /// rules between two powers of two, so this leaves little to search.
    below: [u32; 66],
}

impl RuleIndex {
    pub(crate) fn new(profile: Option<&Profile>, collective: Collective) -> Self {
        let rules =
            profile.iter().flat_map(|profile| &profile.rules).filter(|rule| rule.collective == collective);
        let mut ranges: Vec<_> = rules
            .filter_map(|rule| {
                Some(SizeRange {
                    min: rule.min_bytes.0,
                    max: rule.max_bytes.0,
                    choice: NcclSetting::of(rule.candidate())?,
                })
            })
            .collect();
        ranges.sort_by_key(|range| range.min);
        let below =
            std::array::from_fn(|bits| ranges.partition_point(|range| bits_in(range.max) < bits) as u32);
        Self { ranges, below }
    }

    #[inline]
    pub(crate) fn find(&self, bytes: u64) -> Option<NcclSetting> {
        let [first, end] = [0, 1].map(|more| self.below[bits_in(bytes) + more] as usize);
        let range =
            self.ranges.get(first + self.ranges[first..end].partition_point(|range| range.max < bytes))?;
        (range.min <= bytes).then_some(range.choice)
    }
}

fn bits_in(number: u64) -> usize {
    (u64::BITS - number.leading_zeros()) as usize
}
