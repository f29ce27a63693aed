//! The state that a rank keeps between measurements.

use ringtune_api::Group;
use ringtune_core::{Profile, Shape, Transport};
use ringtune_engine::{Call, Communicator};
use serde::{Deserialize, Serialize};

use super::executor::Executor;
use super::measurement::CallUnderTest;
use crate::Error;

/// What ranks find when they connect.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JobInfo {
    /// The job's shape.
    pub shape: Shape,
    /// The engine's transport, if the engine is what is measured.
    pub transport: Option<Transport>,
    /// The digest of the profile in use.
    pub profile: Option<String>,
}

/// Checks and times one backend on one rank.
///
/// A rank process makes one after it has connected, and calls a `run_` method for each request. Every rank must make
/// the same calls in the same order.
pub struct Harness {
    pub(super) control: Communicator,
    pub(super) executor: Box<dyn Executor>,
    pub(super) has_replayed: bool,
}

impl Harness {
    pub(crate) fn with(control: Communicator, executor: Box<dyn Executor>) -> Self {
        Self { control, executor, has_replayed: false }
    }

    /// What the ranks found when they connected.
    pub fn facts(&self) -> JobInfo {
        let (control, backend) = (&self.control, self.executor.backend());
        JobInfo {
            shape: Shape { backend, ..control.shape() },
            transport: backend.capabilities().uses_transports.then(|| control.transport()),
            profile: self.executor.profile(control).map(Profile::content_digest),
        }
    }

    pub(crate) fn control(&mut self) -> &mut Communicator {
        &mut self.control
    }

    pub(super) fn measurement(
        &mut self,
        group: Group,
        call: Call,
        bytes: u64,
    ) -> Result<CallUnderTest<'_>, Error> {
        self.executor.prepare(group, bytes as usize)?;
        Ok(CallUnderTest::new(&mut self.control, &mut *self.executor, group, call, bytes as usize))
    }
}
