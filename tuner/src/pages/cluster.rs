//! One cluster at one of its revisions, with the lists of its revisions and sweeps.

use maud::{Markup, html};
use ringtune_core::Cluster;

use super::columns::{self, column};
use super::parts::{self, Tone, badge, cluster_link, revision_link, sweep_link};
use super::revision::{self, RevisionView};
use super::{Page, Site, format, overview, sweeps};
use crate::overview::ClusterOverview;
use crate::store::SweepEntry;
use crate::{ProfileFigures, RevisionSummary};

pub(crate) struct ClusterView<'a> {
    pub(crate) overview: &'a ClusterOverview,
    pub(crate) shown: RevisionView<'a>,
    /// Whether the address names the revision.
    pub(crate) is_chosen: bool,
    /// Of the revision that is shown.
    pub(crate) figures: &'a [ProfileFigures],
    /// One page of revisions, newest first.
    pub(crate) revisions: &'a [RevisionSummary],
    /// The newest revision of the next page.
    pub(crate) older: Option<u64>,
    pub(crate) latest: &'a [SweepEntry],
    pub(crate) now: i64,
}

pub(crate) fn page(site: &Site, view: ClusterView<'_>) -> Page {
    let ClusterView { overview, ref shown, is_chosen, figures, revisions, older, latest, now } = view;
    let RevisionView { cluster, published, .. } = *shown;
    let (name, number) = (&cluster.name, published.number());
    let mut breadcrumbs = vec![site.link("", "Overview")];
    breadcrumbs.extend(is_chosen.then(|| cluster_link(site, name)));
    let title = match (is_chosen, number) {
        (false, _) => name.clone(),
        (true, 0) => format!("The defaults of {name}"),
        (true, _) => format!("Revision {number} of {name}"),
    };
    let summary = html! {
        "New jobs get " (revision_link(site, name, cluster.current_revision)) ". "
        (site.link(&format!("clusters/{name}/jobs"), "Its watched jobs")) " show what that gains."
    };
    let own =
        format!("clusters/{name}?{}", if is_chosen { format!("revision={number}&") } else { String::new() });
    let body = html! {
        (parts::heading(&breadcrumbs, &title, summary))
        (revision::state_notice(site, cluster, published))
        @if number == cluster.current_revision { (overview::by_severity(overview::notices(site, overview, now))) }
        section.card #profiles {
            header { h2 { "Profiles" @if number > 0 { " of revision " (number) } } }
            (overview::shapes(site, overview, published, figures))
        }
        (shown.changes(site))
        (shown.rollback(site))
        @if !revisions.is_empty() {
            section.card #revisions {
                header { h2 { "Revisions" } }
                (revision_table(site, cluster, revisions, number))
                p.actions {
                    @if revisions[0].revision < cluster.latest_revision {
                        (site.link(&format!("{own}newest={}#revisions", cluster.latest_revision), "Newest revisions"))
                    }
                    @if let Some(older) = older { (site.link(&format!("{own}newest={older}#revisions"), "Older revisions")) }
                }
            }
        }
        section.card {
            header { h2 { "Latest sweeps" } (site.link(&format!("sweeps?cluster={name}"), "All of its sweeps")) }
            (sweeps::table(site, latest))
        }
    };
    Page { title, section: "", refresh: Some(sweeps::refresh(latest)), body }
}

fn revision_table(site: &Site, cluster: &Cluster, rows: &[RevisionSummary], shown: u64) -> Markup {
    let link = |number| revision_link(site, &cluster.name, number);
    let name = |one: &RevisionSummary| {
        html! {
            span.selected[one.revision == shown] { (link(one.revision)) }
            @if one.revision == cluster.current_revision { " " (badge(Tone::Good, "Current")) }
            @if one.awaits_approval { " " (badge(Tone::Info, "Awaits approval")) }
        }
    };
    columns::table(
        "Revisions",
        [
            column("Revision", rows, |one| Some(name(one))),
            column("~Sweep", rows, |one| {
                Some(html! { @if one.is_undo { "undo of " } (sweep_link(site, &one.sweep)) })
            }),
            column("~Made from", rows, |one| (one.parent > 0).then(|| link(one.parent))),
            column("Published", rows, |one| Some(format::timestamp(one.created_at))),
        ],
    )
}
