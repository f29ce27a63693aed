//! The trials that a stage wants to run.

use ringtune_api::{Finished, Outcome, Purpose, Trial};
use ringtune_core::{Candidate, Profile, Size};

use crate::cell::Site;
use crate::history::{Env, History, is_exploring};

/// A live sweep's samples are made so short that its budget holds about this many for each cell.
pub(crate) const SAMPLES_PER_CELL: f64 = 800.0;

/// How many samples of each side a trial takes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Repeats {
    pub(crate) exploring: u32,
    /// The least. A small gain gets more.
    pub(crate) confirming: u32,
}

impl Repeats {
    pub(crate) fn new(samples_per_cell: f64) -> Self {
        Self {
            exploring: (samples_per_cell / 100.0).clamp(1.0, 5.0) as u32,
            confirming: (samples_per_cell / 15.0).clamp(1.0, 21.0) as u32,
        }
    }
}

/// A trial that could run next.
#[derive(Debug, Clone, Copy)]
pub(crate) struct PlannedTrial {
    pub(crate) purpose: Purpose,
    pub(crate) site: Site,
    pub(crate) candidate: Option<Candidate>,
    pub(crate) round: u32,
    pub(crate) repeats: u32,
    /// Leaves the default untimed.
    pub(crate) alone: bool,
}

impl PlannedTrial {
    pub(crate) fn new(purpose: Purpose, site: Site, candidate: Option<Candidate>, repeats: u32) -> Self {
        Self { purpose, site, candidate, round: 0, repeats, alone: false }
    }
}

/// The trial to run now, what its processes need, and how many trials its stage has left.
pub(crate) struct Plan {
    pub(crate) next: PlannedTrial,
    pub(crate) remaining: usize,
    pub(crate) env: Env,
    pub(crate) profiles: Vec<Profile>,
}

impl Plan {
    /// `trials` come most urgent first.
    pub(crate) fn new(trials: &[PlannedTrial], env: &Env) -> Option<Self> {
        Some(Self { next: *trials.first()?, remaining: trials.len(), env: env.clone(), profiles: Vec::new() })
    }

    pub(crate) fn into_trial(self, history: &History, sample_micros: u32) -> Trial {
        let launch = history
            .last
            .as_ref()
            .map_or(0, |last| last.trial.launch + u32::from(!self.can_follow(last, history)));
        let PlannedTrial { purpose, site, candidate, round, repeats, alone } = self.next;
        Trial {
            number: history.len,
            launch,
            purpose,
            group: site.group,
            collective: site.collective,
            bytes: Size(site.bytes),
            candidate,
            env: self.env,
            profiles: self.profiles,
            round,
            repeats,
            alone,
            sample_micros,
            step: None,
        }
    }

    /// Whether it can run in the processes of the `last` trial. Where memory lands and which cores ranks get can favour
    /// a setting for a process's whole life, so a second confirmation needs new processes.
    fn can_follow(&self, Finished { trial: last, outcome }: &Finished, history: &History) -> bool {
        let PlannedTrial { purpose, site, candidate, .. } = self.next;
        let is_repeat = !is_exploring(purpose)
            && history
                .at(site)
                .any(|(_, one)| (one.trial.launch, one.trial.candidate) == (last.launch, candidate));
        matches!(outcome, Outcome::Measured { .. } | Outcome::Offered { .. } | Outcome::Linked { .. })
            && (last.purpose == purpose || (is_exploring(last.purpose) && is_exploring(purpose)))
            && !is_repeat
            && (&last.env, &last.profiles) == (&self.env, &self.profiles)
    }
}
