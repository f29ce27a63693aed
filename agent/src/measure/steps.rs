//! One rank's part of a trial that replays a workload's step.

use std::collections::BTreeSet;

use ringtune_api::{Flow, Outcome, StepTask, Training};
use ringtune_core::Setting;
use ringtune_engine::Call;

use super::executor::{CallBuffer, CallOptions};
use super::harness::Harness;
use super::layout::CallLayout;
use super::pattern::{POISON, TestData};
use super::replay::StepReplay;
use crate::Error;

impl Harness {
    /// Checks the candidate's calls, and times its step in turns with the framework's default.
    pub(crate) fn run_steps(
        &mut self,
        number: u32,
        task: &StepTask,
        training: &Training,
    ) -> Result<Outcome, Error> {
        let step = &task.step;
        let (default, place) = (training.default_flows(), training.group.place(self.control.rank()));
        let replays = [&step.flows, &default].map(|flows| StepReplay::new(training, flows, place));
        let (mut wrong, mut observed) = ([0; 2], Vec::new());
        let largest =
            replays.iter().flat_map(StepReplay::transfers).map(|one| one.message().1).max().unwrap_or(0)
                as usize;
        self.executor.prepare(training.group, largest)?;
        for flow in &step.flows {
            observed.push(self.check_calls(training, *flow, &mut wrong[0])?);
        }
        // Siblings and trials get different data, so that a mix-up or a stale output shows.
        let offset =
            (training.group.leader(self.control.rank()) + number) as usize * training.datatype.bytes();
        let endings = replays.each_ref().map(StepReplay::ending);
        let own = TestData::of_rank(endings[0].0.call, place, training.group.ranks);
        self.executor.prepare(training.group, largest)?;
        self.executor.fill(CallBuffer::Input, 0..largest, &own.rotated(offset))?;

        let mut samples = [Vec::new(), Vec::new()];
        let is_fresh = !std::mem::replace(&mut self.has_replayed, true);
        for repeat in 0..=task.repeats {
            // Going first in turns cancels drift. Repeat 0 warms up, which the default needs only once.
            for side in [0, 1]
                .map(|side| (side + repeat as usize) % 2)
                .into_iter()
                .take(if repeat > 0 || is_fresh { 2 } else { 1 })
            {
                let (CallLayout { result, .. }, expectation) = &endings[side];
                let is_checked = repeat <= 1 || self.executor.reads_cheaply(result.len());
                if is_checked {
                    self.executor.fill(CallBuffer::Output, result.clone(), &[POISON; 4096])?;
                }
                let elapsed = self.executor.time_step(&mut self.control, &replays[side])?;
                samples[side].extend((repeat > 0).then(|| elapsed.as_nanos().max(1) as f64 / 1e3));
                if is_checked {
                    self.executor.read_output(result.clone(), &mut |place, piece| {
                        wrong[side] += expectation.count_wrong(piece, place, result.len(), offset);
                    })?;
                }
            }
        }
        let [candidate_us, default_us] = samples;
        Ok(match wrong {
            [0, 0] => Outcome::Stepped { observed, candidate_us, default_us },
            [candidate, default] => Outcome::Wrong { candidate, default },
        })
    }

    /// Checks the flow's smallest, typical and largest call one by one, and returns what the largest ran with.
    fn check_calls(&mut self, training: &Training, flow: Flow, wrong: &mut u64) -> Result<Setting, Error> {
        let (sizes, call) = (training.messages(flow), Call::new(flow.collective, training.datatype));
        let ends = sizes.iter().min().into_iter().chain(sizes.iter().max()).copied();
        let mut observed = None;
        for bytes in BTreeSet::from_iter(ends.chain([training.typical_message(flow)])) {
            let mut measurement = self.measurement(training.group, call, bytes)?;
            let options = CallOptions { candidate: flow.candidate, in_place: false };
            // Frameworks call in place, and only the rules of the size sweep have been checked that way.
            if flow.candidate.is_some() && CallOptions::can_be_in_place(flow.collective) {
                *wrong += measurement.check(CallOptions { in_place: true, ..options })?.0;
            }
            let (found, setting) = measurement.check(options)?;
            (*wrong, observed) = (*wrong + found, Some(setting));
        }
        Ok(observed.expect("a flow has a typical call"))
    }
}
