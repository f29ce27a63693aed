//! What is kept of a sweep when it ends, so that lists and scrapes never read its samples.

use std::collections::BTreeMap;

use ringtune_api::{SizeResult, SweepStatus, Verdict};
use ringtune_core::{Collective, Profile, Shape, Size};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::comparison::{Change, Comparison};

/// Metrics are for the powers of four up to this, which bounds their series whatever a sweep asks for.
const MAX_BUCKET: u64 = 16 << 30;
const MIN_BUCKET: u64 = 16;

/// By nodes, ranks and collective.
pub(crate) fn by_collective(results: &[SizeResult]) -> BTreeMap<(u32, u32, Collective), Vec<&SizeResult>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for result in results {
        groups.entry((result.nodes, result.ranks, result.collective)).or_default().push(result);
    }
    groups
}

/// Where one collective of one of a revision's profiles was last measured.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Origin {
    pub(crate) shape: Shape,
    /// The fingerprint's id.
    pub(crate) fingerprint: String,
    pub(crate) collective: Collective,
    pub(crate) sweep: String,
    /// The revision that the sweep published.
    pub(crate) revision: u64,
    pub(crate) measured_at: i64,
}

pub(crate) fn fingerprint_id(profile: &Profile) -> String {
    profile.fingerprint.clone().unwrap_or_default().id()
}

impl Origin {
    /// For each collective of `profile` that `results` have.
    pub(crate) fn all(
        profile: &Profile,
        results: &[SizeResult],
        sweep: &str,
        revision: u64,
        measured_at: i64,
    ) -> Vec<Self> {
        let origin = |(nodes, ranks, collective)| {
            ((nodes, ranks) == (profile.nodes, profile.ranks)).then(|| Self {
                shape: profile.shape(),
                fingerprint: fingerprint_id(profile),
                collective,
                sweep: sweep.into(),
                revision,
                measured_at,
            })
        };
        by_collective(results).into_keys().filter_map(origin).collect()
    }

    /// The `fresh` origins, and the `earlier` ones that they do not replace, as far as `profiles` have them.
    pub(crate) fn carry_over(mut fresh: Vec<Self>, earlier: Vec<Self>, profiles: &[Profile]) -> Vec<Self> {
        let is_replaced = |old: &Self| {
            fresh.iter().any(|new| {
                (new.shape, &new.fingerprint, new.collective) == (old.shape, &old.fingerprint, old.collective)
            })
        };
        let kept: Vec<_> = earlier.into_iter().filter(|old| !is_replaced(old)).collect();
        fresh.extend(kept);
        let mut origins = Vec::new();
        for profile in profiles {
            let id = fingerprint_id(profile);
            origins.extend(fresh.extract_if(.., |one| one.shape == profile.shape() && one.fingerprint == id));
        }
        origins
    }
}

/// The latest measurement of one collective on one shape, whether or not jobs get its rules.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CollectiveSummary {
    pub(crate) cluster: String,
    pub(crate) shape: Shape,
    pub(crate) collective: Collective,
    pub(crate) sweep: String,
    /// Stored rows have its first name.
    #[serde(rename = "rungs")]
    pub(crate) buckets: Vec<SizeBucket>,
    pub(crate) rejected: usize,
    /// Against the sweep before, if there was one like it.
    pub(crate) trend: Option<Trend>,
}

/// How sizes have changed since the sweep before.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Trend {
    /// The number of sizes that both measured.
    pub compared: usize,
    /// Those that are slower beyond noise.
    pub slower: usize,
    /// Those that are faster beyond noise.
    pub faster: usize,
}

impl Trend {
    pub(crate) fn over(changes: impl IntoIterator<Item = Change>) -> Option<Self> {
        let mut trend = Self::default();
        for change in changes {
            trend.compared += 1;
            trend.slower += usize::from(change == Change::Slower);
            trend.faster += usize::from(change == Change::Faster);
        }
        (trend.compared > 0).then_some(trend)
    }
}

/// The measured size that is nearest to a power of four.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SizeBucket {
    pub(crate) size: Size,
    pub(crate) measured: Size,
    pub(crate) default_us: f64,
    /// The default's, where that was kept.
    pub(crate) tuned_us: f64,
    pub(crate) speedup: f64,
    /// The sweep before's time over this one's.
    pub(crate) change: Option<f64>,
}

/// The power of four that `bytes` is within a factor of two of. A barrier's is 0.
fn bucket_of(bytes: u64) -> Option<u64> {
    let Some(power) = bytes.checked_ilog2() else { return Some(0) };
    1_u64.checked_shl(power.next_multiple_of(2)).filter(|bucket| (MIN_BUCKET..=MAX_BUCKET).contains(bucket))
}

/// As [`bucket_of`], with the first or the last for a size beyond them.
pub(crate) fn nearest_bucket(bytes: u64) -> u64 {
    bucket_of(bytes).unwrap_or(bytes.clamp(MIN_BUCKET, MAX_BUCKET))
}

impl CollectiveSummary {
    /// `published` are the profiles of the sweep's revision.
    pub(crate) fn all(
        sweep: &SweepStatus,
        comparison: Option<&Comparison>,
        published: &[Profile],
    ) -> Vec<Self> {
        let summary = |((nodes, ranks, collective), results): (_, Vec<&SizeResult>)| {
            let compared = comparison.iter().flat_map(|comparison| &comparison.sizes);
            let shape = Shape { backend: sweep.spec.backend, nodes, ranks };
            let compared = compared.filter(|size| size.is_of(shape, collective));
            // Jobs run an earlier rule there, whose time this sweep does not tell.
            let keeps_rule = |result: &&SizeResult| {
                let mut own =
                    published.iter().filter(|one| one.shape() == shape && sweep.has_hardware_of(one));
                result.verdict == Verdict::Undecided
                    && own.any(|profile| profile.rule_for(collective, result.bytes.0).is_some())
            };
            let bucket = |result: &SizeResult| {
                let earlier = compared.clone().find(|size| size.bytes == result.bytes);
                Some(SizeBucket {
                    size: Size(bucket_of(result.bytes.0)?),
                    measured: result.bytes,
                    default_us: result.default_us?,
                    tuned_us: result.tuned_us.or(result.default_us)?,
                    speedup: result.gain(),
                    change: earlier.map(|size| size.before_us / size.after_us),
                })
            };
            let mut buckets: Vec<_> =
                results.into_iter().filter(|result| !keeps_rule(result)).filter_map(bucket).collect();
            buckets.sort_by_key(|bucket| (bucket.size, bucket.size.0.abs_diff(bucket.measured.0)));
            buckets.dedup_by_key(|bucket| bucket.size);
            Self {
                cluster: sweep.spec.cluster.clone(),
                shape,
                collective,
                sweep: sweep.id.clone(),
                buckets,
                rejected: sweep.rejected.iter().filter(|one| one.collective == collective).count(),
                trend: Trend::over(compared.map(|size| size.change)),
            }
        };
        by_collective(&sweep.results).into_iter().map(summary).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_size_comes_to_one_of_a_few_buckets() {
        assert_eq!([512, 1008, 1024, 2047, 2048].map(bucket_of), [1024, 1024, 1024, 1024, 4096].map(Some));
        assert_eq!([0, 4, 8, 32 << 30, u64::MAX].map(bucket_of), [Some(0), None, Some(16), None, None]);
    }
}
