//! What all runs of one imported sweep show together.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use ringtune_api::{Recording, Rejection, SizeResult, Sizes, SweepSpec, Testbed, Verdict, round_speedup};
use ringtune_core::{Backend, Candidate, Collective, Invalid, Profile, Rule, Shape, overlay_rules};

use super::exclusions::FaultySettings;
use super::samples::by_size;
use super::sizes::{RunsAtSize, decide};

/// A sweep's results are one document.
const MAX_SIZES: usize = 10_000;

/// What the runs of one imported sweep show: a result for each size, and the settings that were wrong or slow.
///
/// [`Evaluation::rules`] turns the results into rules, and a [`Publication`](super::Publication) decides which of those jobs get.
pub(crate) struct Evaluation {
    pub(super) testbed: Testbed,
    /// By collective and size.
    pub(crate) results: Vec<SizeResult>,
    pub(crate) rejected: Vec<Rejection>,
    pub(crate) trials: u32,
    exclusions: FaultySettings,
    /// The settings that new runs show to be slower than the default, each with the index of its result.
    losses: Vec<(usize, Candidate)>,
}

impl Evaluation {
    /// `wrong` are the runs with wrong results of all sweeps that share its profile. `new_runs` names the runs
    /// that this import brought.
    pub(crate) fn new(
        testbed: Testbed,
        runs: &[Recording],
        wrong: &[Recording],
        new_runs: &BTreeSet<String>,
    ) -> Result<Self, Invalid> {
        let (sizes, mut exclusions) = (by_size(runs), FaultySettings::new(runs, wrong));
        if sizes.len() > MAX_SIZES {
            let problem =
                format!("one sweep holds at most {MAX_SIZES} sizes, and these runs come to {}", sizes.len());
            return Err(Invalid::new("", problem));
        }
        let all_runs = sizes.iter().map(|(size, samples)| RunsAtSize::new(*size, samples, &mut exclusions));
        let all_runs = Vec::from_iter(all_runs);
        let results = decide(&testbed, &all_runs);
        let losses = all_runs.iter().enumerate().flat_map(|(index, at_size)| {
            at_size.slower_settings(new_runs).into_iter().map(move |candidate| (index, candidate))
        });
        let trials = sizes.values().map(Vec::len).sum::<usize>() as u32;
        Ok(Self {
            testbed,
            results,
            rejected: exclusions.rejections(),
            trials,
            exclusions,
            losses: losses.collect(),
        })
    }

    pub(super) fn shape(&self) -> Shape {
        Shape { backend: Backend::Nccl, nodes: self.testbed.nodes, ranks: self.testbed.ranks }
    }

    pub(super) fn empty_profile(&self) -> Profile {
        Profile {
            fingerprint: Some(self.testbed.fingerprint.clone()),
            ..Profile::new(self.shape(), Vec::new())
        }
    }

    /// Whether its rules go into `profile`. Imports of one shape and fingerprint share one, whatever their hosts.
    pub(crate) fn shares(&self, profile: &Profile) -> bool {
        profile.shape() == self.shape() && profile.fingerprint.as_ref() == Some(&self.testbed.fingerprint)
    }

    /// Withdraws the rules that may have given wrong results, and says whether there were any.
    pub(crate) fn withdraw_wrong(&self, profiles: &mut Vec<Profile>) -> bool {
        self.edit_rules(profiles, |rule| match self.exclusions.forbid(rule.collective, rule.candidate()) {
            true => Vec::new(),
            false => vec![rule.clone()],
        })
    }

    /// Withdraws rules from the sizes where new runs show them to be slower, and says whether there were any.
    pub(crate) fn withdraw_slower(&self, profiles: &mut Vec<Profile>) -> bool {
        self.edit_rules(profiles, |rule| {
            let losses = self.losses.iter().filter(|(_, candidate)| *candidate == rule.candidate());
            let ranges = Vec::from_iter(losses.map(|(index, _)| self.range_around(*index)));
            overlay_rules(vec![rule.clone()], &ranges, &[])
        })
    }

    /// Replaces each rule of its profile with what `remainder` leaves of it.
    fn edit_rules(&self, profiles: &mut Vec<Profile>, remainder: impl Fn(&Rule) -> Vec<Rule>) -> bool {
        let Some(index) = profiles.iter().position(|profile| self.shares(profile)) else { return false };
        let rules = Vec::from_iter(profiles[index].rules.iter().flat_map(remainder));
        let has_changed = rules != profiles[index].rules;
        match rules.is_empty() && has_changed {
            true => drop(profiles.remove(index)),
            false => profiles[index].rules = rules,
        }
        has_changed
    }

    /// The sizes between a result's two neighbours. Where it has none, a factor of two stands in.
    fn range_around(&self, index: usize) -> (Collective, RangeInclusive<u64>) {
        let SizeResult { collective, bytes, .. } = self.results[index];
        let neighbour = |index: Option<usize>| {
            self.results.get(index?).filter(|one| one.collective == collective).map(|one| one.bytes.0)
        };
        let below = neighbour(index.checked_sub(1)).unwrap_or(bytes.0 / 2);
        (collective, below + 1..=neighbour(Some(index + 1)).unwrap_or(bytes.0 * 2) - 1)
    }

    /// The sweep that would have measured the same.
    pub(crate) fn spec(&self, cluster: &str) -> SweepSpec {
        let (sizes, default) = (self.results.iter().map(|result| result.bytes), Sizes::default());
        let (min, max) = (sizes.clone().min().unwrap_or(default.min), sizes.max().unwrap_or(default.max));
        SweepSpec {
            cluster: cluster.into(),
            backend: Backend::Nccl,
            nodes: self.testbed.nodes,
            ranks_per_node: self.testbed.ranks / self.testbed.nodes,
            collectives: BTreeSet::from_iter(self.results.iter().map(|one| one.collective))
                .into_iter()
                .collect(),
            sizes: Sizes { min, max, ..default },
            datatype: Some(self.testbed.datatype),
            ..SweepSpec::default()
        }
        .with_budget()
    }

    /// One rule for each run of neighbouring sizes with the same winner. It ends at those sizes, since nothing is
    /// known beyond them.
    pub(crate) fn rules(&self) -> Vec<Rule> {
        let decision = |result: &SizeResult| (result.collective, result.winner, result.verdict);
        let rule = |sizes: &[SizeResult]| {
            let (first, last) = (sizes.first()?, sizes.last()?);
            let gain = |result: &SizeResult| result.speedup.unwrap_or_default();
            let least = sizes.iter().min_by(|one, other| gain(one).total_cmp(&gain(other)))?;
            Some(Rule {
                speedup: least.speedup.map(round_speedup),
                speedup_interval: least.speedup_interval.map(|bounds| bounds.map(round_speedup)),
                unconfirmed: first.verdict == Verdict::Unconfirmed,
                ..Rule::new(first.collective, first.bytes, last.bytes, first.winner?)
            })
        };
        self.results.chunk_by(|one, next| decision(one) == decision(next)).filter_map(rule).collect()
    }
}
