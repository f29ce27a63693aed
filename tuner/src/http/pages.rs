//! The page at `/`: what is published, and the latest sweeps.

use axum::extract::State;
use axum::response::Html;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use ringtune_model::{Profile, SweepStatus};

use super::Tuner;
use super::problem::Problem;

const SWEEPS_SHOWN: u32 = 20;
const STYLE: &str = ":root{color-scheme:light dark}body{font:15px/1.5 system-ui,sans-serif;max-width:60rem;\
    margin:2rem auto;padding:0 1rem}table{border-collapse:collapse;width:100%}\
    th,td{text-align:left;padding:.2rem .8rem .2rem 0;border-bottom:1px solid #8884}";

pub(super) async fn home(State(tuner): State<Tuner>) -> Result<Html<String>, Problem> {
    let mut clusters = Vec::new();
    for cluster in tuner.store.clusters().await? {
        clusters
            .push((tuner.store.revision(&cluster.name, Some(cluster.current_revision)).await?, cluster.name));
    }
    let sweeps = tuner.store.sweeps(None, None, SWEEPS_SHOWN).await?;
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width";
                title { "ringtune" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { "ringtune" }
                p { a href="openapi.json" { "API" } " · " a href="metrics" { "Metrics" } }
                @if clusters.is_empty() {
                    p { "Nothing is published yet. " code { "ringtune tune" } " tunes a machine." }
                }
                @for (revision, name) in &clusters {
                    h2 { "Cluster " (name) ", revision " (revision.number) }
                    @for profile in &revision.profiles { (profile_section(name, profile)) }
                }
                @if !sweeps.is_empty() { (sweeps_section(&sweeps)) }
            }
        }
    };
    Ok(Html(page.into_string()))
}

fn profile_section(cluster: &str, profile: &Profile) -> Markup {
    let fingerprint = profile.fingerprint.clone().unwrap_or_default();
    let Profile { backend, nodes, ranks, .. } = profile;
    let query = format!("backend={backend}&nodes={nodes}&ranks={ranks}&fingerprint={}", fingerprint.id());
    html! {
        h3 { a href={ "v1/clusters/" (cluster) "/config?" (query) } { (profile.shape()) } }
        p { "Fingerprint " code { (fingerprint.id()) } @for (name, value) in &fingerprint.0 { " · " (name) ": " (value) } }
        @if profile.rules.is_empty() {
            p { "No setting was proved faster than the default." }
        } @else {
            table {
                tr { th { "Collective" } th { "Bytes" } th { "Setting" } th { "Speedup" } }
                @for rule in &profile.rules {
                    tr {
                        td { (rule.collective) }
                        td { (rule.min_bytes.0) " to " (rule.max_bytes.0) }
                        td { (rule.candidate()) }
                        td { @if let Some(speedup) = rule.speedup { (format!("{speedup:.2}×")) } @if rule.unconfirmed { ", unconfirmed" } }
                    }
                }
            }
        }
    }
}

fn sweeps_section(sweeps: &[SweepStatus]) -> Markup {
    html! {
        h2 { "Latest sweeps" }
        table {
            tr { th { "Sweep" } th { "Cluster" } th { "Shape" } th { "Trials" } th { "Phase" } }
            @for sweep in sweeps {
                tr {
                    td { a href={ "v1/sweeps/" (sweep.id) } { (sweep.name.as_ref().unwrap_or(&sweep.id)) } }
                    td { (sweep.spec.cluster) }
                    td { (sweep.spec.shape()) }
                    td { (sweep.trials) }
                    td { (sweep.phase) @if let Some(message) = &sweep.message { ": " (message) } }
                }
            }
        }
    }
}
