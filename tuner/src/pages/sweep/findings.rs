//! What a sweep found besides its times.

use maud::{Markup, html};
use ringtune_api::{Outcome, Rejection, SweepStatus, Verdict};
use ringtune_core::describe_variables;
use ringtune_core::text::counted;

use crate::pages::parts::{self, Tone, notice, sweep_link};
use crate::pages::{Site, format};
use crate::store::SweepEntry;
use crate::{Change, Comparison, Finished};

/// The most entries of each kind.
const MAX_LISTED: usize = 20;

pub(super) fn all(site: &Site, entry: &SweepEntry, history: &[Finished]) -> Markup {
    let sweep = &entry.status;
    let mut found: Vec<_> =
        entry.comparison.iter().filter_map(|comparison| regressions(site, comparison)).collect();
    found.extend(sweep.findings.iter().flatten().map(parts::finding));
    if let Some(network) = sweep.network.as_ref().filter(|network| !network.slow.is_empty()) {
        let advice = html! { (list(&network.slow)) p { "Check their cables, ports and other traffic, or keep jobs off them." } };
        found.push(notice(Tone::Warn, "Slow nodes or links", advice));
    }
    found.extend(sweep.rejected.iter().take(MAX_LISTED).map(rejection));
    if let more @ 1.. = sweep.rejected.len().saturating_sub(MAX_LISTED) {
        found.push(notice(
            Tone::Warn,
            format!("{more} more were rejected"),
            html! { code { "ringtune explain" } " lists all of a collective's." },
        ));
    }
    found.extend(failed_trials(sweep, history));
    if let undecided @ 1.. =
        sweep.results.iter().filter(|result| result.verdict == Verdict::Undecided).count()
    {
        let advice = if sweep.is_imported() {
            "Import runs of the default and of other settings."
        } else {
            "A larger budget may decide them."
        };
        found.push(notice(
            Tone::Info,
            format!("Too little was measured at {}", counted(undecided, "size")),
            advice,
        ));
    }
    html! { @if !found.is_empty() { section #findings aria-label="Findings" { @for one in found { (one) } } } }
}

fn list(lines: &[String]) -> Markup {
    html! {
        ul {
            @for line in lines.iter().take(MAX_LISTED + 1) { li { (line) } }
            @if let more @ 1.. = lines.len().saturating_sub(MAX_LISTED + 1) { li { "and " (more) " more" } }
        }
    }
}

fn regressions(site: &Site, comparison: &Comparison) -> Option<Markup> {
    let rows = html! {
        @for size in comparison.sizes.iter().filter(|size| size.change == Change::Slower) {
            tr {
                td { (size.collective) " at " (format::size(size.bytes.0)) }
                td.number.wide { (size.ranks) @if let Some(nodes) = size.nodes { " on " (counted(nodes, "node")) } }
                td.number { (format::time(size.before_us)) }
                td.number { (format::time(size.after_us)) }
                td.number { (format::factor(size.after_us / size.before_us)) }
            }
        }
    };
    let advice = html! {
        p {
            "Against sweep " (sweep_link(site, &comparison.before)) ", beyond noise. "
            @if comparison.differences.is_empty() { "The hardware and software are the same, so look for other work on the nodes or the network." }
            @else { "Since then:" }
        }
        @if !comparison.differences.is_empty() { (list(&comparison.differences)) }
        details #regressions open[comparison.regressions <= 4] {
            summary { "The slower sizes" }
            (parts::table("Slower sizes", &["Call", "#~Ranks", "#Before", "#Now", "#Slower by"], rows))
        }
    };
    let title = format!("Slower than before at {}", counted(comparison.regressions, "size"));
    (comparison.regressions > 0).then(|| notice(Tone::Bad, title, advice))
}

pub(in crate::pages) fn rejection(Rejection { collective, candidate, env, reason }: &Rejection) -> Markup {
    let setting = match candidate {
        Some(candidate) => candidate.to_string(),
        None if env.is_empty() => "the default".into(),
        None => describe_variables(env),
    };
    notice(
        Tone::Warn,
        format!("Rejected for {collective}: {setting}"),
        html! { (reason) ". It is never published." },
    )
}

/// Until a sweep has succeeded, only its trials tell what went wrong.
fn failed_trials(sweep: &SweepStatus, history: &[Finished]) -> Option<Markup> {
    let failure = |Finished { trial, outcome }: &Finished| match outcome {
        Outcome::Wrong { candidate, default } => {
            Some(format!("{trial}: {candidate} wrong elements, and {default} by the default"))
        }
        Outcome::Failed { error } | Outcome::NotRun { error } => Some(format!("{trial}: {error}")),
        _ => None,
    };
    let mut lines: Vec<_> = history.iter().filter_map(failure).collect();
    let title = format!("{} went wrong", counted(lines.len(), "trial"));
    lines.dedup();
    (!lines.is_empty() && sweep.results.is_empty()).then(|| notice(Tone::Warn, title, list(&lines)))
}
