//! Keeps the calls that a job repeats. Preparing one anew takes as long as a short call.

use ringtune_core::Collective;

use super::prepared::{CallKey, PreparedCall};
use crate::Error;
use crate::planner::Planner;

/// Each collective is a kind of call, and a Recv is one more. A Send and a Recv that run together then never evict each
/// other.
pub(crate) const RECEIVING: usize = Collective::ALL.len();
const CALLS_PER_KIND: usize = 4;

/// The latest few different calls of each kind.
#[derive(Default)]
pub(crate) struct RecentCalls {
    calls: [[Option<PreparedCall>; CALLS_PER_KIND]; RECEIVING + 1],
    /// For each kind, which of its calls goes next.
    oldest: [usize; RECEIVING + 1],
}

impl RecentCalls {
    /// An index for [`Self::get`], which holds until another call of `kind` is prepared.
    #[inline(always)]
    pub(crate) fn prepare(
        &mut self,
        kind: usize,
        planner: &mut Planner,
        key: CallKey,
    ) -> Result<usize, Error> {
        let found =
            self.calls[kind].iter().position(|call| call.as_ref().is_some_and(|call| call.key == key));
        Ok(kind * CALLS_PER_KIND + found.map_or_else(|| self.add(kind, planner, key), Ok)?)
    }

    #[inline(never)]
    fn add(&mut self, kind: usize, planner: &mut Planner, key: CallKey) -> Result<usize, Error> {
        let place = self.oldest[kind];
        self.calls[kind][place] = Some(PreparedCall::new(planner, key)?);
        self.oldest[kind] = (place + 1) % CALLS_PER_KIND;
        Ok(place)
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> &PreparedCall {
        self.calls.as_flattened()[index].as_ref().expect("a call is prepared before it runs")
    }
}
