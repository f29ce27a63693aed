//! From imported runs to a sweep: its trials, its results and its rules. Nothing here does I/O.
//!
//! Each run gives one sample of one setting at each size. Runs are not interleaved as trials are, so a gain counts
//! as confirmed only when it holds across several runs of both sides.

mod contest;
mod publishing;
mod refusals;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use ringtune_api::{
    Group, Outcome, Purpose, Recording, Rejection, SizeResult, Sizes, SweepSpec, Testbed, Trial, Verdict,
};
use ringtune_core::{
    Backend, Candidate, Collective, Invalid, Profile, Protocol, Rule, Setting, Shape, Size, overlay_rules,
};

use self::contest::Contest;
pub(crate) use self::publishing::Publication;
use self::refusals::Refusals;
use crate::Finished;
use ringtune_search::statistics::median;

/// A sweep's results are one document.
const MAX_SIZES: usize = 10_000;

/// One run at one size.
#[derive(Clone, Copy)]
struct Sample<'a> {
    run: &'a Recording,
    time_us: f64,
    is_checked: bool,
    observed: Option<Setting>,
}

impl Sample<'_> {
    fn is_default(&self) -> bool {
        self.run.forced.variables.is_empty()
    }

    /// The rule that would bring this run about. The time goes to what ran, not to what was asked for.
    fn candidate(&self) -> Option<Candidate> {
        let forced = &self.run.forced;
        let algorithm = self.observed.map(|ran| ran.algorithm).or(forced.algorithm)?;
        let is_choiceless = Backend::Nccl.protocols(algorithm) == [Protocol::Simple];
        let protocol = self.observed.map(|ran| ran.protocol).or(is_choiceless.then_some(Protocol::Simple));
        Some(Candidate {
            protocol: protocol.or(forced.protocol),
            channels: forced.channels,
            ..Candidate::new(algorithm)
        })
    }
}

/// Rows of one run at one size share its processes, so they are one sample and no repeats.
fn samples_of(run: &Recording) -> impl Iterator<Item = (u64, Sample<'_>)> {
    let mut by_size = BTreeMap::<_, Vec<_>>::new();
    run.times.iter().for_each(|time| by_size.entry(time.bytes).or_default().push(time));
    by_size.into_iter().filter_map(move |(bytes, rows)| {
        let time_us = median(rows.iter().map(|row| row.time_us))?;
        let is_checked = rows.iter().all(|row| row.is_checked);
        Some((bytes, Sample { run, time_us, is_checked, observed: rows[0].observed }))
    })
}

/// The samples of the runs whose outputs were not wrong.
fn by_size(runs: &[Recording]) -> BTreeMap<(Collective, u64), Vec<Sample<'_>>> {
    let mut sizes = BTreeMap::<_, Vec<_>>::new();
    for (bytes, sample) in runs.iter().filter(|run| run.fault.is_none()).flat_map(samples_of) {
        sizes.entry((sample.run.collective, bytes)).or_default().push(sample);
    }
    sizes
}

/// A trial for each sample.
pub(crate) fn history(runs: &[Recording]) -> Vec<Finished> {
    let samples =
        by_size(runs).into_iter().flat_map(|(size, samples)| samples.into_iter().map(move |one| (size, one)));
    let finished = |(number, ((collective, bytes), sample)): (u32, (_, Sample<'_>))| Finished {
        trial: Trial {
            number,
            launch: 0,
            purpose: Purpose::Import,
            round: 0,
            group: Group::whole(sample.run.testbed.nodes, sample.run.testbed.ranks),
            collective,
            bytes: Size(bytes),
            candidate: sample.candidate().filter(|_| !sample.is_default()),
            env: sample.run.forced.variables.clone(),
            profiles: Vec::new(),
            repeats: 1,
            alone: true,
            sample_micros: 0,
            step: None,
        },
        outcome: Outcome::Recorded { observed: sample.observed, time_us: sample.time_us },
    };
    (0..).zip(samples).map(finished).collect()
}

/// What the runs of one imported sweep show: a result for each size, and the settings that were wrong or slow.
///
/// [`Judgement::rules`] turns the results into rules, and a [`Publication`] decides which of those jobs get.
pub(crate) struct Judgement {
    testbed: Testbed,
    /// By collective and size.
    pub(crate) results: Vec<SizeResult>,
    pub(crate) rejected: Vec<Rejection>,
    pub(crate) trials: u32,
    refusals: Refusals,
    /// The settings that new runs show to be slower than the default, each with the index of its result.
    losses: Vec<(usize, Candidate)>,
}

impl Judgement {
    /// `wrong` are the runs with wrong results of all sweeps that share its profile. `new_runs` names the runs
    /// that this import brought.
    pub(crate) fn new(
        testbed: Testbed,
        runs: &[Recording],
        wrong: &[Recording],
        new_runs: &BTreeSet<String>,
    ) -> Result<Self, Invalid> {
        let (sizes, mut refusals) = (by_size(runs), Refusals::new(runs, wrong));
        if sizes.len() > MAX_SIZES {
            let problem =
                format!("one sweep holds at most {MAX_SIZES} sizes, and these runs come to {}", sizes.len());
            return Err(Invalid::new("", problem));
        }
        let contests = sizes.iter().map(|(size, samples)| Contest::new(*size, samples, &mut refusals));
        let contests = Vec::from_iter(contests);
        let results = contest::decide(&testbed, &contests);
        let losses = contests.iter().enumerate().flat_map(|(index, contest)| {
            contest.losers(new_runs).into_iter().map(move |candidate| (index, candidate))
        });
        let trials = sizes.values().map(Vec::len).sum::<usize>() as u32;
        Ok(Self {
            testbed,
            results,
            rejected: refusals.rejections(),
            trials,
            refusals,
            losses: losses.collect(),
        })
    }

    fn shape(&self) -> Shape {
        Shape { backend: Backend::Nccl, nodes: self.testbed.nodes, ranks: self.testbed.ranks }
    }

    fn empty_profile(&self) -> Profile {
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
        self.edit_rules(profiles, |rule| match self.refusals.forbid(rule.collective, rule.candidate()) {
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
        let (sizes, usual) = (self.results.iter().map(|result| result.bytes), Sizes::default());
        let (min, max) = (sizes.clone().min().unwrap_or(usual.min), sizes.max().unwrap_or(usual.max));
        SweepSpec {
            cluster: cluster.into(),
            backend: Backend::Nccl,
            nodes: self.testbed.nodes,
            ranks_per_node: self.testbed.ranks / self.testbed.nodes,
            collectives: BTreeSet::from_iter(self.results.iter().map(|one| one.collective))
                .into_iter()
                .collect(),
            sizes: Sizes { min, max, ..usual },
            datatype: Some(self.testbed.datatype),
            ..SweepSpec::default()
        }
    }

    /// Nothing is known of where a gain ends, so a rule reaches only from one size that it won to the next.
    pub(crate) fn rules(&self) -> Vec<Rule> {
        let decision = |result: &SizeResult| (result.collective, result.winner, result.verdict);
        let rule = |stretch: &[SizeResult]| {
            let (first, last) = (stretch.first()?, stretch.last()?);
            let gain = |result: &SizeResult| result.speedup.unwrap_or_default();
            let least = stretch.iter().min_by(|one, other| gain(one).total_cmp(&gain(other)))?;
            let round = |speedup: f64| (speedup * 1e3).round() / 1e3;
            Some(Rule {
                speedup: least.speedup.map(round),
                speedup_interval: least.speedup_interval.map(|bounds| bounds.map(round)),
                unconfirmed: first.verdict == Verdict::Unconfirmed,
                ..Rule::new(first.collective, first.bytes, last.bytes, first.winner?)
            })
        };
        self.results.chunk_by(|one, next| decision(one) == decision(next)).filter_map(rule).collect()
    }
}
