//! Simulated machines, and a loop that sweeps them.

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
pub use ringtune_api::{Finished, Outcome, Purpose, Sweep, SweepSpec, Task, Timing, Trial, Verdict};
pub use ringtune_core::Algorithm::{self, *};
pub use ringtune_core::{Candidate, Collective, Fingerprint, Profile, Protocol, Rule, Setting, Size};
pub use ringtune_search::{Conclusion, Disqualification, SearchDecision, Searcher};

pub const DEFAULT: Setting = Setting {
    algorithm: Chain,
    protocol: Protocol::Simple,
    channels: 1,
    chunk_bytes: None,
    settings: ringtune_core::Switches::NONE,
};

pub fn spec(extra: &str) -> SweepSpec {
    let text = format!(
        "{{apiVersion: ringtune.dev/v1alpha1, kind: Sweep, spec: {{ranksPerNode: 4, collectives: [AllReduce], \
         sizes: {{min: 1Ki, max: 1Mi}}, {extra}}}}}"
    );
    Sweep::read(text.as_bytes()).unwrap().spec
}

/// Times of 100 for the default and 100 / `speedup` for the candidate, each times `noise()`.
pub fn measured(trial: &Trial, speedup: f64, noise: &mut impl FnMut() -> f64) -> Outcome {
    let observed = trial.task.candidate().map_or(
        DEFAULT,
        |Candidate { algorithm, protocol, channels, chunk_bytes, settings }| Setting {
            algorithm,
            protocol: protocol.unwrap(),
            channels: channels.unwrap_or(16),
            chunk_bytes,
            settings,
        },
    );
    let mut timing = |observed, time: f64, repeats| Timing {
        observed,
        samples_us: (0..repeats).map(|_| time * noise()).collect(),
    };
    Outcome::Measured {
        candidate: timing(observed, 100.0 / speedup, trial.task.samples()[0]),
        default: timing(DEFAULT, 100.0, trial.task.samples()[1]),
    }
}

pub fn exact(trial: &Trial, speedup: f64) -> Outcome {
    measured(trial, speedup, &mut || 1.0)
}

/// Runs a sweep in which every trial takes `seconds`.
pub fn run(
    spec: &SweepSpec,
    seconds: f64,
    machine: impl FnMut(&Trial) -> Outcome,
) -> (Result<Conclusion, String>, Vec<Finished>) {
    run_from(Before::default(), spec, seconds, machine)
}

/// What there is as a sweep starts or goes on.
#[derive(Default)]
pub struct Before {
    pub history: Vec<Finished>,
    pub earlier: Vec<Finished>,
    pub published: Vec<Profile>,
    pub fingerprint: Option<Fingerprint>,
}

impl Before {
    pub fn published(conclusion: &Conclusion) -> Self {
        Self { published: conclusion.profiles.clone(), ..Self::default() }
    }
}

pub fn run_from(
    Before { mut history, earlier, published, fingerprint }: Before,
    spec: &SweepSpec,
    seconds: f64,
    mut machine: impl FnMut(&Trial) -> Outcome,
) -> (Result<Conclusion, String>, Vec<Finished>) {
    let mut searcher = Searcher::new(spec, fingerprint.as_ref(), earlier);
    history.iter().for_each(|finished| searcher.record(finished.clone()));
    loop {
        match searcher.decide(history.len() as f64 * seconds, &published) {
            SearchDecision::Run(trial, _) => history.push(Finished { outcome: machine(&trial), trial }),
            SearchDecision::Publish(conclusion) => {
                conclusion.profiles.iter().for_each(|profile| profile.check().unwrap());
                return (Ok(conclusion), history);
            }
            SearchDecision::Fail(reason) => return (Err(reason), history),
        }
        searcher.record(history.last().unwrap().clone());
        assert!(history.len() < 2000, "the search does not end");
    }
}

/// The algorithm of each size that has a winner.
pub fn winners(conclusion: &Conclusion) -> Vec<Algorithm> {
    conclusion.results.iter().filter_map(|result| Some(result.winner?.algorithm)).collect()
}

pub fn asked(trial: &Trial) -> Candidate {
    trial.task.candidate().unwrap()
}

pub fn rules(conclusion: &Conclusion) -> Vec<Rule> {
    conclusion.profiles.iter().flat_map(|profile| profile.rules.clone()).collect()
}

pub fn speedup_if(wins: bool) -> f64 {
    if wins { 1.5 } else { 0.9 }
}

pub fn ranges(rules: &[Rule]) -> Vec<(u64, u64, Algorithm)> {
    rules.iter().map(|rule| (rule.min_bytes.0, rule.max_bytes.0, rule.algorithm)).collect()
}

/// A machine whose speed wanders by tens of percent. A trial's first samples are slow, and a tenth are interrupted.
pub fn unsteady(seed: u64, speedup: impl Fn(&Trial) -> f64) -> impl FnMut(&Trial) -> Outcome {
    let (mut random, mut level) = (Pcg64::seed_from_u64(seed), 0.0_f64);
    move |trial| {
        level = 0.9 * level + random.random_range(-0.1..0.1);
        let mut taken = 0;
        let mut noise = || {
            let is_outlier = taken % trial.task.samples()[0] == 0 || random.random_bool(0.1);
            taken += 1;
            level.exp()
                * random.random_range(1.0..1.15)
                * if is_outlier { random.random_range(1.5..5.0) } else { 1.0 }
        };
        measured(trial, speedup(trial), &mut noise)
    }
}
