//! The calls and the compute of one training step.

use ringtune_api::{Action, Flow, Training, Transfer};
use ringtune_engine::Call;

use super::layout::CallLayout;
use super::pattern::Expectation;

/// One rank's step under one setting. Every call reads the input buffer and writes the output buffer.
pub(crate) struct StepReplay<'a> {
    pub(crate) training: &'a Training,
    pub(crate) flows: &'a [Flow],
    pub(crate) actions: Vec<Action>,
    /// The rank's place in its group.
    pub(crate) place: u32,
}

impl<'a> StepReplay<'a> {
    pub(super) fn new(training: &'a Training, flows: &'a [Flow], place: u32) -> Self {
        Self { training, flows, actions: training.actions(flows, place), place }
    }

    pub(crate) fn layout(&self, transfer: Transfer) -> CallLayout {
        let (collective, bytes) = transfer.message();
        CallLayout::new(
            Call::new(collective, self.training.datatype),
            bytes as usize,
            self.place,
            self.training.group.ranks,
        )
    }

    pub(super) fn transfers(&self) -> impl Iterator<Item = Transfer> {
        self.actions
            .iter()
            .filter_map(|action| if let Action::Start(transfer) = action { Some(*transfer) } else { None })
    }

    /// The last call that writes the output, and what it must leave there.
    pub(super) fn ending(&self) -> (CallLayout, Expectation) {
        let last = self.transfers().filter(|transfer| !matches!(transfer, Transfer::Send(..))).last();
        let last = last.expect("every rank receives something");
        // An expectation is for a ring, in which each rank receives from the one before.
        let place = if let Transfer::Recv(source, _) = last { source + 1 } else { self.place };
        let layout = self.layout(last);
        let expectation = Expectation::new(layout.call, layout.bytes, place, self.training.group.ranks);
        (layout, expectation)
    }
}
