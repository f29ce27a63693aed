//! Why one call runs as it does: what `ringtune explain` prints.

use maud::{Markup, html};
use ringtune_api::{Outcome, Verdict};
use ringtune_core::describe_variables;

use super::columns::{self, column};
use super::parts::{self, Tone, cluster_link, notice, sweep_link, tile};
use super::{Page, Site, format, sweep};
use crate::analysis::Spread;
use crate::{Explanation, Finished, Grounds, Tried};

pub(crate) fn page(site: &Site, explanation: &Explanation, fingerprint: Option<&str>) -> Page {
    let Explanation { cluster, revision, shape, collective, bytes, rule, grounds, .. } = explanation;
    let measured = grounds.as_ref().map_or(*bytes, |grounds| grounds.result.bytes);
    let title = format!("{collective} at {}", format::size(measured.0));
    let mut breadcrumbs = vec![site.link("", "Overview"), cluster_link(site, cluster)];
    let facts = fingerprint.unwrap_or_default();
    let query =
        format!("{}&fingerprint={facts}&revision={}", parts::shape_query(*shape), revision.unwrap_or(0));
    breadcrumbs.extend(
        revision.map(|_| site.link(&format!("clusters/{cluster}/profile?{query}"), format::shape(*shape))),
    );
    let summary = match rule {
        Some(rule) => format!(
            "The rule for {} is {}.",
            format::sizes(rule.min_bytes.0, rule.max_bytes.0),
            rule.candidate()
        ),
        None => "No published rule covers this size, so the default runs.".into(),
    };
    let body = html! {
        (parts::heading(&breadcrumbs, &title, summary))
        (claim(site, explanation, &query))
        @if let Some(grounds) = grounds { (measurements(site, grounds)) } @else {
            (notice(Tone::Info, "No sweep has measured this size", "Run a sweep whose sizes and collectives include it."))
        }
    };
    Page { title, section: "", refresh: None, body }
}

/// How the rule's own speedup relates to the comparison that is shown. `query` selects its profile.
fn claim(site: &Site, explanation: &Explanation, query: &str) -> Markup {
    let Explanation { cluster, collective, bytes, rule, rule_evidence, grounds, .. } = explanation;
    let Some((rule, speedup)) = rule.as_ref().and_then(|rule| Some((rule, rule.speedup?))) else {
        return html! {};
    };
    let shown = grounds.as_ref().map(|grounds| (&grounds.sweep, grounds.result.bytes));
    let path =
        format!("clusters/{cluster}/evidence?{query}&collective={collective}&bytes={}&rule=true", bytes.0);
    html! {
        p #claim {
            "The rule claims " b { (format::factor(speedup)) } ", its least speedup at any size that it was measured at. "
            @match rule_evidence {
                Some(found) if shown == Some((&found.sweep, found.bytes)) => {
                    "This is that comparison."
                    @if !rule.covers(*collective, found.bytes.0) { " A later sweep has taken this size from the rule." }
                }
                Some(found) => { "That was " (site.link(&path, format!("at {}", format::size(found.bytes.0)))) "." }
                None => "That comparison has expired, or later runs have changed it.",
            }
        }
    }
}

fn measurements(site: &Site, grounds: &Grounds) -> Markup {
    let Grounds { sweep, result, runners_up, rejected, trials, is_expired } = grounds;
    let time =
        |micros: Option<f64>| micros.map_or_else(parts::nothing, |micros| html! { (format::time(micros)) });
    let describe = |one: &Tried| {
        let ran = one.observed.map(|ran| ran.to_string()).or(one.candidate.map(|asked| asked.to_string()));
        html! { (ran.unwrap_or_default()) @if !one.env.is_empty() { small { (describe_variables(&one.env)) } } }
    };
    let others = [
        column("Setting", runners_up, |one| Some(describe(one))),
        column("#Time", runners_up, |one| Some(format::time(one.comparable_us(result)))),
        column("#Speedup", runners_up, |one| one.speedup.map(format::factor)),
        column("#~Samples", runners_up, |one| Some(one.samples)),
        column("Why not", runners_up, |one| Some(&one.reason)),
    ];
    html! {
        div.tiles {
            (tile("Default", time(result.default_us), result.default.map(|ran| ran.to_string()).unwrap_or_default()))
            (tile("Chosen", time(result.tuned_us), html! { (sweep::choice(result)) (sweep::ran_as(result)) }))
            @let interval = result.speedup_interval.map(|bounds| format!("95% interval {}", format::interval(bounds)));
            (tile("Speedup", parts::proved_speedup(result.speedup, result.verdict == Verdict::Tuned), interval.unwrap_or_default()))
            @if let Some(bound) = &result.bound {
                (tile("Of the bound", bound.percent(), format!("{}, set by {}", format::time(bound.time_us), bound.cut)))
            }
            (tile("Trials", if *is_expired { "expired".into() } else { trials.len().to_string() }, html! { "in sweep " (sweep_link(site, sweep)) }))
        }
        @if result.verdict == Verdict::Unconfirmed {
            (notice(Tone::Warn, "Unconfirmed", "The runs are too few to tell this gain from noise. Import more of both sides."))
        }
        @for one in rejected { (sweep::rejection(one)) }
        @if *is_expired {
            (notice(Tone::Info, "Its samples have expired", "Only the sweep's results are kept."))
        } @else {
            section.card #samples {
                header { h2 { "Samples" } span.muted { "One dot for each, as it was timed. Further left is faster." } }
                (samples(trials, result.winner))
            }
        }
        @if !runners_up.is_empty() {
            section.card {
                header { h2 { "Runners-up" } }
                (columns::table("Runners-up", others))
                p.caption { "None of these is confirmed. " (parts::COMPARABLE_TIMES) }
            }
        }
    }
}

fn samples(trials: &[Finished], winner: Option<ringtune_core::Candidate>) -> Markup {
    let mut strips = Vec::new();
    for Finished { trial, outcome } in trials {
        let is_winner = winner.is_some() && trial.task.candidate() == winner;
        let (setting, own, beside) = match outcome {
            Outcome::Measured { candidate, default } => {
                (candidate.observed.to_string(), &candidate.samples_us[..], &default.samples_us[..])
            }
            Outcome::Recorded { time_us, .. } if trial.env.is_empty() => {
                ("The default".into(), &[][..], std::slice::from_ref(time_us))
            }
            Outcome::Recorded { time_us, .. } => {
                (describe_variables(&trial.env), std::slice::from_ref(time_us), &[][..])
            }
            _ => continue,
        };
        strips.push((trial, is_winner, setting, own, beside));
    }
    // The winner's trials come first, and then the others, latest first.
    strips.sort_by_key(|(trial, is_winner, ..)| (!is_winner, std::cmp::Reverse(trial.number)));
    let all = strips.iter().flat_map(|(.., own, beside)| own.iter().chain(*beside).copied());
    let (least, most) = (all.clone().fold(f64::MAX, f64::min), all.fold(0.0, f64::max));
    let position =
        |time: f64| format!("{:.1}%", 2.0 + 96.0 * (time / least).ln() / (most / least).ln().max(1e-9));
    let dots = |class: &str, times: &[f64], y: u32| {
        html! {
            g class={ "series " (class) } { @for time in times { circle cx=(position(*time)) cy=(y) r="3" data-tip=(format::time(*time)) {} } }
        }
    };
    let median = |times: &[f64]| {
        Spread::of(times.iter().copied())
            .map_or_else(parts::nothing, |spread| html! { (format::time(spread.median)) })
    };
    let has_own = strips.iter().any(|(.., own, _)| !own.is_empty());
    let has_default = strips.iter().any(|(.., beside)| !beside.is_empty());
    let rows = html! {
        @for (trial, is_winner, setting, own, beside) in &strips {
            tr {
                td.name { (setting) small { "Trial " (trial.number) ", " (trial.task.purpose()) } }
                @if has_own { td.number.wide { (median(own)) } }
                @if has_default { td.number.wide { (median(beside)) } }
                td.strip { svg role="img" aria-label="The trial's samples" {
                    (dots(if *is_winner { "chosen" } else { "c1" }, own, 9)) (dots("default", beside, 21))
                } }
            }
        }
    };
    let scale = format!("{} to {}", format::time(least), format::time(most));
    let headings =
        [Some("Setting"), has_own.then_some("#~Median"), has_default.then_some("#~Default's"), Some(&*scale)];
    html! {
        @if strips.is_empty() { p.muted { "No trial at this size gave a time." } } @else {
            div.legend.dots {
                @for (class, name) in [("chosen", "The chosen setting"), ("c1", "Another setting"), ("default", "The default")] {
                    span class={ "series " (class) } { i {} span { (name) } }
                }
            }
            (parts::table("Samples", &Vec::from_iter(headings.into_iter().flatten()), rows))
        }
    }
}
