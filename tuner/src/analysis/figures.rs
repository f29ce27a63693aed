//! What a published profile gains. Pages, commands and metrics all show this.
//!
//! It follows from the profile's rules and the results of the sweeps that its revision rests on. So it stays right
//! when a narrower sweep, a withdrawn rule or an undo changes only some of the rules.

use std::collections::BTreeMap;

use ringtune_api::{Gain, SizeResult, SweepGain, SweepStatus, Verdict};
use ringtune_core::{Collective, Profile, Rule, Shape};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::comparison::Comparison;
use super::summary::{Origin, Trend, by_collective, fingerprint_id};

/// The figures of one profile of a revision.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProfileFigures {
    /// Its shape.
    #[serde(flatten)]
    pub shape: Shape,
    /// The id of its fingerprint.
    pub fingerprint: String,
    /// Whether a job of its shape gets this profile, if the job names no hardware.
    pub is_first: bool,
    /// The number of its rules.
    pub rules: usize,
    /// What its rules gain at all sizes that its sweeps have measured, and what its buckets gain.
    pub gain: SweepGain,
    /// How its sweeps' times differed from those of the sweeps before them.
    pub trend: Option<Trend>,
    /// The id of the sweep that measured it last.
    pub sweep: Option<String>,
    /// When, in Unix seconds.
    pub measured_at: Option<i64>,
}

/// One of the sweeps that a revision rests on, and how it compared with the sweep before it.
pub(crate) type ComparedSweep = (SweepStatus, Option<Comparison>);

impl ProfileFigures {
    /// `sweeps` come newest first.
    pub(crate) fn new(
        profile: &Profile,
        is_first: bool,
        origins: &[&Origin],
        sweeps: &[ComparedSweep],
    ) -> Self {
        let (shape, latest) = (profile.shape(), origins.iter().max_by_key(|origin| origin.revision));
        let changes = origins.iter().flat_map(|origin| {
            let own = sweeps.iter().filter(|(sweep, _)| sweep.id == origin.sweep);
            let sizes = own.flat_map(|(_, comparison)| comparison).flat_map(|comparison| &comparison.sizes);
            sizes.filter(|size| size.is_of(shape, origin.collective)).map(|size| size.change)
        });
        Self {
            shape,
            fingerprint: fingerprint_id(profile),
            is_first,
            rules: profile.rules.len(),
            gain: gain(profile, sweeps.iter().map(|(sweep, _)| sweep)),
            trend: Trend::over(changes),
            sweep: latest.map(|origin| origin.sweep.clone()),
            measured_at: latest.map(|origin| origin.measured_at),
        }
    }
}

/// Whether `newer` leaves nothing that only `older` has decided. Both are one collective's results.
///
/// An older rule stays wherever a newer sweep did not reach, or could not decide.
pub(crate) fn replaces(newer: &[&SizeResult], older: &[&SizeResult]) -> bool {
    let decided = older.iter().filter(|one| one.verdict != Verdict::Undecided).map(|one| one.bytes);
    let Some((min, max)) = decided.clone().min().zip(decided.max()) else { return true };
    let sizes = newer.iter().map(|one| one.bytes);
    let span = sizes.clone().filter(|size| *size <= min).max().zip(sizes.filter(|size| *size >= max).min());
    span.is_some_and(|(first, last)| {
        newer.iter().all(|one| one.verdict != Verdict::Undecided || !(first..=last).contains(&one.bytes))
    })
}

fn gain<'a>(profile: &Profile, sweeps: impl Iterator<Item = &'a SweepStatus>) -> SweepGain {
    let mut series = BTreeMap::<Collective, Vec<Vec<&SizeResult>>>::new();
    for sweep in sweeps.filter(|one| one.spec.backend == profile.backend && one.has_hardware_of(profile)) {
        for ((nodes, ranks, collective), results) in by_collective(&sweep.results) {
            let newer = series.entry(collective).or_default();
            // An import's rules can outlast a later import's.
            let is_replaced = !sweep.is_imported() && newer.iter().any(|rival| replaces(rival, &results));
            if (nodes, ranks) == (profile.nodes, profile.ranks) && !is_replaced {
                newer.push(results);
            }
        }
    }
    let mut at_size = BTreeMap::<_, Vec<&SizeResult>>::new();
    for result in series.into_values().flatten().flatten() {
        at_size.entry((result.collective, result.bytes.0)).or_default().push(result);
    }
    let (mut speedups, mut unconfirmed, mut faster) = (Vec::new(), false, 0);
    let is_untouched = profile.rules.is_empty() && profile.env.is_empty();
    for ((collective, bytes), results) in &at_size {
        let rule = profile.rule_for(*collective, *bytes);
        let measured = results.iter().find(|result| result.winner == rule.map(Rule::candidate));
        let speedup = measured.filter(|_| !is_untouched).map(|result| result.gain());
        speedups.push(speedup.or(rule.and_then(|rule| rule.speedup)).unwrap_or(1.0));
        unconfirmed |= rule.is_some_and(|rule| rule.unconfirmed);
        faster += usize::from(rule.is_some());
    }
    // A later sweep can leave a rule only the sizes between two measured ones. It counts as one more size.
    for rule in &profile.rules {
        let mut sizes =
            at_size.range((rule.collective, rule.min_bytes.0)..=(rule.collective, rule.max_bytes.0));
        if let Some(speedup) = rule.speedup.filter(|_| sizes.next().is_none()) {
            speedups.push(speedup);
            unconfirmed |= rule.unconfirmed;
            faster += 1;
        }
    }
    let is_decided = faster > 0 || at_size.values().flatten().any(|one| one.verdict != Verdict::Undecided);
    SweepGain {
        sizes: Gain::over(&speedups, unconfirmed).filter(|_| is_decided),
        faster,
        workloads: profile
            .buckets
            .iter()
            .filter_map(|(name, one)| Some((name.clone(), one.speedup?)))
            .collect(),
    }
}
