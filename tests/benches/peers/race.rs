//! Times contenders in turns, and summarises their samples.

use std::fmt;

use ringtune_core::Transport;

use crate::job::Job;
use crate::library::Library;
use crate::request::{Method, Row, TimingRequest};

/// One contender's microseconds per call in one row, turn by turn.
pub type Samples = Vec<f64>;

/// How many samples are taken. Each launch gets other pages and cores, so no one placement decides a figure.
#[derive(Clone, Copy)]
pub struct Effort {
    pub launches: usize,
    pub turns_per_launch: usize,
}

pub struct Race<'a> {
    pub ranks: u32,
    pub transport: Transport,
    pub effort: Effort,
    pub rows: &'a [Row],
}

impl Race<'_> {
    /// For each row, each contender's samples. Those of one turn are taken one straight after another.
    pub fn run(&self, contenders: &[(&Library, Method)]) -> Vec<Vec<Samples>> {
        let mut samples = vec![vec![Samples::new(); contenders.len()]; self.rows.len()];
        let mut calls = vec![vec![None; contenders.len()]; self.rows.len()];
        for launch in 0..self.effort.launches {
            let start = |(library, _): &(&Library, _)| Job::start(library, self.ranks, self.transport);
            let mut jobs: Vec<_> = std::thread::scope(|scope| {
                let starting = Vec::from_iter(contenders.iter().map(|one| scope.spawn(move || start(one))));
                starting.into_iter().map(|job| job.join().unwrap()).collect()
            });
            for ((&row, samples), calls) in self.rows.iter().zip(&mut samples).zip(&mut calls) {
                for turn in 0..self.effort.turns_per_launch {
                    for place in 0..jobs.len() {
                        let index = (launch + turn + place) % jobs.len();
                        let request = TimingRequest { row, method: contenders[index].1, calls: 1 };
                        let calls = *calls[index].get_or_insert_with(|| jobs[index].calibrate(request));
                        samples[index].push(jobs[index].time(&TimingRequest { calls, ..request }));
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

/// With `{:#}`, only the median.
impl fmt::Display for Spread {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { median, quartiles: [lower, upper] } = *self;
        let places = (2.0 - median.log10().floor()).clamp(0.0, 2.0 + f64::from(median < 0.1)) as usize;
        write!(formatter, "{median:.places$}")?;
        if formatter.alternate() {
            Ok(())
        } else {
            write!(formatter, " ({lower:.places$}–{upper:.places$})")
        }
    }
}
