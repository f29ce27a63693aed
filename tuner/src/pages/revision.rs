//! One revision: what it changed, and what a rollback from it or to it would do.

use maud::{Markup, html};
use ringtune_core::text::counted;
use ringtune_core::{Cluster, Profile};

use super::columns::{self, column};
use super::jobs::labels;
use super::parts::{self, Tone, badge, notice, revision_link, sweep_link, writing_command};
use super::{Site, changes, format};
use crate::store::Published;
use crate::{PinnedJob, PinnedJobs, ProfileChange, RevisionSwitch};

const MAX_LISTED_JOBS: usize = 20;

/// A revision, and what it is held against.
pub(crate) struct RevisionView<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) published: &'a Published,
    /// The profiles of the revision that it was made from.
    pub(crate) parent: &'a [Profile],
    /// What a rollback to its [`rollback_target`] would do, or why that would be refused.
    pub(crate) rollback: Option<Result<RevisionSwitch, String>>,
}

/// From the current revision a rollback leads to its parent, and from the page of any other, to that one.
pub(crate) fn rollback_target(cluster: &Cluster, shown: &Published) -> Option<u64> {
    match shown.number() {
        _ if awaits_approval(shown) => None,
        number if number != cluster.current_revision => Some(number),
        number => (number > 0).then(|| shown.parent()),
    }
}

fn awaits_approval(published: &Published) -> bool {
    published.summary.as_ref().is_some_and(|summary| summary.awaits_approval)
}

/// For a revision that new jobs do not get, how to give it to them.
pub(super) fn state_notice(site: &Site, cluster: &Cluster, shown: &Published) -> Markup {
    let (name, number) = (&cluster.name, shown.number());
    if number == cluster.current_revision || number == 0 {
        return html! {};
    }
    let current = revision_link(site, name, cluster.current_revision);
    if awaits_approval(shown) {
        let advice = html! {
            p { "New jobs get " (current) ". To give them what this one changed:" }
            (writing_command(site, &format!("approve {number} --cluster {name}")))
        };
        return notice(Tone::Info, format!("Revision {number} awaits approval"), advice);
    }
    let rollback = site.link(&format!("clusters/{name}?revision={number}#rollback"), "A rollback");
    let advice = html! { "New jobs get " (current) ". " (rollback) " gives them this one." };
    notice(Tone::Info, format!("Revision {number} is not the current one"), advice)
}

impl RevisionView<'_> {
    pub(super) fn changes(&self, site: &Site) -> Markup {
        let Some(summary) = &self.published.summary else { return html! {} };
        let parent = revision_link(site, &self.cluster.name, summary.parent);
        let found = ProfileChange::all(self.parent, &self.published.profiles);
        let is_behind_current = summary.revision < self.cluster.current_revision && !summary.awaits_approval;
        html! {
            section.card #changes {
                header {
                    h2 { @if summary.parent == 0 { "Changes from " } @else { "Changes since " } (parent) }
                    span.muted {
                        @if summary.is_undo { "It undid sweep " } @else { "By sweep " }
                        (sweep_link(site, &summary.sweep)) ", " (format::timestamp(summary.created_at))
                    }
                }
                (changes::of_profiles(&found))
                @if is_behind_current && !summary.is_undo && !found.is_empty() {
                    details #undo {
                        summary { "Undo this sweep, and keep the later ones" }
                        (writing_command(site, &format!("undo {}", summary.sweep)))
                    }
                }
            }
        }
    }

    pub(super) fn rollback(&self, site: &Site) -> Markup {
        let (name, target) = (&self.cluster.name, rollback_target(self.cluster, self.published));
        let Some((target, plan)) = target.zip(self.rollback.as_ref()) else { return html! {} };
        html! {
            section.card #rollback {
                header { h2 { "Roll back to " (parts::revision_name(target)) } }
                @match plan {
                    Err(cause) => (notice(Tone::Bad, "That is refused", html! { (cause) "." })),
                    Ok(switch) => {
                        (writing_command(site, &format!("rollback {target} --cluster {name}")))
                        (pinned_jobs(site, switch))
                        @if switch.from == self.published.number() { p { "For new jobs, it reverses the changes above." } } @else {
                            details #rollback-changes open {
                                summary { "What it changes for new jobs" }
                                (changes::of_profiles(&switch.changes))
                            }
                        }
                    }
                }
            }
        }
    }
}

fn pinned_jobs(site: &Site, RevisionSwitch { cluster, from, pinned, .. }: &RevisionSwitch) -> Markup {
    let PinnedJobs { count, jobs } = pinned;
    let (rows, from) = (&jobs[..jobs.len().min(MAX_LISTED_JOBS)], parts::revision_name(*from));
    let name = |one: &PinnedJob| {
        html! { @if one.state.is_some() { (site.link(&labels::path_of(cluster, &one.job), &one.job)) } @else { (one.job) } }
    };
    let state = |one: &PinnedJob| one.state.map_or(badge(Tone::Plain, "Not watched"), labels::state);
    let columns = [
        column("Job", rows, |one| Some(name(one))),
        column("~Run", rows, |one| one.run.as_ref()),
        column("State", rows, |one| Some(state(one))),
        column("~Fetched", rows, |one| one.fetched_at.map(format::timestamp)),
    ];
    html! {
        @if *count == 0 { p { "No job is known to run with " (from) ", so it touches only jobs that start afterwards." } } @else {
            p { "It touches " b { (counted(count, "job")) } ". Each keeps " (from) " while it runs, and changes at its next run." }
            (columns::table("Jobs that a rollback touches", columns))
            @if *count > rows.len() as u64 { p.caption { "These are the first " (rows.len()) ", with those that are known to run first." } }
        }
    }
}
