//! One revision: what it changed, and what a rollback from it or to it would do.

use maud::{Markup, html};
use ringtune_core::{Cluster, Profile};

use super::parts::{self, Tone, notice, revision_link, sweep_link, writing_command};
use super::{Site, changes, format};
use crate::ProfileChange;
use crate::store::Published;

/// A revision, and those that it is held against.
pub(crate) struct RevisionView<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) published: &'a Published,
    /// The profiles of the revision that it was made from.
    pub(crate) parent: &'a [Profile],
    /// Those that new jobs get.
    pub(crate) current: &'a [Profile],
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
        html! {
            section.card #changes {
                header {
                    h2 { @if summary.parent == 0 { "Changes from " } @else { "Changes since " } (parent) }
                    span.muted { "By sweep " (sweep_link(site, &summary.sweep)) ", " (format::timestamp(summary.created_at)) }
                }
                (changes::of_profiles(&ProfileChange::all(self.parent, &self.published.profiles)))
            }
        }
    }

    /// From the current revision a rollback leads to its parent, and from the page of any other, to that one.
    pub(super) fn actions(&self, site: &Site) -> Markup {
        let (name, number) = (&self.cluster.name, self.published.number());
        let is_current = number == self.cluster.current_revision;
        if awaits_approval(self.published) || (is_current && number == 0) {
            return html! {};
        }
        let target = if is_current { self.published.parent() } else { number };
        html! {
            section.card #rollback {
                header { h2 { "Roll back to " (parts::revision_name(target)) } }
                (writing_command(site, &format!("rollback {target} --cluster {name}")))
                @if is_current { p { "For new jobs, that reverses the changes above." } } @else {
                    details #rollback-changes open {
                        summary { "What that changes for new jobs" }
                        (changes::of_profiles(&ProfileChange::all(self.current, &self.published.profiles)))
                    }
                }
            }
        }
    }
}
