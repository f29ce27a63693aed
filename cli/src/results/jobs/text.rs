//! Jobs, and their time in calls, for a terminal.

use std::collections::BTreeSet;

use ringtune_api::JobSummary;
use ringtune_core::Size;
use ringtune_core::text::{counted, joined};
use ringtune_diagnosis::live::{CallView, RankView, WaitView};
use ringtune_tuner::{CallUsage, ClusterUsage, JobDetail, PinnedJob, PinnedJobs, TimeInCalls};

use crate::table::{self, moment, number, time, words};

const MAX_SIZES: usize = 12;
const MAX_RANKS: usize = 16;

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

/// The first host that the root cause names, and how many more it does.
fn hosts(job: &JobSummary) -> String {
    let culprits = job.findings.iter().take(1).flat_map(|finding| &finding.culprits);
    let hosts = BTreeSet::from_iter(culprits.filter_map(|culprit| culprit.host.as_ref()));
    match (hosts.first(), hosts.len()) {
        (Some(first), count @ 2..) => format!("{first} +{}", count - 1),
        (first, _) => first.map_or(String::new(), |host| (*host).clone()),
    }
}

pub(super) fn pinned(PinnedJobs { count, jobs }: &PinnedJobs) -> String {
    let columns = [
        words("Job", |one: &PinnedJob| one.job.clone()),
        words("Run", |one: &PinnedJob| one.run.clone().unwrap_or("-".into())),
        number("Revision", |one: &PinnedJob| one.revision.to_string()),
        words("Fetched (UTC)", |one: &PinnedJob| one.fetched_at.map_or("-".into(), moment)),
        words("State", |one: &PinnedJob| one.state.map_or("Not watched".into(), |state| state.to_string())),
    ];
    let more = count - jobs.len() as u64;
    table::render(jobs, columns)
        + &if more > 0 { format!("\n{more} more fetched earlier.") } else { String::new() }
}

pub(super) fn list(jobs: &[JobSummary], pinned: &PinnedJobs) -> String {
    let revision = |job: &JobSummary| {
        let own = pinned.jobs.iter().find(|one| one.job == job.id && one.state.is_some());
        own.map_or("-".into(), |one| one.revision.to_string())
    };
    let columns = [
        words("Job", |job: &JobSummary| job.id.clone()),
        words("State", |job: &JobSummary| job.state.to_string()),
        number("Nodes", |job: &JobSummary| job.nodes.to_string()),
        number("Ranks", |job: &JobSummary| job.ranks.to_string()),
        number("Revision", revision),
        words("Started (UTC)", |job: &JobSummary| moment(job.started_at)),
        words("Host", hosts),
        words("Finding", |job: &JobSummary| job.headline().unwrap_or_default().into()),
    ];
    table::render(jobs, columns)
}

pub(super) fn cluster_usage(found: &ClusterUsage) -> String {
    let mut parts = Vec::new();
    if found.usage.rank_seconds > 0.0 {
        parts.push(format!(
            "Time in calls over the last {}:\n{}",
            counted(found.days, "day"),
            time_in_calls(&found.usage)
        ));
    }
    parts.extend(found.slow_rules.iter().map(|slow| format!("Slow rule: {slow}.")));
    parts.push(match &found.best_sweep_file {
        Some(file) => format!("This Sweep would gain most. --sweep prints it alone.\n\n{}", file.trim_end()),
        None => format!("There is no Sweep to suggest: {}.", why_no_sweep(found)),
    });
    parts.join("\n\n")
}

pub(super) fn why_no_sweep(ClusterUsage { cluster, days, usage, .. }: &ClusterUsage) -> String {
    match usage.rank_seconds > 0.0 {
        true => {
            format!("revision {} covers all of the jobs' calls that can be tuned", usage.current_revision)
        }
        false => {
            format!("no job of cluster {cluster} has reported a call in the last {}", counted(days, "day"))
        }
    }
}

fn time_in_calls(usage: &TimeInCalls) -> String {
    let each = |size: &CallUsage, seconds: f64| time(seconds * 1e6 / size.calls.max(1) as f64);
    let columns = [
        words("Backend", |size: &CallUsage| size.shape.backend.to_string()),
        number("Nodes", |size: &CallUsage| size.shape.nodes.to_string()),
        number("Ranks", |size: &CallUsage| size.shape.ranks.to_string()),
        words("Collective", |size: &CallUsage| size.collective.to_string()),
        words("Type", |size: &CallUsage| size.datatype.map_or("-".into(), |datatype| datatype.to_string())),
        number("Size", |size: &CallUsage| size.bytes.to_string()),
        number("Share", |size: &CallUsage| percent(size.share)),
        number("Mean (us)", |size: &CallUsage| each(size, size.rank_seconds)),
        number("No wait (us)", |size: &CallUsage| each(size, size.transfer_rank_seconds)),
        words("Tuning", |size: &CallUsage| size.coverage().into()),
    ];
    let (shown, rest) = usage.sizes.split_at(usage.sizes.len().min(MAX_SIZES));
    let mut lines = vec![table::render(shown, columns)];
    lines.extend((!rest.is_empty()).then(|| format!("--json has {} more.", counted(rest.len(), "size"))));
    lines.push(format!(
        "\nRevision {} covers {} of these {:.0} rank-seconds, and has a rule for {}.\n\
         Saved by rules, as an estimate from their measured speedups: {}.",
        usage.current_revision,
        percent(usage.covered_share),
        usage.rank_seconds,
        percent(usage.tuned_share),
        usage.describe_saving()
    ));
    lines.join("\n")
}

/// With `offers_dumps`, it says how to get the job's dumps.
pub(super) fn job(job: &JobDetail, offers_dumps: bool) -> String {
    let JobDetail { summary, activity, usage, dumps } = job;
    let mut parts = vec![format!(
        "Job {} of cluster {}: {}\n{} on {}. Started {}, last report {} UTC.",
        summary.id,
        summary.cluster,
        summary.state,
        counted(summary.ranks, "rank"),
        counted(summary.nodes, "node"),
        moment(summary.started_at),
        moment(summary.updated_at)
    )];
    parts.extend(summary.findings.iter().map(ToString::to_string));
    if !activity.waits.is_empty() {
        let columns = [
            words("Ranks", |wait: &WaitView| wait.waiting.clone()),
            words("In call", |wait: &WaitView| wait.call.clone()),
            words("Of group", |wait: &WaitView| wait.group.clone()),
            words("Wait for", |wait: &WaitView| wait.awaited.clone()),
        ];
        parts.push(table::render(&activity.waits, columns));
    }
    let stopped = job.stopped_ranks();
    if !stopped.is_empty() {
        let last_call = |rank: &&RankView| {
            let call = rank.calls.iter().find(|call| call.seconds.is_none()).or(rank.calls.last());
            let state = |call: &CallView| if call.seconds.is_some() { "finished" } else { "unfinished" };
            call.map_or(String::new(), |call| {
                format!("{} of {}, {}", call.call, Size(call.bytes), state(call))
            })
        };
        let columns = [
            number("Rank", |rank: &&RankView| rank.rank.to_string()),
            words("Host", |rank: &&RankView| rank.host.clone()),
            words("State", |rank: &&RankView| format!("{:?}", rank.activity)),
            words("Last call", last_call),
        ];
        parts.push(table::render(&stopped[..stopped.len().min(MAX_RANKS)], columns));
    }
    let cleared = job.cleared_findings().map(|past| {
        format!(
            "From {} to {}: {}: {}",
            moment(past.first_at),
            moment(past.last_at),
            past.finding.code,
            past.finding.summary
        )
    });
    parts.extend(Some(joined(cleared, "\n")).filter(|lines| !lines.is_empty()));
    parts.extend((usage.rank_seconds > 0.0).then(|| time_in_calls(usage)));
    if offers_dumps && !dumps.is_empty() {
        parts.push(format!("--dumps DIR writes its {}.", counted(dumps.len(), "flight-recorder dump")));
    }
    parts.join("\n\n")
}
