//! The metrics that come from the database. Every replica has the same values, so queries take their `max`.
//!
//! A large site has a million of these series. A `prometheus` registry would hold a kilobyte for each, so they are
//! written straight from the stored values, one cluster at a time, as the client reads them.

use std::fmt::{Display, Write};
use std::sync::Arc;

use ringtune_api::{Outcome, Phase};
use ringtune_core::{Backend, Shape};

use crate::analysis::{CollectiveSummary, SizeBucket};
use crate::overview::{ClusterActivity, ClusterOverview};
use crate::store::{Counter, FetchResult};

/// What the metrics need of one cluster. It holds no rules.
pub(super) struct ClusterMetrics {
    activity: ClusterActivity,
    profiles: Vec<ProfileMetrics>,
    summaries: Arc<[CollectiveSummary]>,
}

struct ProfileMetrics {
    shape: Shape,
    rules: usize,
    is_stale: bool,
    speedup: Option<f64>,
    measured_at: Option<i64>,
}

impl ClusterMetrics {
    /// Summaries are most of its size and seldom change, so it shares the `earlier` ones where it can.
    pub(super) fn new(overview: ClusterOverview, earlier: Option<&Self>) -> Self {
        let in_use = overview.current.profiles.iter().zip(&*overview.figures).filter(|(_, one)| one.is_first);
        let profiles = Vec::from_iter(in_use.map(|(profile, figures)| ProfileMetrics {
            shape: figures.shape,
            rules: figures.rules,
            is_stale: overview.is_stale(profile),
            speedup: figures.gain.sizes.map(|gain| gain.mean),
            measured_at: figures.measured_at,
        }));
        let summaries = match earlier.filter(|earlier| *earlier.summaries == overview.summaries) {
            Some(earlier) => earlier.summaries.clone(),
            // Cloning leaves out the spare capacity of each vector.
            None => overview.summaries[..].into(),
        };
        Self { activity: overview.activity, profiles, summaries }
    }
}

/// The text of all families, in pieces of one family and cluster.
pub(super) fn render(clusters: Arc<[Arc<ClusterMetrics>]>) -> impl Iterator<Item = String> {
    FAMILIES.iter().flat_map(move |&(name, help, write)| {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let clusters = clusters.clone();
        let series = (0..clusters.len()).map(move |index| {
            let mut series = SeriesWriter { name, cluster: &clusters[index], text: String::new() };
            // The empty name only counts the fetches of revision 0.
            if !series.cluster.activity.cluster.name.is_empty() {
                write(&mut series);
            } else if name == FETCHES {
                series.write_counter("result", "Untuned", Counter::Fetches(FetchResult::Untuned));
            }
            series.text
        });
        [format!("# HELP {name} {help}\n# TYPE {name} {kind}\n")].into_iter().chain(series)
    })
}

/// Writes one family's series of one cluster. Labels' values are checked names, numbers and fixed words, so none
/// needs escaping.
struct SeriesWriter<'a> {
    name: &'static str,
    cluster: &'a ClusterMetrics,
    text: String,
}

impl SeriesWriter<'_> {
    fn write(&mut self, shape: Option<Shape>, labels: &[(&str, &dyn Display)], value: f64) {
        let text = &mut self.text;
        let _ = write!(text, "{}{{cluster=\"{}\"", self.name, self.cluster.activity.cluster.name);
        if let Some(Shape { backend, nodes, ranks }) = shape {
            let _ = write!(text, ",backend=\"{backend}\",nodes=\"{nodes}\",ranks=\"{ranks}\"");
        }
        for (label, value) in labels {
            let _ = write!(text, ",{label}=\"{value}\"");
        }
        let _ = writeln!(text, "}} {value}");
    }

    fn write_counter(&mut self, label: &str, word: impl Display, counter: Counter) {
        self.write(None, &[(label, &word)], self.cluster.activity.get(&counter).unwrap_or(0.0));
    }

    fn by_cluster(&mut self, value: fn(&ClusterActivity) -> f64) {
        self.write(None, &[], value(&self.cluster.activity));
    }

    fn by_profile(&mut self, value: fn(&ProfileMetrics) -> Option<f64>) {
        for profile in &self.cluster.profiles {
            value(profile).inspect(|value| self.write(Some(profile.shape), &[], *value));
        }
    }

    fn by_counted_shape(&mut self, shape: fn(&Counter) -> Option<Shape>) {
        for (counter, value) in &self.cluster.activity.counters {
            shape(counter).inspect(|shape| self.write(Some(*shape), &[], *value));
        }
    }

    fn by_collective(&mut self, value: fn(&CollectiveSummary) -> usize) {
        for one in self.cluster.summaries.iter() {
            self.write(Some(one.shape), &[("collective", &one.collective)], value(one) as f64);
        }
    }

    fn by_size(&mut self, value: fn(&SizeBucket) -> Option<f64>) {
        for one in self.cluster.summaries.iter() {
            for bucket in &one.buckets {
                let labels: [(_, &dyn Display); 2] =
                    [("collective", &one.collective), ("size", &bucket.size)];
                value(bucket).inspect(|value| self.write(Some(one.shape), &labels, *value));
            }
        }
    }

    /// `value` gets the bytes on the bus and the microseconds of one call.
    fn by_setting(&mut self, value: fn(f64, f64) -> f64) {
        for one in self.cluster.summaries.iter() {
            for bucket in &one.buckets {
                let bus_bytes = bucket.measured.0 as f64 * one.collective.bus_factor(one.shape.ranks);
                for (setting, micros) in [("Default", bucket.default_us), ("Tuned", bucket.tuned_us)] {
                    let labels: [(_, &dyn Display); 3] =
                        [("collective", &one.collective), ("size", &bucket.size), ("setting", &setting)];
                    self.write(Some(one.shape), &labels, value(bus_bytes, micros));
                }
            }
        }
    }
}

const FETCHES: &str = "ringtune_fetches_total";

/// A name, its help, and what writes its series.
type MetricFamily = (&'static str, &'static str, fn(&mut SeriesWriter<'_>));

const FAMILIES: &[MetricFamily] = &[
    (
        "ringtune_bus_bandwidth_bytes_per_second",
        "Bus bandwidth in the latest sweep, as nccl-tests defines it.",
        |series| series.by_setting(|bytes, micros| bytes * 1e6 / micros),
    ),
    (
        "ringtune_latency_seconds",
        "Time of a call in the latest sweep: the default's median, and that over the tuned setting's speedup.",
        |series| series.by_setting(|_, micros| micros / 1e6),
    ),
    ("ringtune_measured_size_bytes", "The measured size that stands for this label.", |series| {
        series.by_size(|bucket| Some(bucket.measured.0 as f64))
    }),
    ("ringtune_speedup_factor", "The default's time over the tuned one.", |series| {
        series.by_size(|bucket| Some(bucket.speedup))
    }),
    ("ringtune_bandwidth_change_factor", "Tuned bandwidth over that of the sweep before.", |series| {
        series.by_size(|bucket| bucket.change)
    }),
    ("ringtune_regressed_sizes", "Sizes slower than in the sweep before, beyond noise.", |series| {
        series.by_collective(|one| one.trend.unwrap_or_default().slower)
    }),
    ("ringtune_rejected_candidates", "Settings that the latest sweep disqualified.", |series| {
        series.by_collective(|one| one.rejected)
    }),
    ("ringtune_current_revision", "The revision that new jobs get.", |series| {
        series.by_cluster(|one| one.cluster.current_revision as f64)
    }),
    ("ringtune_unapproved_revisions", "Revisions that await approval.", |series| {
        series.by_cluster(|one| one.unapproved.len() as f64)
    }),
    ("ringtune_profile_rules", "Rules in the profile that new jobs get.", |series| {
        series.by_profile(|one| Some(one.rules as f64))
    }),
    ("ringtune_profile_speedup_factor", "The profile's speedup: the geometric mean over sizes.", |series| {
        series.by_profile(|one| one.speedup)
    }),
    ("ringtune_profile_timestamp_seconds", "When the profile was last measured.", |series| {
        series.by_profile(|one| Some(one.measured_at? as f64))
    }),
    (
        "ringtune_profile_stale",
        "Whether a job with another GPU model or NCCL has been refused the profile since it was measured.",
        |series| series.by_profile(|one| Some(one.is_stale.into())),
    ),
    ("ringtune_sweeps", "Stored sweeps and imports.", |series| {
        for phase in Phase::ALL {
            let found = series.cluster.activity.phases.iter().filter(|(own, _)| own == phase);
            series.write(None, &[("phase", phase)], found.map(|(_, count)| count).sum::<u64>() as f64);
        }
    }),
    ("ringtune_sweep_progress_ratio", "The share of a running sweep that is done.", |series| {
        for (shape, progress) in &series.cluster.activity.running {
            series.write(Some(*shape), &[], *progress);
        }
    }),
    ("ringtune_slow_links", "Nodes and links that the latest probe found slow.", |series| {
        series.by_counted_shape(
            |counter| if let Counter::SlowLinks(shape) = counter { Some(*shape) } else { None },
        )
    }),
    (
        "ringtune_sweep_failure_timestamp_seconds",
        "When the shape's latest sweep failed, or 0 if it succeeded.",
        |series| {
            series.by_counted_shape(
                |counter| if let Counter::FailedAt(shape) = counter { Some(*shape) } else { None },
            )
        },
    ),
    ("ringtune_wrong_result_timestamp_seconds", "When a trial last gave a wrong result, or 0.", |series| {
        series.by_cluster(|one| one.get(&Counter::WrongAt).unwrap_or(0.0))
    }),
    ("ringtune_trials_total", "Finished trials.", |series| {
        for result in Outcome::NAMES {
            series.write_counter("result", result, Counter::Trials(result.into()));
        }
    }),
    (FETCHES, "Fetches of profiles, from all replicas.", |series| {
        for result in FetchResult::ALL {
            series.write_counter("result", format_args!("{result:?}"), Counter::Fetches(result));
        }
    }),
    ("ringtune_rank_seconds_total", "Time in trials, times their ranks.", |series| {
        for backend in Backend::ALL {
            series.write_counter("backend", backend, Counter::RankSeconds(*backend));
        }
    }),
    ("ringtune_gpu_seconds_total", "Time in trials, times their GPUs.", |series| {
        series.by_cluster(|one| {
            let on_gpus = Backend::ALL.iter().filter(|backend| backend.capabilities().uses_gpus);
            on_gpus
                .filter_map(|backend| one.get(&Counter::RankSeconds(*backend)))
                .fold(0.0, |sum, one| sum + one)
        })
    }),
];
