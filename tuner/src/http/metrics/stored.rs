//! The metrics that come from the database. Every replica has the same values, so queries take their `max`.

use prometheus::{Registry, Result, register_counter_vec_with_registry, register_gauge_vec_with_registry};
use ringtune_api::{Outcome, Phase};
use ringtune_core::{Backend, Shape};

use crate::store::{Fetched, Overview, Tally};

const SHAPE: &[&str] = &["cluster", "backend", "nodes", "ranks"];

pub(super) fn registry(overview: &Overview) -> Result<Registry> {
    let registry = Registry::new();
    add_measurements(&registry, overview)?;
    add_profiles(&registry, overview)?;
    add_sweeps(&registry, overview)?;
    add_totals(&registry, overview)?;
    Ok(registry)
}

fn gauge(registry: &Registry, name: &str, labels: &[&[&str]], help: &str) -> Result<prometheus::GaugeVec> {
    register_gauge_vec_with_registry!(name, help, &labels.concat(), registry)
}

fn of_shape(cluster: &str, Shape { backend, nodes, ranks }: Shape) -> Vec<String> {
    vec![cluster.into(), backend.to_string(), nodes.to_string(), ranks.to_string()]
}

fn and(labels: &[String], more: impl ToString) -> Vec<String> {
    [labels, &[more.to_string()]].concat()
}

fn add_measurements(registry: &Registry, overview: &Overview) -> Result<()> {
    let by_collective = |name, help| gauge(registry, name, &[SHAPE, &["collective"]], help);
    let by_size = |name, help| gauge(registry, name, &[SHAPE, &["collective", "size"]], help);
    let by_setting = |name, help| gauge(registry, name, &[SHAPE, &["collective", "size", "setting"]], help);
    let bandwidth = by_setting(
        "ringtune_bus_bandwidth_bytes_per_second",
        "Bus bandwidth in the latest sweep, as nccl-tests defines it.",
    )?;
    let latency = by_setting("ringtune_latency_seconds", "Median time of a call in the latest sweep.")?;
    let measured = by_size("ringtune_measured_size_bytes", "The measured size that stands for this label.")?;
    let speedup = by_size("ringtune_speedup_factor", "The default's time over the tuned one.")?;
    let change =
        by_size("ringtune_bandwidth_change_factor", "Tuned bandwidth over that of the sweep before.")?;
    let regressed =
        by_collective("ringtune_regressed_sizes", "Sizes slower than in the sweep before, beyond noise.")?;
    let rejected = by_collective("ringtune_rejected_candidates", "Settings that the latest sweep barred.")?;
    for standing in &overview.standings {
        let labels = and(&of_shape(&standing.cluster, standing.shape), standing.collective);
        regressed.with_label_values(&labels).set(standing.trend.unwrap_or_default().slower as f64);
        rejected.with_label_values(&labels).set(standing.rejected as f64);
        for rung in &standing.rungs {
            let labels = and(&labels, rung.size);
            let bus_bytes = rung.measured.0 as f64 * standing.collective.bus_factor(standing.shape.ranks);
            for (setting, micros) in [("Default", rung.default_us), ("Tuned", rung.tuned_us)] {
                latency.with_label_values(&and(&labels, setting)).set(micros / 1e6);
                bandwidth.with_label_values(&and(&labels, setting)).set(bus_bytes * 1e6 / micros);
            }
            measured.with_label_values(&labels).set(rung.measured.0 as f64);
            speedup.with_label_values(&labels).set(rung.speedup);
            rung.change.inspect(|factor| change.with_label_values(&labels).set(*factor));
        }
    }
    Ok(())
}

fn add_profiles(registry: &Registry, overview: &Overview) -> Result<()> {
    let by_cluster = |name, help| gauge(registry, name, &[&["cluster"]], help);
    let by_shape = |name, help| gauge(registry, name, &[SHAPE], help);
    let revision = by_cluster("ringtune_current_revision", "The revision that new jobs get.")?;
    let unapproved = by_cluster("ringtune_unapproved_revisions", "Revisions that await approval.")?;
    let rules = by_shape("ringtune_profile_rules", "Rules in the profile that new jobs get.")?;
    let speedup =
        by_shape("ringtune_profile_speedup_factor", "The profile's speedup: the geometric mean over sizes.")?;
    let measured = by_shape("ringtune_profile_timestamp_seconds", "When the profile was last measured.")?;
    let stale = by_shape(
        "ringtune_profile_stale",
        "Whether a job with another GPU model or NCCL has been refused the profile since it was measured.",
    )?;
    for (cluster, current) in &overview.clusters {
        let name = &cluster.name;
        revision.with_label_values(&[name]).set(cluster.current_revision as f64);
        let waiting = overview.unapproved.iter().filter(|(own, _)| own == name).count();
        unapproved.with_label_values(&[name]).set(waiting as f64);
        for profile in current.profiles.iter().filter(|profile| current.is_newest(profile)) {
            let labels = of_shape(name, profile.shape());
            rules.with_label_values(&labels).set(profile.rules.len() as f64);
            stale.with_label_values(&labels).set(u8::from(overview.is_stale(name, current, profile)).into());
            current.gain_of(profile).inspect(|gain| speedup.with_label_values(&labels).set(gain.mean));
            if let Some(origin) = current.latest_origin_of(profile) {
                measured.with_label_values(&labels).set(origin.measured_at as f64);
            }
        }
    }
    Ok(())
}

fn add_sweeps(registry: &Registry, overview: &Overview) -> Result<()> {
    let by_shape = |name, help| gauge(registry, name, &[SHAPE], help);
    let sweeps = gauge(registry, "ringtune_sweeps", &[&["cluster", "phase"]], "Stored sweeps and imports.")?;
    let progress = by_shape("ringtune_sweep_progress_ratio", "The share of a running sweep that is done.")?;
    let slow = by_shape("ringtune_slow_links", "Nodes and links that the latest probe found slow.")?;
    let failed = by_shape(
        "ringtune_sweep_failure_timestamp_seconds",
        "When the shape's latest sweep failed, or 0 if it succeeded.",
    )?;
    let wrong = gauge(
        registry,
        "ringtune_wrong_result_timestamp_seconds",
        &[&["cluster"]],
        "When a trial last gave a wrong result, or 0.",
    )?;
    for cluster in overview.cluster_names() {
        wrong
            .with_label_values(&[cluster])
            .set(overview.tallies.get(cluster, &Tally::WrongAt).unwrap_or(0.0));
        Phase::ALL.iter().for_each(|phase| drop(sweeps.with_label_values(&[cluster, phase.name()])));
    }
    for (cluster, phase, count) in &overview.phases {
        sweeps.with_label_values(&[&**cluster, phase.name()]).set(*count as f64);
    }
    for (spec, share) in &overview.running {
        progress.with_label_values(&of_shape(&spec.cluster, spec.shape())).set(*share);
    }
    for (cluster, tally, value) in overview.tallies.iter() {
        match tally {
            Tally::SlowLinks(shape) => slow.with_label_values(&of_shape(cluster, *shape)).set(value),
            Tally::FailedAt(shape) => failed.with_label_values(&of_shape(cluster, *shape)).set(value),
            _ => {}
        }
    }
    Ok(())
}

fn add_totals(registry: &Registry, overview: &Overview) -> Result<()> {
    let counter = |name: &str, labels: &[&str], help: &str| {
        register_counter_vec_with_registry!(name, help, labels, registry)
    };
    let trials = counter("ringtune_trials_total", &["cluster", "result"], "Finished trials.")?;
    let fetches =
        counter("ringtune_fetches_total", &["cluster", "result"], "Fetches of profiles, from all replicas.")?;
    let ranks = counter(
        "ringtune_rank_seconds_total",
        &["cluster", "backend"],
        "Time in trials, times their ranks.",
    )?;
    let gpus = counter("ringtune_gpu_seconds_total", &["cluster"], "Time in trials, times their GPUs.")?;
    let total = |cluster, tally| overview.tallies.get(cluster, &tally).unwrap_or(0.0);
    for cluster in overview.cluster_names() {
        for result in Outcome::NAMES {
            trials.with_label_values(&[cluster, result]).inc_by(total(cluster, Tally::Trials(result.into())));
        }
        for result in Fetched::ALL {
            let count = total(cluster, Tally::Fetches(result));
            fetches.with_label_values(&[cluster, &format!("{result:?}")]).inc_by(count);
        }
        for backend in Backend::ALL {
            let seconds = total(cluster, Tally::RankSeconds(*backend));
            ranks.with_label_values(&[cluster, backend.name()]).inc_by(seconds);
            gpus.with_label_values(&[cluster]).inc_by(if *backend == Backend::Cpu { 0.0 } else { seconds });
        }
    }
    fetches.with_label_values(&["", "Untuned"]).inc_by(total("", Tally::Fetches(Fetched::Untuned)));
    Ok(())
}
