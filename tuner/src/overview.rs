//! How a cluster is doing, as the pages and the metrics show it. None of this comes from trials or samples, so
//! reading it takes no longer as those grow.

use std::sync::Arc;

use ringtune_api::Phase;
use ringtune_core::{Cluster, Profile, Shape};

use crate::analysis::{CollectiveSummary, ProfileFigures};
use crate::store::{Counter, Published};

/// The few numbers of one cluster that are cheap to read for all clusters at once.
pub(crate) struct ClusterActivity {
    pub(crate) cluster: Cluster,
    pub(crate) counters: Vec<(Counter, f64)>,
    /// Numbers of its sweeps by phase, to be added up.
    pub(crate) phases: Vec<(Phase, u64)>,
    /// The progress of the running sweep of each shape that reported last.
    pub(crate) running: Vec<(Shape, f64)>,
    /// The revisions that await approval, oldest first.
    pub(crate) unapproved: Vec<u64>,
}

impl ClusterActivity {
    pub(crate) fn new(name: &str) -> Self {
        Self {
            cluster: Cluster { name: name.into(), current_revision: 0, latest_revision: 0 },
            counters: Vec::new(),
            phases: Vec::new(),
            running: Vec::new(),
            unapproved: Vec::new(),
        }
    }

    pub(crate) fn get(&self, counter: &Counter) -> Option<f64> {
        self.counters.iter().find(|(known, _)| known == counter).map(|(_, value)| *value)
    }
}

/// A cluster's activity, with its current revision and its latest measurements.
///
/// It can take megabytes. Whatever shows all clusters reads one at a time, and keeps only what it needs of each.
pub(crate) struct ClusterOverview {
    pub(crate) activity: ClusterActivity,
    pub(crate) current: Published,
    /// One for each profile of `current`.
    pub(crate) figures: Arc<[ProfileFigures]>,
    pub(crate) summaries: Vec<CollectiveSummary>,
}

impl ClusterOverview {
    /// The stale ones among the profiles that jobs get.
    pub(crate) fn stale_profiles(&self) -> impl Iterator<Item = &Profile> {
        self.current.profiles.iter().filter(|one| self.current.is_first(one) && self.is_stale(one))
    }

    /// Whether a job with another GPU or NCCL has been refused `profile` since it was measured.
    pub(crate) fn is_stale(&self, profile: &Profile) -> bool {
        let refused_in = self.activity.get(&Counter::StaleIn(profile.shape()));
        let measured_in = self.current.latest_origin_of(profile).map_or(0, |origin| origin.revision);
        refused_in.is_some_and(|revision| revision >= measured_in as f64)
    }
}
