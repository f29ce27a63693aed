//! Each cluster's bad nodes, and the latest checks.

use std::collections::BTreeMap;

use maud::{Markup, html};
use ringtune_core::text::counted;

use super::nodes::latest_table;
use super::verdicts::{self, check_link};
use crate::health::ClusterHealth;
use crate::pages::parts::{self, Tone, badge, snippet};
use crate::pages::{Page, Site, format};
use crate::store::checks::records::CheckHeader;

const MAX_SHOWN_NODES: usize = 20;

pub(crate) fn page(site: &Site, clusters: &BTreeMap<String, ClusterHealth>, latest: &[CheckHeader]) -> Page {
    let body = html! {
        @if latest.is_empty() && clusters.is_empty() {
            div.empty {
                h1 { "No fabric has been checked yet" }
                p { "A check finds slow and broken nodes, adapters and links before a job does. On Kubernetes, create a FabricCheck." }
                p { "This checks the tuner's machine:" }
                (snippet(&site.storage_command("check")))
                p { "For several nodes, add " code { "--backend nccl --nodes N" } " and start it on each, as " code { "ringtune check --help" } " says." }
            }
        } @else {
            (parts::heading(&[], "Fabric", "The nodes that would hold a job back, and the latest checks."))
            @for (name, health) in clusters {
                section.card {
                    header { h2 { (name) } (site.link(&format!("clusters/{name}/nodes"), format!("All of its {}", counted(health.nodes, "node")))) }
                    @if health.nodes == 0 { p.muted { "No check has measured a node of this cluster." } }
                    @else if health.bad.is_empty() { p { "Each node passed the latest check that measured it." } }
                    @else { (latest_table(site, name, health.bad.iter().take(MAX_SHOWN_NODES))) }
                    @if health.bad.len() > MAX_SHOWN_NODES { p.caption { (health.bad.len() - MAX_SHOWN_NODES) " more nodes are bad." } }
                }
            }
            section.card { header { h2 { "Latest checks" } } (table(site, latest)) }
        }
    };
    let refresh = if latest.iter().all(|check| check.phase.has_ended()) { 60 } else { 5 };
    Page { title: "Fabric".into(), section: "checks", refresh: Some(refresh), body }
}

fn table(site: &Site, checks: &[CheckHeader]) -> Markup {
    let rows = html! {
        @for check in checks {
            tr {
                td.name { (check_link(site, &check.id)) small { (parts::cluster_on_phone(&check.spec.cluster)) (check.spec.backend) " on " (counted(check.nodes, "node")) } }
                td.wide { (check.spec.cluster) }
                td.badges {
                    (verdicts::unfinished(check.phase, check.is_cancelled))
                    @if check.phase.has_ended() {
                        @for (verdict, count) in check.summary.verdicts.iter().rev() {
                            " " (badge(verdicts::tone(*verdict), format!("{count} {verdict}")))
                        }
                        @for code in check.summary.findings.keys() { " " (badge(Tone::Plain, code.name())) }
                    }
                }
                td.number.wide { (check.summary.pairs.measured) " of " (check.summary.pairs.total) }
                td { (format::timestamp(check.created_ms / 1000)) }
            }
        }
    };
    parts::table("Checks", &["Check", "~Cluster", "Result", "#~Pairs", "Started"], rows)
}
