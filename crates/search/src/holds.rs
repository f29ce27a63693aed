//! Signs that a sweep ran on an unhealthy set-up. What it found there may be slower once the set-up is repaired, so its
//! revision is held until someone approves it.

use std::collections::BTreeMap;

use ringtune_api::{SizeResult, SweepStatus};
use ringtune_core::{Fingerprint, Profile};

use crate::statistics::median;

/// A sweep whose default reaches less than this share of its earlier rate is held.
const MIN_SHARE_OF_RATE: f64 = 0.7;

/// Why a finished `sweep` has to be held, from its findings, links and results. `earlier` are the results of the latest
/// sweep of the same hardware that was not held, or was approved.
pub fn signs_of_trouble(sweep: &SweepStatus, earlier: &[SizeResult]) -> Vec<String> {
    let findings = sweep.findings.iter().flatten();
    let findings =
        findings.map(|finding| format!("{}: {}", finding.code, finding.summary.trim_end_matches('.')));
    let slow = sweep.network.iter().flat_map(|network| network.slow.iter().cloned());
    // Whoever accepts much noise within a sweep gets as much room between sweeps.
    let limit = MIN_SHARE_OF_RATE.recip().max(1.0 + f64::from(sweep.spec.max_noise_percent) / 200.0);
    let slower = slowdown(&sweep.results, earlier).filter(|slowdown| *slowdown > limit).map(|slowdown| {
        format!("at the largest sizes, the default is {slowdown:.2} times slower than in the last sweep of this hardware")
    });
    let gpu = sweep.fingerprint.as_ref().and_then(|facts| facts.get(Fingerprint::GPU));
    let shared =
        gpu.filter(|gpu| gpu.ends_with("(shared)")).map(|_| "all of its ranks shared one GPU".to_owned());
    findings.chain(slow).chain(slower).chain(shared).collect()
}

/// The median over the collectives, at the largest size that both sweeps have, where bandwidth counts most.
fn slowdown(results: &[SizeResult], earlier: &[SizeResult]) -> Option<f64> {
    let times = |results: &[SizeResult]| -> BTreeMap<_, _> {
        results
            .iter()
            .filter_map(|one| Some((((one.nodes, one.ranks, one.collective), one.bytes), one.default_us?)))
            .collect()
    };
    let earlier = times(earlier);
    let ratios =
        times(results).into_iter().filter_map(|(key, time)| Some((key.0, time / earlier.get(&key)?)));
    // Of a collective's sizes, the last one stays in the map.
    let mut largest = BTreeMap::new();
    largest.extend(ratios);
    median(largest.into_values())
}

/// Says so if `profile` was measured on slower paths than the `published` one that it would hide from jobs.
pub fn worse_transport(profile: &Profile, published: &[Profile]) -> Option<String> {
    let is_rival = |one: &&Profile| {
        one.shape() == profile.shape() && one.fact(Fingerprint::GPU) == profile.fact(Fingerprint::GPU)
    };
    [Fingerprint::TRANSPORT, Fingerprint::PATHS].into_iter().find_map(|fact| {
        let ours = profile.fact(fact)?;
        let theirs = published.iter().filter(is_rival).find_map(|one| one.fact(fact))?;
        let is_worse = quality(ours).into_iter().zip(quality(theirs)).any(|(ours, theirs)| ours < theirs);
        is_worse.then(|| {
            format!("it ran on {ours}, and the published profile for {} on {theirs}", profile.shape())
        })
    })
}

/// How good the paths in a fingerprint are: NCCL's slowest between hosts, NCCL's slowest within a host, and the number
/// of the engine's pairs of GPUs that have peer access.
fn quality(paths: &str) -> [u32; 3] {
    let paths = paths.split(", ");
    let network = paths.clone().filter(|path| path.starts_with("NET/"));
    let network = network.map(|path| u32::from(path != "NET/Socket") + u32::from(path.ends_with("/GDRDMA")));
    let peers = paths.clone().find_map(|path| path.strip_prefix("Peer x")?.parse().ok());
    [
        network.min().unwrap_or(u32::MAX),
        u32::from(paths.clone().all(|path| path != "SHM")),
        peers.unwrap_or(0),
    ]
}

/// Whether two profiles are of one shape on the same hardware, under different drivers or releases of the engine.
/// The newer one then takes the place of the older in jobs, even if it has no settings.
pub fn differ_only_in_software(one: &Profile, other: &Profile) -> bool {
    let hardware = |profile: &Profile| {
        let mut facts = profile.fingerprint.clone().unwrap_or_default().0;
        facts.retain(|name, _| !["driver", "engineVersion"].contains(&name.as_str()));
        facts
    };
    one.shape() == other.shape() && one.fingerprint != other.fingerprint && hardware(one) == hardware(other)
}
