//! What the routes and commands that look after a cluster answer with.

use std::collections::BTreeMap;
use std::fmt;

use ringtune_api::JobState;
use ringtune_core::Profile;
use ringtune_core::text::{counted, joined};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::analysis::{ProfileChange, ProfileFigures};

/// A job that runs with one revision, whichever is current.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PinnedJob {
    /// Its id.
    pub job: String,
    /// Its run, if it names one.
    pub run: Option<String>,
    /// Its revision.
    pub revision: u64,
    /// How it stands, if it is watched. The tuner cannot see whether any other still runs.
    pub state: Option<JobState>,
    /// When its pin was made or last renewed, in Unix seconds. A pin is renewed at most once an hour.
    pub fetched_at: Option<i64>,
}

impl PinnedJob {
    /// Whether it is known to run.
    pub fn is_live(&self) -> bool {
        self.state.is_some_and(JobState::is_live)
    }
}

/// The jobs that hold a revision and are not known to have ended. A rollback or an undo reaches each at its next run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PinnedJobs {
    /// How many there are.
    pub count: u64,
    /// The first thousand: those that are known to run, and then those that fetched last.
    pub jobs: Vec<PinnedJob>,
}

impl PinnedJobs {
    const MAX_NAMED: usize = 5;

    /// As in `2 jobs (a, b)`.
    pub fn describe(&self) -> String {
        let names = joined(self.jobs.iter().take(Self::MAX_NAMED).map(|one| &one.job), ", ");
        let more = if self.count > Self::MAX_NAMED as u64 { ", ..." } else { "" };
        format!("{} ({names}{more})", counted(self.count, "job"))
    }
}

/// Where a revision came from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RevisionSummary {
    /// Its number.
    pub revision: u64,
    /// The revision that it was made from, or once that is deleted, its nearest ancestor.
    pub parent: u64,
    /// The id of the sweep that published it. An import of several sweeps names one of them. It may have been deleted.
    pub sweep: String,
    /// Whether it is kept from jobs until someone approves it.
    pub awaits_approval: bool,
    /// Whether it takes that sweep's settings back.
    #[serde(default)]
    pub is_undo: bool,
    /// When, in Unix seconds.
    pub created_at: i64,
}

/// What a revision holds, what it changed, and who runs with it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RevisionDetail {
    /// Where it came from.
    #[serde(flatten)]
    pub summary: RevisionSummary,
    /// Its digest.
    pub digest: String,
    /// Whether new jobs get it.
    pub is_current: bool,
    /// Its profiles.
    pub profiles: Vec<Profile>,
    /// The figures of each of those.
    pub figures: Vec<ProfileFigures>,
    /// How it differs from its parent.
    pub changes: Vec<ProfileChange>,
    /// The jobs that are pinned to it.
    pub pinned: PinnedJobs,
}

/// What a rollback, an undo or a deletion changes for new jobs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RevisionSwitch {
    /// The cluster.
    pub cluster: String,
    /// The revision that new jobs got before.
    pub from: u64,
    /// The one that they get afterwards.
    pub to: u64,
    /// How the two differ.
    pub changes: Vec<ProfileChange>,
    /// The jobs that keep the earlier one.
    pub pinned: PinnedJobs,
}

/// How much a cluster or a sweep holds.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct StoredCounts {
    /// Sweeps, with those that were imported.
    pub sweeps: u64,
    /// Revisions.
    pub revisions: u64,
    /// Trials.
    pub trials: u64,
    /// Samples.
    pub samples: u64,
    /// Runs of nccl-tests.
    pub imported_runs: u64,
    /// Pins.
    pub pins: u64,
    /// Watched jobs.
    pub jobs: u64,
    /// Their flight-recorder dumps.
    pub dumps: u64,
    /// Checks of the fabric.
    pub checks: u64,
    /// Verdicts on nodes.
    pub node_verdicts: u64,
}

impl StoredCounts {
    /// From the number of rows in each table.
    pub(crate) fn of_tables(rows: &BTreeMap<&str, u64>) -> Self {
        let count = |table| rows.get(table).copied().unwrap_or(0);
        Self {
            sweeps: count("sweeps"),
            revisions: count("revisions"),
            trials: count("trials"),
            samples: count("samples"),
            imported_runs: count("recordings"),
            pins: count("pins"),
            jobs: count("jobs"),
            dumps: count("job_dumps"),
            checks: count("checks"),
            node_verdicts: count("node_verdicts"),
        }
    }
}

/// As in `1 sweep, 2 revisions`.
impl fmt::Display for StoredCounts {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = [
            (self.sweeps, "sweep"),
            (self.revisions, "revision"),
            (self.trials, "trial"),
            (self.samples, "sample"),
            (self.imported_runs, "imported run"),
            (self.pins, "pin"),
            (self.jobs, "watched job"),
            (self.dumps, "dump"),
            (self.checks, "check"),
            (self.node_verdicts, "node verdict"),
        ];
        let text = joined(
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun)),
            ", ",
        );
        formatter.write_str(if text.is_empty() { "its counters" } else { &text })
    }
}

/// How to delete.
#[derive(Debug, Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DeleteOptions {
    /// Only say what would go.
    pub dry_run: bool,
    /// Take the pinned jobs that are not known to run as ended.
    pub force: bool,
}

/// What a deletion takes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Deletion {
    /// The cluster.
    pub cluster: String,
    /// The sweep's id, unless the whole cluster goes.
    pub sweep: Option<String>,
    /// False after a dry run.
    pub is_done: bool,
    /// How much goes.
    pub counts: StoredCounts,
    /// The numbers of the revisions that go. They are never used again.
    pub revisions: Vec<u64>,
    /// The jobs that may still run, and lose their pins. There are some only with `force`.
    pub unpinned: PinnedJobs,
    /// What changes for new jobs, if anything does.
    pub switch: Option<RevisionSwitch>,
}

/// A cluster that was exported or imported.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TransferredCluster {
    /// Its name.
    pub cluster: String,
    /// How much it holds.
    pub counts: StoredCounts,
}
