//! A sweep's finished trials, indexed as they arrive, so that no decision has to read them all.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use ringtune_api::{Finished, Offer, Outcome, Purpose, Timing, Trial};
use ringtune_core::{Algorithm, Candidate, Collective, Protocol};

use crate::cell::{Series, Site};
use crate::statistics::{log_median, median, spread};

pub(crate) type Env = BTreeMap<String, String>;
/// The settings of one collective that differ only in channels, chunks and switches.
pub(crate) type Family = (Collective, Algorithm, Option<Protocol>);

/// Fewer pairs of samples cannot show their own spread.
pub(crate) const MIN_PAIRS: usize = 5;

/// A trial of one collective whose outputs were right.
#[derive(Clone, Copy)]
pub(crate) struct Measurement<'a> {
    pub(crate) trial: &'a Trial,
    pub(crate) candidate: &'a Timing,
    pub(crate) default: &'a Timing,
}

impl<'a> Measurement<'a> {
    fn of(Finished { trial, outcome }: &'a Finished) -> Option<Self> {
        let Outcome::Measured { candidate, default } = outcome else { return None };
        Some(Self { trial, candidate, default })
    }

    /// One for each pair of neighbouring samples.
    pub(crate) fn speedups(&self) -> Vec<f64> {
        let pairs = self.default.samples_us.iter().zip(&self.candidate.samples_us);
        pairs.map(|(default, candidate)| default / candidate).collect()
    }

    pub(crate) fn median_speedup(&self) -> f64 {
        median(self.speedups()).unwrap_or(1.0)
    }

    pub(crate) fn is_honoured(&self) -> bool {
        self.trial.candidate.is_some_and(|requested| self.candidate.observed.honours(requested))
    }

    /// A request that was overruled, or that came to the default's own setting, gains nothing, whatever its time.
    pub(crate) fn took_effect(&self) -> bool {
        self.is_honoured() && self.candidate.observed != self.default.observed
    }
}

pub(crate) fn is_exploring(purpose: Purpose) -> bool {
    matches!(purpose, Purpose::Screen | Purpose::Refine)
}

pub(crate) fn site_of(trial: &Trial) -> Site {
    Site { group: trial.group, collective: trial.collective, bytes: trial.bytes.0 }
}

/// What the candidate did wrong, if anything.
pub(crate) fn fault(outcome: &Outcome, bytes: u64) -> Option<String> {
    match outcome {
        Outcome::Wrong { candidate, .. } => Some(format!("{candidate} wrong elements at {bytes} bytes")),
        Outcome::Failed { error } => Some(format!("failed at {bytes} bytes: {error}")),
        _ => None,
    }
}

/// The trials at one site.
#[derive(Default)]
pub(crate) struct SiteHistory {
    places: Vec<usize>,
    /// A trial times one or two sides: its candidate, and the default.
    pub(crate) sides: u32,
    pub(crate) samples: u32,
}

/// A sweep's finished trials by kind, with running totals.
///
/// Trials are only ever added. A round of exploring is planned from the first so many `calls`, so whatever it needs
/// can be asked for as of that count, `end`.
#[derive(Default)]
pub(crate) struct History {
    pub(crate) len: u32,
    pub(crate) last: Option<Finished>,
    /// How many of the last trials have its purpose, and how many never got their ranks going.
    pub(crate) same_purpose: usize,
    pub(crate) false_starts: usize,
    pub(crate) probes: Vec<Finished>,
    surveys: Vec<Finished>,
    pub(crate) calls: Vec<Finished>,
    pub(crate) steps: Vec<Finished>,
    pub(crate) sites: BTreeMap<Site, SiteHistory>,
    /// The default's latest time, in microseconds.
    pub(crate) default_us: BTreeMap<Site, f64>,
    /// The latest round of exploring, where it starts in `calls`, and where it ends so far.
    pub(crate) round: Option<(u32, usize)>,
    pub(crate) explored: usize,
    /// Where screening ends.
    pub(crate) screened: usize,
    /// Places in `calls`.
    faults: Vec<usize>,
    pub(crate) first_runs: BTreeMap<Family, usize>,
    /// Between the log times of two exploring trials of one setting at one site, by the later one's place.
    differences: Vec<(usize, f64)>,
    /// For each trial of a setting, the spread of its log speedups.
    pub(crate) pair_spreads: Vec<f64>,
}

impl History {
    pub(crate) fn push(&mut self, finished: Finished) {
        let purpose = finished.trial.purpose;
        let is_same_purpose = self.last.as_ref().is_some_and(|last| last.trial.purpose == purpose);
        self.same_purpose = if is_same_purpose { self.same_purpose + 1 } else { 1 };
        self.false_starts = match (&finished.outcome, purpose) {
            (Outcome::NotRun { .. }, _) | (Outcome::Failed { .. }, Purpose::Survey) => self.false_starts + 1,
            _ => 0,
        };
        (self.len, self.last) = (self.len + 1, Some(finished.clone()));
        match purpose {
            Purpose::Probe => self.probes.push(finished),
            Purpose::Survey => self.surveys.push(finished),
            Purpose::ScreenStep | Purpose::ConfirmStep => self.steps.push(finished),
            _ => self.push_call(finished),
        }
    }

    fn push_call(&mut self, finished: Finished) {
        let (trial, place) = (&finished.trial, self.calls.len());
        let site = site_of(trial);
        if is_exploring(trial.purpose) {
            self.round = self.round.filter(|(round, _)| *round == trial.round).or(Some((trial.round, place)));
            self.explored = place + 1;
            self.screened = if trial.purpose == Purpose::Screen { place + 1 } else { self.screened };
        }
        self.faults.extend(fault(&finished.outcome, site.bytes).map(|_| place));
        if let Some(found) = Measurement::of(&finished) {
            self.default_us.extend(median(found.default.samples_us.iter().copied()).map(|time| (site, time)));
            if let Some(Candidate { algorithm, protocol, .. }) = trial.candidate {
                self.first_runs.entry((site.collective, algorithm, protocol)).or_insert(place);
            }
            let log_speedups = Vec::from_iter(found.speedups().into_iter().map(f64::ln));
            if log_speedups.len() >= MIN_PAIRS && !trial.purpose.compares_processes() {
                self.pair_spreads.push(spread(&log_speedups));
            }
            if is_exploring(trial.purpose) {
                let differences = self.differences_from(found);
                self.differences.extend(differences.into_iter().flatten().map(|one| (place, one)));
            }
        }
        let own = self.sites.entry(site).or_default();
        own.places.push(place);
        own.sides += if trial.alone { 1 } else { 2 };
        own.samples += trial.samples();
        self.calls.push(finished);
    }

    /// How the default and the candidate of `found` differ from their last times at its site.
    fn differences_from(&self, found: Measurement<'_>) -> [Option<f64>; 2] {
        let earlier = self.exploring(site_of(found.trial), usize::MAX);
        let default = earlier.iter().rfind(|one| !one.default.samples_us.is_empty()).map(|one| one.default);
        let same = earlier.iter().rfind(|one| one.trial.candidate == found.trial.candidate);
        [(default, found.default), (same.map(|one| one.candidate), found.candidate)]
            .map(|(before, now)| Some(log_median(&before?.samples_us)? - log_median(&now.samples_us)?))
    }

    pub(crate) fn differences(&self, end: usize) -> Vec<f64> {
        self.differences.iter().take_while(|(place, _)| *place < end).map(|(_, one)| *one).collect()
    }

    /// The trials at `site`, with their places in `calls`.
    pub(crate) fn at(&self, site: Site) -> impl Iterator<Item = (usize, &Finished)> {
        let places = self.sites.get(&site).into_iter().flat_map(|own| &own.places);
        places.map(|place| (*place, &self.calls[*place]))
    }

    pub(crate) fn measured(&self, site: Site, wanted: impl Fn(&Trial) -> bool) -> Vec<Measurement<'_>> {
        self.at(site)
            .filter(|(_, one)| wanted(&one.trial))
            .filter_map(|(_, one)| Measurement::of(one))
            .collect()
    }

    pub(crate) fn exploring(&self, site: Site, end: usize) -> Vec<Measurement<'_>> {
        let trials = self.at(site).filter(|(place, one)| *place < end && is_exploring(one.trial.purpose));
        trials.filter_map(|(_, one)| Measurement::of(one)).collect()
    }

    pub(crate) fn confirming(&self, site: Site, candidate: Candidate) -> Vec<Measurement<'_>> {
        self.measured(site, |trial| trial.purpose == Purpose::Confirm && trial.candidate == Some(candidate))
    }

    /// The trials of a whole profile under `env`, in which `site` had this `rule`.
    pub(crate) fn verifying(&self, site: Site, rule: Option<Candidate>, env: &Env) -> Vec<Measurement<'_>> {
        self.measured(site, |trial| {
            (trial.purpose, trial.candidate, &trial.env) == (Purpose::Verify, rule, env)
        })
    }

    /// The sites of the series of `like` that have trials, within `range`.
    pub(crate) fn sites_in(&self, like: Site, range: &RangeInclusive<u64>) -> impl Iterator<Item = Site> {
        self.sites.range(like.at(*range.start())..=like.at(*range.end())).map(|(site, _)| *site)
    }

    /// The calls that failed or gave a wrong result, and what each did.
    pub(crate) fn faults(&self, end: usize) -> impl Iterator<Item = (&Finished, String)> {
        let faults =
            self.faults.iter().take_while(move |place| **place < end).map(|place| &self.calls[*place]);
        faults.filter_map(|one| Some((one, fault(&one.outcome, one.trial.bytes.0)?)))
    }

    /// What the backend offers under `env`.
    pub(crate) fn offer(&self, series: Series, env: &Env) -> Option<&Offer> {
        self.surveys.iter().find_map(|Finished { trial, outcome }| match outcome {
            Outcome::Offered { offer } if (trial.group, trial.collective) == series && trial.env == *env => {
                Some(offer)
            }
            _ => None,
        })
    }
}
