//! Times contenders in turns, and summarises their samples.

use std::fmt;

use ringtune_core::Transport;

use crate::job::Job;
use crate::library::Library;
use crate::request::TimedWork;

/// Each launch gets other pages and cores, so no one placement decides a figure.
const TURNS_PER_LAUNCH: usize = 3;

/// One contender's microseconds per call at one size, turn by turn.
pub type Samples = Vec<f64>;

pub struct Race<'a> {
    pub ranks: u32,
    pub transport: Transport,
    pub launches: usize,
    pub sizes: &'a [usize],
}

impl Race<'_> {
    /// For each size, each contender's samples. Those of one turn are taken one straight after another.
    pub fn run(&self, contenders: &[(&Library, TimedWork)]) -> Vec<Vec<Samples>> {
        let mut samples = vec![vec![Samples::new(); contenders.len()]; self.sizes.len()];
        for launch in 0..self.launches {
            let start = |(library, _): &(&Library, _)| Job::start(library, self.ranks, self.transport);
            let mut jobs: Vec<_> = contenders.iter().map(start).collect();
            for (bytes, samples) in self.sizes.iter().zip(&mut samples) {
                let calibrate = |(job, (_, work)): (&mut Job, &(_, TimedWork))| job.calibrate(*work, *bytes);
                let requests: Vec<_> = jobs.iter_mut().zip(contenders).map(calibrate).collect();
                for turn in 0..TURNS_PER_LAUNCH {
                    for place in 0..jobs.len() {
                        let index = (launch + turn + place) % jobs.len();
                        samples[index].push(jobs[index].time(&requests[index]));
                    }
                }
            }
        }
        samples
    }
}

/// The median of some values, between their quartiles.
#[derive(Clone, Copy)]
pub struct Spread {
    pub median: f64,
    quartiles: [f64; 2],
}

impl Spread {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values: Vec<_> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        let (quarter, last) = (values.len() / 4, values.len() - 1);
        let median = values[last / 2].midpoint(values[last.div_ceil(2)]);
        Self { median, quartiles: [values[quarter], values[last - quarter]] }
    }

    /// Of `above` over `below`, turn by turn.
    pub fn of_ratios(above: &[f64], below: &[f64]) -> Self {
        Self::of(above.iter().zip(below).map(|(above, below)| above / below))
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { median, quartiles: [lower, upper] } = *self;
        let places = (2.0 - median.log10().floor()).clamp(0.0, 2.0 + f64::from(median < 0.1)) as usize;
        formatter.pad(&format!("{median:.places$} ({lower:.places$}-{upper:.places$})"))
    }
}
