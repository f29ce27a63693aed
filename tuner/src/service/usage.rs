//! What a cluster's jobs have spent their time on, and the sweeps that follow from it.

use std::collections::BTreeSet;
use std::sync::Arc;

use ringtune_api::{FromJobs, MAX_USAGE_DAYS, SweepPlan, SweepSpec};
use ringtune_core::check_name;
use ringtune_core::invalid::check_range;
use ringtune_core::text::{counted, joined};
use sqlx::AnyConnection;

use super::Service;
use crate::Error;
use crate::blocking::off_the_runtime;
use crate::clock::{DAY, now};
use crate::store::jobs::usage;
use crate::store::{revisions, sweeps};
use crate::usage::{
    CallTimes, ClusterUsage, MeasuredRevision, MeasuredRevisions, PlanQuery, SlowRule, TimeInCalls,
    slow_rules, sweep_file, sweep_plans,
};

/// What is kept of one cluster's day, and of all the days that one question is about.
const MAX_SUMS: usize = 2048;
/// A rule is judged by today's and yesterday's calls, so that its flag ends soon after the cause does.
const SLOW_RULE_DAYS: i64 = 2;
/// Jobs that ran with older revisions than the newest this many are credited with no saving.
const MAX_REVISIONS: usize = 32;

/// A cluster's times over some days, with what they are held against.
struct RecentCalls {
    times: CallTimes,
    revisions: MeasuredRevisions,
    slow_rules: Vec<SlowRule>,
}

impl RecentCalls {
    fn plans(&self, query: PlanQuery) -> Vec<SweepPlan> {
        sweep_plans(&self.times, &self.revisions.current, &self.slow_rules, query)
    }
}

impl Service {
    /// What the cluster's jobs have spent in calls over the last `days`.
    pub async fn usage(&self, cluster: &str, days: u32) -> Result<ClusterUsage, Error> {
        let (recent, cluster) = (self.recent_calls(cluster, days).await?, cluster.to_owned());
        Ok(off_the_runtime(move || {
            let query = PlanQuery { backend: None, max_nodes: u32::MAX, layout: None };
            let best_sweep =
                recent.plans(query).into_iter().next().filter(|plan| plan.uncovered_rank_seconds > 0);
            ClusterUsage {
                usage: TimeInCalls::new(&recent.times, &recent.revisions),
                slow_rules: recent.slow_rules,
                best_sweep_file: best_sweep.as_ref().map(|plan| sweep_file(&cluster, plan)),
                best_sweep,
                cluster,
                days,
            }
        })
        .await)
    }

    /// The clusters whose jobs have made calls within the last `days`.
    pub(crate) async fn clusters_with_usage(&self, days: u32) -> Result<Vec<String>, Error> {
        usage::clusters(&mut *self.store.acquire().await?, first_day(days.into())).await
    }

    /// The sweeps that `query` allows, with the one that would gain most first. It is an error if there is none.
    pub(crate) async fn sweep_plans(
        &self,
        cluster: &str,
        days: u32,
        query: PlanQuery,
    ) -> Result<Vec<SweepPlan>, Error> {
        let recent = self.recent_calls(cluster, days).await?;
        let shapes = BTreeSet::from_iter(recent.times.iter().map(|time| time.kind.shape().to_string()));
        let plans = off_the_runtime(move || recent.plans(query)).await;
        if !plans.is_empty() {
            return Ok(plans);
        }
        let period = format!("in the last {}", counted(days, "day"));
        if shapes.is_empty() {
            return Err(Error::NotFound(format!(
                "no watched job of cluster {cluster} has made a call {period}; label a job, or run one under \
                 `ringtune watch`"
            )));
        }
        let backend = query.backend.map_or(String::new(), |backend| format!(" for backend {backend}"));
        let place = match query.layout {
            Some((nodes, ranks)) => format!("{} of {ranks} ranks", counted(nodes, "node")),
            None => format!("at most {} (fromJobs.maxNodes)", counted(query.max_nodes, "node")),
        };
        Err(Error::NotFound(format!(
            "{period}, the jobs of cluster {cluster} made no call that can be tuned{backend} on {place}; they ran {}",
            joined(shapes.iter().take(8), ", ")
        )))
    }

    /// The spec that one with `fromJobs` stands for now.
    pub(super) async fn planned(&self, spec: SweepSpec) -> Result<SweepSpec, Error> {
        let FromJobs { days, max_nodes, keep_shape } = spec.from_jobs.unwrap_or_default();
        let layout = keep_shape.then_some((spec.nodes, spec.ranks_per_node));
        let query = PlanQuery { backend: Some(spec.backend), max_nodes, layout };
        let plans = self.sweep_plans(&spec.cluster, days, query).await?;
        let spec = spec.with_plan(&plans[0]);
        spec.check().map_err(|invalid| invalid.within("spec"))?;
        Ok(spec)
    }

    /// Adds `times` to the cluster's day.
    pub(crate) async fn add_usage(&self, cluster: &str, times: &CallTimes) -> Result<(), Error> {
        let (mut transaction, day) = (self.store.begin().await?, first_day(1));
        let mut stored = usage::lock(&mut transaction, cluster, day).await?;
        stored.add_all(times);
        stored.trim(MAX_SUMS);
        usage::write(&mut transaction, cluster, day, &stored).await?;
        Ok(transaction.commit().await?)
    }

    async fn recent_calls(&self, cluster: &str, days: u32) -> Result<RecentCalls, Error> {
        check_name("cluster", cluster)?;
        check_range("days", days, 1..=MAX_USAGE_DAYS)?;
        let connection = &mut *self.store.acquire().await?;
        let (mut times, mut latest) = (CallTimes::default(), CallTimes::default());
        for (day, own) in usage::since(connection, cluster, first_day(days.into())).await? {
            times.add_all(&own);
            if day >= first_day(SLOW_RULE_DAYS) {
                latest.add_all(&own);
            }
        }
        times.trim(MAX_SUMS);
        let revisions = self.measured_revisions(connection, cluster, &times).await?;
        Ok(RecentCalls { slow_rules: slow_rules(&latest, &revisions), times, revisions })
    }

    /// The cluster's current revision, and those that the jobs behind `times` ran with.
    pub(super) async fn measured_revisions(
        &self,
        connection: &mut AnyConnection,
        name: &str,
        times: &CallTimes,
    ) -> Result<MeasuredRevisions, Error> {
        let cluster = revisions::cluster(connection, name).await?;
        let mut numbers = BTreeSet::from_iter(times.iter().filter_map(|time| time.kind.revision));
        numbers.retain(|number| *number != cluster.current_revision && *number <= cluster.latest_revision);
        let mut others = Vec::new();
        for number in numbers.into_iter().rev().take(MAX_REVISIONS) {
            match self.measured_revision(connection, name, number).await {
                // It has been deleted since those jobs ran.
                Err(Error::NotFound(_)) => {}
                found => others.push(found?),
            }
        }
        Ok(MeasuredRevisions {
            current: self.measured_revision(connection, name, cluster.current_revision).await?,
            others,
        })
    }

    async fn measured_revision(
        &self,
        connection: &mut AnyConnection,
        cluster: &str,
        number: u64,
    ) -> Result<Arc<MeasuredRevision>, Error> {
        let Some(summary) = revisions::summary(connection, cluster, number).await? else {
            return Ok(Arc::default());
        };
        // A restored database gives old numbers to new revisions, and a revision can outlast some of its sweeps.
        let ids = revisions::evidence(connection, cluster, number).await?;
        let key = (format!("{} {}", summary.sweep, ids.join(" ")), number);
        if let Some(known) = self.measured.get(&key) {
            return Ok(known);
        }
        let mut evidence = Vec::new();
        for id in ids {
            evidence.push(sweeps::read(connection, &id).await?);
        }
        let profiles = revisions::read(connection, cluster, number).await?.profiles;
        let measured = Arc::new(MeasuredRevision::new(number, profiles, &evidence));
        self.measured.insert(key, measured.clone());
        Ok(measured)
    }
}

/// The first of the last `days`.
fn first_day(days: i64) -> i64 {
    now() / DAY + 1 - days
}
