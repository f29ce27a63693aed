//! What a sweep chose for its workloads.

use ringtune_api::{Flow, SweepStatus, Verdict, WorkloadResult};
use ringtune_core::Framework;

use crate::table::{self, interval, number, ratio, words};

fn milliseconds(micros: Option<f64>) -> String {
    micros.map_or("-".into(), |micros| format!("{:.2}", micros / 1e3))
}

fn chosen(result: &WorkloadResult) -> String {
    match (&result.winner, result.verdict) {
        (Some(flows), _) => Flow::describe(flows),
        (None, Verdict::Default) => "the default".into(),
        (None, _) => "undecided".into(),
    }
}

pub(super) fn table(sweep: &SweepStatus) -> Option<String> {
    let columns = [
        words("Workload", |result: &WorkloadResult| result.name.clone()),
        words("Default", |result: &WorkloadResult| {
            result.framework.map_or("-".into(), |one| one.to_string())
        }),
        number("Compute (ms)", |result: &WorkloadResult| milliseconds(Some(result.compute_us))),
        number("Step (ms)", |result: &WorkloadResult| milliseconds(result.default_us)),
        words("Chosen", chosen),
        number("Step (ms)", |result: &WorkloadResult| milliseconds(result.tuned_us)),
        number("Speedup", |result: &WorkloadResult| ratio(result.speedup)),
        number("95% interval", |result: &WorkloadResult| interval(result.speedup_interval)),
    ];
    let mut lines = vec![String::new(), table::render(&sweep.workloads, columns)];
    lines.extend(
        sweep
            .workloads
            .iter()
            .flat_map(|result| &result.failures)
            .map(|failure| format!("warning: {failure}")),
    );
    if sweep.workloads.iter().any(|result| result.verdict == Verdict::Undecided) {
        lines.push("A larger --budget may decide the workloads that are undecided.".into());
    }
    (!sweep.workloads.is_empty()).then(|| lines.join("\n"))
}

/// The command that gives each tuned workload's settings.
pub(super) fn commands(sweep: &SweepStatus, url: &str) -> impl Iterator<Item = String> {
    sweep.workloads.iter().filter(|result| result.winner.is_some()).map(move |result| {
        let WorkloadResult { name, nodes, ranks, framework, .. } = result;
        let format = framework.map_or("json", Framework::name).to_ascii_lowercase();
        let (cluster, backend) = (&sweep.spec.cluster, sweep.spec.backend);
        format!("  curl -sS --fail-with-body '{url}/v1/clusters/{cluster}/config?backend={backend}&nodes={nodes}&ranks={ranks}&workload={name}&format={format}'")
    })
}
