//! The runs that cannot become a rule, however fast they were.

use std::collections::{BTreeMap, BTreeSet};

use ringtune_api::{Recording, Rejection};
use ringtune_core::{Algorithm, Backend, Candidate, Collective, Protocol, Setting};

use super::samples::{Sample, samples_of};

/// What is known to have run while an output was wrong.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct WrongSetting {
    collective: Collective,
    algorithm: Option<Algorithm>,
    protocol: Option<Protocol>,
}

impl WrongSetting {
    /// When LL128 gives wrong results the hardware is at fault, so it is forbidden for every collective.
    fn forbids(&self, collective: Collective, candidate: Candidate) -> bool {
        let may_have_protocol = match (self.protocol, candidate.protocol) {
            (Some(wrong), Some(own)) => wrong == own,
            (Some(_), None) => self.algorithm.is_some(),
            (None, _) => true,
        };
        let matches = self.algorithm.is_none_or(|wrong| wrong == candidate.algorithm) && may_have_protocol;
        (matches && collective == self.collective)
            || [self.protocol, candidate.protocol] == [Some(Protocol::LL128); 2]
    }
}

/// The settings that may not become rules, and why each excluded run was left out.
#[derive(Default)]
pub(super) struct FaultySettings {
    wrong_settings: BTreeSet<WrongSetting>,
    /// The first reason, by collective and variables.
    reasons: BTreeMap<(Collective, BTreeMap<String, String>), String>,
}

impl FaultySettings {
    /// `wrong` are the wrong runs of all sweeps of the same hardware and shape.
    pub(super) fn new(runs: &[Recording], wrong: &[Recording]) -> Self {
        let mut exclusions = Self::default();
        for run in runs {
            let Some(fault) = &run.fault else { continue };
            exclusions.note(run, fault);
        }
        for run in wrong {
            exclusions.wrong_settings.extend(samples_of(run).map(|(_, sample)| WrongSetting {
                collective: run.collective,
                algorithm: sample.candidate().map(|ran| ran.algorithm),
                protocol: sample.candidate().and_then(|ran| ran.protocol).or(run.forced.protocol),
            }));
        }
        exclusions
    }

    /// Whether `candidate` may be what gave a wrong output.
    pub(super) fn forbid(&self, collective: Collective, candidate: Candidate) -> bool {
        self.wrong_settings.iter().any(|setting| setting.forbids(collective, candidate))
    }

    /// The setting of `sample` as a rule, if it differs from what ran as the `default` and may be published.
    pub(super) fn admit(&mut self, sample: &Sample<'_>, default: Option<Setting>) -> Option<Candidate> {
        let candidate = self.check(sample, default).map_err(|reason| self.note(sample.run, &reason)).ok()?;
        let is_known_to_be = |ran: Setting| {
            candidate.protocol.is_some()
                && ran.honours(candidate)
                && (ran.channels > 0 || candidate.channels.is_none())
        };
        (!default.is_some_and(is_known_to_be)).then_some(candidate)
    }

    fn check(&self, sample: &Sample<'_>, default: Option<Setting>) -> Result<Candidate, String> {
        let Recording { collective, forced, testbed, .. } = sample.run;
        let protocol = sample.candidate().and_then(|ran| ran.protocol).or(forced.protocol);
        let skips_check = forced.enables_ll128 || forced.protocol == Some(Protocol::LL128);
        if skips_check && protocol.is_none_or(|protocol| protocol == Protocol::LL128) {
            return Err("a forced LL128 skips NCCL's check of the hardware, so it is never published".into());
        }
        let candidate =
            sample.candidate().ok_or("a rule needs the algorithm that ran, which TUNING lines tell")?;
        if candidate.protocol.is_none() && forced.variables.contains_key("NCCL_PROTO") {
            return Err(
                "under a list of protocols, a rule needs the one that ran, which TUNING lines tell".into()
            );
        }
        if self.forbid(*collective, candidate) {
            return Err("the same setting may be what gave another run's wrong results".into());
        }
        if forced.pins_channels && default.map(|ran| ran.channels) < forced.channels {
            return Err(
                "a rule can only lower the channels, and the default is not known to use so many".into()
            );
        }
        if candidate.channels.is_some() && !candidate.algorithm.takes_channels(testbed.nodes) {
            return Err(format!("a rule cannot set the channels of {}", candidate.algorithm));
        }
        candidate.check(Backend::Nccl, *collective).map(|()| candidate).map_err(|invalid| invalid.problem)
    }

    fn note(&mut self, run: &Recording, reason: &str) {
        self.reasons.entry((run.collective, run.forced.variables.clone())).or_insert_with(|| reason.into());
    }

    pub(super) fn rejections(&self) -> Vec<Rejection> {
        let rejection = |((collective, env), reason)| Rejection { collective, candidate: None, env, reason };
        self.reasons.clone().into_iter().map(rejection).collect()
    }
}
