//! How every page names a job and its state.

use maud::Markup;
use ringtune_api::{JobState, JobSummary, path_segment};
use ringtune_core::text::counted;

use crate::pages::parts::{Tone, badge};

pub(in crate::pages) fn path(job: &JobSummary) -> String {
    path_of(&job.cluster, &job.id)
}

pub(in crate::pages) fn path_of(cluster: &str, id: &str) -> String {
    format!("clusters/{cluster}/jobs/{}", path_segment(id))
}

pub(in crate::pages) fn state(state: JobState) -> Markup {
    let tone = match state {
        JobState::Running => Tone::Good,
        JobState::Waiting => Tone::Info,
        JobState::Degraded | JobState::Lost => Tone::Warn,
        JobState::Stalled | JobState::Failed => Tone::Bad,
        JobState::Ended => Tone::Plain,
    };
    badge(tone, state.name())
}

pub(in crate::pages) fn size(job: &JobSummary) -> String {
    format!("{} on {}", counted(job.ranks, "rank"), counted(job.nodes, "node"))
}
