//! What pages and scrapes read. None of it touches trials or samples, so it takes no longer as those grow.

use std::collections::BTreeSet;

use ringtune_api::{Phase, Stage, SweepSpec, SweepStatus};
use ringtune_core::{Cluster, Profile, Shape};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::{Columns, RevisionSummary, Store, Tallies, Tally, revisions, sweeps};
use crate::analysis::{Gain, Origin, Standing, Trend, fingerprint_id};
use crate::{Comparison, Error};

/// How all clusters stand.
#[derive(Default)]
pub(crate) struct Overview {
    /// Those that have published, each with its current revision.
    pub(crate) clusters: Vec<(Cluster, Published)>,
    pub(crate) standings: Vec<Standing>,
    pub(crate) tallies: Tallies,
    /// The number of sweeps by cluster and phase.
    pub(crate) phases: Vec<(String, Phase, u64)>,
    /// The progress of each sweep that is running. The one that reported last comes last.
    pub(crate) running: Vec<(SweepSpec, f64)>,
    /// The revisions that await approval.
    pub(crate) unapproved: Vec<(String, u64)>,
}

/// A revision, and where its profiles come from.
#[derive(Default)]
pub(crate) struct Published {
    /// Revision 0 has none.
    pub(crate) summary: Option<RevisionSummary>,
    pub(crate) profiles: Vec<Profile>,
    origins: Vec<Origin>,
}

/// A sweep, with what only pages show of it.
pub(crate) struct SweepEntry {
    pub(crate) status: SweepStatus,
    pub(crate) created_at: i64,
    /// Whether its trials and samples have been deleted.
    pub(crate) is_expired: bool,
    /// With the latest sweep like it that had succeeded when this one did.
    pub(crate) comparison: Option<Comparison>,
}

impl SweepEntry {
    fn read(row: &AnyRow) -> Result<Self, Error> {
        let (created_at, comparison) = (row.try_get("created_at")?, row.json("comparison")?);
        Ok(Self {
            status: sweeps::status(row)?,
            created_at,
            is_expired: sweeps::is_expired(row)?,
            comparison,
        })
    }

    pub(crate) fn trend(&self) -> Option<Trend> {
        Trend::over(self.comparison.as_ref()?.sizes.iter().map(|size| size.change))
    }
}

impl Published {
    pub(crate) fn number(&self) -> u64 {
        self.summary.as_ref().map_or(0, |summary| summary.revision)
    }

    /// One for each collective.
    pub(crate) fn origins_of(&self, profile: &Profile) -> Vec<&Origin> {
        let id = fingerprint_id(profile);
        self.origins.iter().filter(|one| one.shape == profile.shape() && one.fingerprint == id).collect()
    }

    pub(crate) fn latest_origin_of(&self, profile: &Profile) -> Option<&Origin> {
        self.origins_of(profile).into_iter().max_by_key(|origin| origin.revision)
    }

    pub(crate) fn gain_of(&self, profile: &Profile) -> Option<Gain> {
        Gain::together(self.origins_of(profile).into_iter().map(|origin| origin.gain))
    }

    /// Whether it is what a job of its shape gets that names no hardware.
    pub(crate) fn is_newest(&self, profile: &Profile) -> bool {
        self.profiles.iter().find(|other| other.shape() == profile.shape()) == Some(profile)
    }
}

impl Overview {
    /// All that have sweeps, as every one that has published does.
    pub(crate) fn cluster_names(&self) -> BTreeSet<&str> {
        self.phases.iter().map(|(cluster, ..)| &**cluster).collect()
    }

    /// Whether a job with another GPU or NCCL has been refused `profile` since it was measured.
    pub(crate) fn is_stale(&self, cluster: &str, published: &Published, profile: &Profile) -> bool {
        let refused_in = self.tallies.get(cluster, &Tally::StaleIn(profile.shape()));
        let measured_in = published.latest_origin_of(profile).map_or(0, |origin| origin.revision);
        refused_in.is_some_and(|revision| revision >= measured_in as f64)
    }

    pub(crate) fn trend(&self, cluster: &str, shape: Shape) -> Option<Trend> {
        let own = self.standings.iter().filter(|one| one.cluster == cluster && one.shape == shape);
        Trend::together(own.filter_map(|standing| standing.trend))
    }
}

impl Store {
    pub(crate) async fn overview(&self) -> Result<Overview, Error> {
        let mut overview = Overview::default();
        for cluster in self.clusters().await? {
            let current = self.published(&cluster.name, cluster.current_revision).await?;
            overview.clusters.push((cluster, current));
        }
        let connection = &mut *self.pool.acquire().await?;
        overview.tallies = Tallies::read(connection).await?;
        let mut select = async |sql: &'static str| sqlx::query(sql).fetch_all(&mut *connection).await;
        for row in select("SELECT standing FROM standings ORDER BY cluster, shape, collective").await? {
            overview.standings.push(row.json("standing")?);
        }
        for row in
            select("SELECT phase, cluster, COUNT(*) AS sweeps FROM sweeps GROUP BY phase, cluster").await?
        {
            overview.phases.push((row.try_get("cluster")?, sweeps::phase(&row)?, row.number("sweeps")?));
        }
        for row in
            select("SELECT spec, stage FROM sweeps WHERE phase = 'Running' ORDER BY updated_at").await?
        {
            let stage: Option<Stage> = row.json("stage")?;
            overview.running.push((row.json("spec")?, stage.map_or(0.0, |stage| stage.progress)));
        }
        for row in
            select("SELECT cluster, revision FROM revisions WHERE awaits_approval = 1 ORDER BY 1, 2").await?
        {
            overview.unapproved.push((row.try_get("cluster")?, row.number("revision")?));
        }
        Ok(overview)
    }

    pub(crate) async fn published(&self, cluster: &str, number: u64) -> Result<Published, Error> {
        let profiles = self.revision(cluster, Some(number)).await?.profiles;
        let connection = &mut *self.pool.acquire().await?;
        let summary = revisions::summaries(connection, cluster, number, 1).await?.pop();
        Ok(Published { summary, profiles, origins: revisions::origins(connection, cluster, number).await? })
    }

    pub(crate) async fn sweep_entry(&self, id: &str) -> Result<SweepEntry, Error> {
        SweepEntry::read(&sweeps::row(&mut *self.pool.acquire().await?, id).await?)
    }

    /// As [`Store::sweeps`].
    pub(crate) async fn sweep_entries(
        &self,
        cluster: Option<&str>,
        before: Option<&str>,
        limit: u32,
    ) -> Result<Vec<SweepEntry>, Error> {
        self.sweep_rows(cluster, before, limit).await?.iter().map(SweepEntry::read).collect()
    }
}
