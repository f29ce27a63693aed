//! The top of the first page: jobs in trouble, bad nodes, what tuning saved, and what to sweep next.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use maud::{Markup, Render, html};
use ringtune_api::{JobState, JobSummary, NodeHealth, SlowHost, SweepPlan};
use ringtune_core::text::counted;
use ringtune_core::{Profile, Shape};

use super::checks::verdicts;
use super::jobs::{labels, time_in_calls};
use super::parts::{self, Tone, badge};
use super::{Site, format};
use crate::health::ClusterHealth;
use crate::{ClusterUsage, TimeInCalls};

const MAX_LISTED: usize = 4;

/// What the four panels show. Clusters are added one by one, and only a line or two is kept of each.
#[derive(Default)]
pub(crate) struct Glance {
    /// Those that have reported within the last hour.
    jobs: Vec<JobSummary>,
    health: BTreeMap<String, ClusterHealth>,
    /// By cluster.
    suspects: Vec<(String, SlowHost)>,
    days: u32,
    /// The savings of all clusters together.
    total: TimeInCalls,
    /// Each line comes with its weight, in rank-seconds.
    savings: Vec<(f64, Markup)>,
    sweeps: Vec<(f64, Markup)>,
}

impl Glance {
    pub(crate) fn new(jobs: Vec<JobSummary>, health: BTreeMap<String, ClusterHealth>) -> Self {
        Self { jobs, health, ..Self::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.jobs.is_empty() && self.health.is_empty() && self.savings.is_empty()
    }

    /// `suspects` are the hosts that its jobs have named as slow, and no check has measured since.
    pub(crate) fn add_usage(&mut self, site: &Site, found: &ClusterUsage, suspects: Vec<SlowHost>) {
        let ClusterUsage { cluster, days, usage, best_sweep, .. } = found;
        let path = format!("clusters/{cluster}/jobs");
        self.days = *days;
        self.total.estimated_saved_gpu_hours += usage.estimated_saved_gpu_hours;
        self.total.estimated_saved_rank_seconds += usage.estimated_saved_rank_seconds;
        let share = format!("{} of its time in calls has a rule", time_in_calls::percent(usage.tuned_share));
        let saving = line(html! { (site.link(&path, cluster)) ": " (usage.describe_saving()) }, share);
        self.savings.push((usage.estimated_saved_rank_seconds, saving));
        if let Some(SweepPlan { backend, nodes, ranks_per_node, uncovered_rank_seconds, .. }) = *best_sweep {
            let shape = format::shape(Shape { backend, nodes, ranks: nodes * ranks_per_node });
            let seconds = uncovered_rank_seconds as f64;
            let why =
                format!("{cluster} · ranks spent {} in calls that it would tune", format::duration(seconds));
            self.sweeps.push((seconds, line(site.link(&format!("{path}#sweep"), shape), why)));
        }
        let is_known = |host: &SlowHost| {
            self.health.get(cluster).is_some_and(|own| own.bad.iter().any(|bad| bad.result.name == host.host))
        };
        let new = Vec::from_iter(suspects.into_iter().filter(|host| !is_known(host)));
        self.suspects.extend(new.into_iter().map(|host| (cluster.clone(), host)));
    }

    /// Jobs are refused `profile`, and run untuned, so it comes first.
    pub(super) fn add_stale(&mut self, site: &Site, cluster: &str, profile: &Profile) {
        let path = format!("clusters/{cluster}/profile?{}", parts::profile_query(profile));
        let why = format!("{cluster} · jobs have another GPU model or NCCL than its profile");
        self.sweeps.push((f64::INFINITY, line(site.link(&path, format::shape(profile.shape())), why)));
    }

    pub(super) fn panels(self, site: &Site) -> Markup {
        let (jobs, nodes, has_calls) = (self.jobs(site), self.nodes(site), !self.savings.is_empty());
        let heaviest_first = |mut lines: Vec<(f64, Markup)>| {
            lines.sort_by(|one, other| other.0.total_cmp(&one.0));
            Vec::from_iter(lines.into_iter().map(|(_, line)| line))
        };
        let watch = site.link("jobs", "Watch a job");
        let tone = if self.total.estimated_saved_rank_seconds > 0.0 { Tone::Good } else { Tone::Plain };
        let saved = Panel {
            id: "saved",
            title: "Saved by tuning",
            value: has_calls.then(|| (tone, self.total.describe_saving())),
            note: match has_calls {
                true => html! { "An estimate for the last " (counted(self.days, "day")) "." },
                false => html! { (watch) " to learn what its rules save." },
            },
            lines: heaviest_first(self.savings),
        };
        let next = Panel {
            id: "next",
            title: "Sweep next",
            value: match self.sweeps.len() {
                0 => has_calls.then(|| (Tone::Good, "nothing".into())),
                count => Some((Tone::Info, counted(count, "sweep"))),
            },
            note: match (self.sweeps.is_empty(), has_calls) {
                (false, _) => html! { "The most useful first." },
                (true, true) => html! { "All that jobs run, and that can be tuned, is measured." },
                (true, false) => html! { (watch) " to learn which calls matter." },
            },
            lines: heaviest_first(self.sweeps),
        };
        html! { div.glance { (jobs) (nodes) (saved) (next) } }
    }

    fn jobs(&self, site: &Site) -> Panel {
        let worst_first = [JobState::Stalled, JobState::Degraded, JobState::Failed, JobState::Lost];
        let troubled =
            worst_first.iter().flat_map(|state| self.jobs.iter().filter(move |job| job.state == *state));
        let describe = |job: &JobSummary| {
            let cause = job.headline().map_or(labels::size(job), String::from);
            let name = html! { (site.link(&labels::path(job), &job.id)) " " (labels::state(job.state)) };
            line(name, format!("{} · {cause}", job.cluster))
        };
        let lines = Vec::from_iter(troubled.map(describe));
        Panel {
            id: "troubled",
            title: "Jobs in trouble",
            value: (!self.jobs.is_empty()).then(|| count(lines.len())),
            note: match self.jobs.len() {
                0 => html! { "No watched " (site.link("jobs", "job")) " has reported within the last hour." },
                all => html! { "Of " (site.link("jobs", counted(all, "job"))) " in the last hour." },
            },
            lines,
        }
    }

    fn nodes(&self, site: &Site) -> Panel {
        let mut bad = Vec::from_iter(
            self.health.iter().flat_map(|(cluster, own)| own.bad.iter().map(move |node| (cluster, node))),
        );
        bad.sort_by_key(|(_, node)| Reverse((node.result.verdict, node.checked_at)));
        let checked = bad.into_iter().map(|(cluster, NodeHealth { result, .. })| {
            let name = html! { (verdicts::node_link(site, cluster, &result.name)) " " (verdicts::badge(result.verdict)) };
            line(name, format!("{cluster} · {}", result.reason.as_deref().unwrap_or(result.verdict.name())))
        });
        let suspected = self.suspects.iter().map(|(cluster, SlowHost { host, job, .. })| {
            let path = labels::path_of(cluster, job);
            let why = html! { (cluster) " · slow in job " (site.link(&path, job)) ", and not checked since" };
            line(html! { (host) " " (badge(Tone::Warn, "Suspect")) }, why)
        });
        let lines = Vec::from_iter(checked.chain(suspected));
        let measured: usize = self.health.values().map(|own| own.nodes).sum();
        Panel {
            id: "bad-nodes",
            title: "Bad nodes",
            value: (measured + lines.len() > 0).then(|| count(lines.len())),
            note: match measured {
                0 => html! { "No " (site.link("checks", "check")) " has measured a node yet." },
                _ => html! { "Checks have measured " (site.link("checks", counted(measured, "node"))) "." },
            },
            lines,
        }
    }
}

fn count(troubles: usize) -> (Tone, String) {
    (if troubles == 0 { Tone::Good } else { Tone::Bad }, troubles.to_string())
}

fn line(name: impl Render, detail: impl Render) -> Markup {
    html! { li { (name) small { (detail) } } }
}

/// The answer to one question. Without a value, nothing was measured that could answer it.
struct Panel {
    id: &'static str,
    title: &'static str,
    value: Option<(Tone, String)>,
    note: Markup,
    lines: Vec<Markup>,
}

impl Render for Panel {
    fn render(&self) -> Markup {
        let (tone, value) = self.value.clone().unwrap_or((Tone::Plain, "unknown".into()));
        html! {
            section.card id=(self.id) {
                h2 { (self.title) }
                p class={ "value " (tone) } { (value) }
                p.caption { (self.note) }
                @if !self.lines.is_empty() { ul { @for line in self.lines.iter().take(MAX_LISTED) { (line) } } }
                @if self.lines.len() > MAX_LISTED { p.caption { "And " (self.lines.len() - MAX_LISTED) " more." } }
            }
        }
    }
}
