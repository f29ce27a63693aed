//! Arithmetic on the host's cores.

use std::hint::black_box;
use std::sync::mpsc;
use std::time::Instant;

use crate::Error;

/// Calibration runs are short, so that some are not interrupted even where ranks share cores.
const TRIAL_ROUNDS: u64 = 20_000;
const TRIALS: usize = 50;

#[derive(Clone, Copy)]
pub(crate) struct CpuLoad {
    rounds_per_micro: f64,
}

#[inline(never)]
fn work(rounds: u64) {
    let mut sums = black_box([1.0_f32; 32]);
    for _ in 0..rounds {
        sums.iter_mut().for_each(|sum| *sum = *sum * 0.999 + 0.001);
    }
    black_box(sums);
}

impl CpuLoad {
    pub(crate) fn calibrate() -> Self {
        let time = |_| {
            let start = Instant::now();
            work(black_box(TRIAL_ROUNDS));
            start.elapsed()
        };
        let fastest = (0..TRIALS).map(time).min().unwrap_or_default();
        Self { rounds_per_micro: TRIAL_ROUNDS as f64 * 1e3 / fastest.as_nanos().max(1) as f64 }
    }

    /// Lends `step` a function that computes for so many microseconds on each of `threads`, and waits for them all.
    pub(crate) fn with_threads<R>(
        self,
        threads: u32,
        step: impl FnOnce(&dyn Fn(u64)) -> Result<R, Error>,
    ) -> Result<R, Error> {
        std::thread::scope(|scope| {
            let ((done, finished), mut helpers) = (mpsc::channel(), Vec::new());
            for done in std::iter::repeat_n(done, threads as usize - 1) {
                let (helper, orders) = mpsc::channel();
                let serve = move || orders.into_iter().map(work).try_for_each(|()| done.send(()));
                let started = std::thread::Builder::new().spawn_scoped(scope, serve);
                started.map_err(|error| Error::Rank(format!("cannot start a thread: {error}")))?;
                helpers.push(helper);
            }
            step(&|micros| {
                let rounds = (micros as f64 * self.rounds_per_micro) as u64;
                let asked = helpers.iter().filter(|helper| helper.send(rounds).is_ok()).count();
                work(rounds);
                finished.iter().take(asked).count();
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use rustix::time::{ClockId, clock_gettime};

    use super::*;

    #[test]
    fn computing_uses_the_core_and_does_not_sleep() {
        let used = || clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or(std::time::Duration::ZERO);
        let (cores, before) = (CpuLoad::calibrate(), used());
        cores.with_threads(3, |compute| Ok([compute(20_000), compute(20_000)])).unwrap();
        assert!((used() - before).as_millis() >= 10);
    }
}
