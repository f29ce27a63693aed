//! Which settings of a workload to time. Each round is planned from the ones before it.
//!
//! Each collective gets a round of bucket sizes. Then each gets one of channel counts, at the best two of those.
//! Last, ever fewer leaders are timed again.

use ringtune_api::{Flow, Training};
use ringtune_core::Candidate;

use super::ranking::Ranking;
use crate::conclusion::Conclusion;
use crate::context::SearchContext;
use crate::history::StepResult;

const DEFAULT_CHANNELS: &[u32] = &[1, 2, 4];
const DEFAULT_GPU_CHANNELS: &[u32] = &[2, 4, 8, 16, 32];
/// How many leaders each of the last rounds times.
const FINALISTS: [usize; 3] = [4, 3, 2];

pub(super) struct Rounds<'a> {
    context: &'a SearchContext<'a>,
    conclusion: &'a Conclusion,
    training: &'a Training,
    default: Vec<Flow>,
}

impl<'a> Rounds<'a> {
    pub(super) fn new(
        context: &'a SearchContext<'a>,
        conclusion: &'a Conclusion,
        training: &'a Training,
    ) -> Self {
        Self { context, conclusion, training, default: training.default_flows() }
    }

    /// The round and the setting to time next, and about how many trials are still to come.
    pub(super) fn next(&self, own: &[&StepResult]) -> Option<(u32, Vec<Flow>, usize)> {
        let latest = own.last().map_or(0, |last| last.task.round as usize);
        let open: Vec<_> = (latest..2 * self.default.len() + FINALISTS.len())
            .map(|round| (round, self.open(round, own)))
            .collect();
        let trials_left = open.iter().map(|(_, settings)| settings.len()).sum::<usize>();
        match open.into_iter().find_map(|(round, settings)| Some((round, settings.into_iter().next()?))) {
            Some((round, flows)) => Some((round as u32, flows, trials_left)),
            // With nothing to choose, the step time is still worth knowing.
            None => own.is_empty().then(|| (0, self.default.clone(), 1)),
        }
    }

    /// Whether every bucket size has been timed, or without buckets, every channel count.
    pub(super) fn has_screened(&self, own: &[&StepResult]) -> bool {
        let rounds = self.default.len() * if self.training.parallelism.has_buckets() { 1 } else { 2 };
        !own.is_empty() && (0..rounds).all(|round| self.open(round, own).is_empty())
    }

    /// What `round` has yet to time.
    fn open(&self, round: usize, own: &[&StepResult]) -> Vec<Vec<Flow>> {
        let earlier: Vec<_> = own.iter().copied().filter(|one| (one.task.round as usize) < round).collect();
        let mut leaders = Ranking::of_screening(&earlier).leaders(0.0);
        let (stage, flow) = (round / self.default.len(), round % self.default.len());
        if stage < 2 {
            leaders.push(self.default.clone());
        }
        let mut settings = match stage {
            0 => self.with_buckets(&leaders[0], flow),
            1 => leaders.iter().take(2).flat_map(|leader| self.with_channels(leader, flow)).collect(),
            _ => leaders.into_iter().take(FINALISTS[round - 2 * self.default.len()]).collect(),
        };
        let timed = own.iter().filter(|one| stage < 2 || one.task.round as usize == round);
        settings.retain(|flows| !timed.clone().any(|one| one.task.step.flows == *flows));
        settings
    }

    /// Every other size comes first, so that a short budget still sees the whole range.
    fn with_buckets(&self, base: &[Flow], index: usize) -> Vec<Vec<Flow>> {
        let sizes = self
            .training
            .bucket_sizes(base[index].collective, self.context.spec.search.bucket_sizes.as_deref());
        let spread_out = sizes.iter().step_by(2).chain(sizes.iter().skip(1).step_by(2));
        spread_out
            .map(|size| replaced(base, index, Flow { bucket_bytes: Some(*size), ..base[index] }))
            .collect()
    }

    /// What runs at the flow's typical size, with each other number of channels.
    fn with_channels(&self, base: &[Flow], index: usize) -> Vec<Vec<Flow>> {
        let (SearchContext { spec, cells, history, exclusions, .. }, conclusion) =
            (self.context, self.conclusion);
        let (flow, typical) = (base[index], self.training.typical_message(base[index]));
        let series = (self.training.group, flow.collective);
        let measured = cells
            .iter()
            .zip(&conclusion.results)
            .filter(|(cell, result)| cell.centre.series() == series && result.default.is_some());
        let distance = |bytes: u64| (bytes as f64 / typical as f64).ln().abs();
        let nearest = measured
            .min_by(|one, other| distance(one.0.centre.bytes).total_cmp(&distance(other.0.centre.bytes)));
        let Some((result, ran)) =
            nearest.and_then(|(_, result)| Some((result, result.tuned.or(result.default)?)))
        else {
            return Vec::new();
        };
        let head = result
            .winner
            .unwrap_or(Candidate { protocol: Some(ran.protocol), ..Candidate::new(ran.algorithm) });
        let offered = history.offer(series, &conclusion.profiles[0].env).map(|offer| offer.channels);
        let usual =
            if spec.backend.capabilities().uses_gpus { DEFAULT_GPU_CHANNELS } else { DEFAULT_CHANNELS };
        let counts = spec.search.channels.as_deref().unwrap_or(usual).iter();
        let counts =
            counts.filter(|count| **count != ran.channels && offered.is_none_or(|most| **count <= most));
        let is_allowed = |candidate: &Candidate| {
            head.algorithm.takes_channels(result.nodes)
                && candidate.check(spec.backend, flow.collective).is_ok()
                && exclusions.may_publish(flow.collective, *candidate)
        };
        let candidates = counts.map(|count| Candidate { channels: Some(*count), ..head }).filter(is_allowed);
        candidates
            .map(|candidate| replaced(base, index, Flow { candidate: Some(candidate), ..flow }))
            .collect()
    }
}

fn replaced(flows: &[Flow], index: usize, flow: Flow) -> Vec<Flow> {
    [&flows[..index], &[flow], &flows[index + 1..]].concat()
}
