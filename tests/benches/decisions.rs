//! The processor time that the search takes for each trial, on a simulated machine. It must not grow with the sweep's size.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::time::Duration;

use rand::SeedableRng;
use rand_distr::{Distribution, LogNormal};
use ringtune_api::{Finished, Outcome, Sweep, Timing, Trial};
use ringtune_core::{Algorithm, Candidate, Protocol, Setting};
use ringtune_search::{SearchDecision, Searcher};
use rustix::time::{ClockId, clock_gettime};

const TEN_TIMES: &str = "collectives: [AllReduce, AllGather, ReduceScatter, Broadcast, Reduce, AllToAll, SendRecv], \
                         sizes: {min: 128, max: 1Ti, factor: 2}, budgetSeconds: 600";
/// How many times longer a trial of the large sweep may take, on average, than one of the default sweep.
const MAX_GROWTH: f64 = 1.5;

/// A number from 1 to `most` that depends only on `key`.
fn factor(key: impl Hash, most: f64) -> f64 {
    most.powf(BuildHasherDefault::<DefaultHasher>::default().hash_one(key) as f64 / u64::MAX as f64)
}

/// Each algorithm has its own latency and bandwidth, and each setting is up to a tenth off that curve at each size.
fn measure(trial: &Trial, mut noise: impl FnMut() -> f64) -> Outcome {
    let mut timing = |candidate: Candidate, repeats| {
        let Candidate { algorithm, channels, chunk_bytes, settings, .. } = candidate;
        let curve = factor((algorithm, 0), 2.0)
            + factor((algorithm, 1), 2.0) * (trial.task.call().unwrap().bytes as f64).sqrt() / 2e3;
        let time = curve * factor((candidate, trial.task.call().unwrap().bytes), 1.1);
        let observed = Setting {
            algorithm,
            protocol: Protocol::Simple,
            channels: channels.unwrap_or(1),
            chunk_bytes,
            settings,
        };
        Timing { observed, samples_us: (0..repeats).map(|_| time * noise()).collect() }
    };
    Outcome::Measured {
        candidate: timing(trial.task.candidate().unwrap(), trial.task.samples()[0]),
        default: timing(Candidate::new(Algorithm::Ring), trial.task.samples()[1]),
    }
}

fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap()
}

fn main() {
    let mut means = Vec::new();
    for (name, spec) in [("The default sweep", ""), ("Ten times its sizes", TEN_TIMES)] {
        let text =
            format!("{{apiVersion: ringtune.dev/v1alpha1, kind: Sweep, spec: {{ranksPerNode: 8, {spec}}}}}");
        let spec = Sweep::read(text.as_bytes()).unwrap().spec;
        let (mut random, noise) = (rand_pcg::Pcg64::seed_from_u64(0), LogNormal::new(0.0, 0.05).unwrap());
        let (mut searcher, mut spent, mut times) = (Searcher::new(&spec, None, Vec::new()), 0.0, Vec::new());
        let results = loop {
            let start = thread_time();
            let trial = match searcher.decide(spent, &[]) {
                SearchDecision::Run(trial, _) => trial,
                SearchDecision::Publish(conclusion) => break conclusion.results,
                SearchDecision::Fail(reason) => panic!("{reason}"),
            };
            spent += trial
                .task
                .collective()
                .map_or(0.0, |task| f64::from((task.sides() * task.repeats + 4) * task.sample_micros) / 1e6);
            searcher.record(Finished { outcome: measure(&trial, || noise.sample(&mut random)), trial });
            times.push((thread_time() - start).as_secs_f64() * 1e3);
        };
        let gain = results.iter().filter_map(|result| result.speedup).map(f64::ln).sum::<f64>()
            / results.len() as f64;
        let fifths =
            times.chunks(times.len().div_ceil(5)).map(|fifth| fifth.iter().sum::<f64>() / fifth.len() as f64);
        let fifths = Vec::from_iter(fifths);
        println!(
            "{name}: {} trials gain {:.3}x. Milliseconds for each, by fifths: {fifths:.1?}",
            times.len(),
            gain.exp()
        );
        means.push(times.iter().sum::<f64>() / times.len() as f64);
    }
    assert!(means[1] < MAX_GROWTH * means[0], "the time for each trial grows: {means:.1?} ms");
}
