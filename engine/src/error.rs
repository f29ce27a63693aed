//! Why a call failed.

use std::fmt::Display;

use ringtune_core::Invalid;
use serde::{Deserialize, Serialize};

/// The kind of an [`Error`]. After any kind but `Invalid`, the communicator must be rebuilt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument, a setting or a profile cannot be used. Nothing was sent.
    Invalid,
    /// The ranks could not find or reach each other.
    Connect,
    /// A rank died, or left while it was needed.
    PeerLost,
    /// Nothing moved for the whole timeout.
    Timeout,
    /// The ranks disagree about a call or a setting.
    Mismatch,
    /// A rank called [`AbortHandle::abort`](crate::AbortHandle::abort).
    Aborted,
    /// The operating system refused a resource.
    System,
    /// There is no usable GPU, or its driver gave an error.
    Device,
}

/// A failure. One that ends the communicator is passed on, so all ranks report the first cause.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<Details>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    rank: Option<u32>,
    global_rank: Option<u32>,
    message: String,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self(Box::new(Details { kind, rank: None, global_rank: None, message: message.to_string() }))
    }

    #[cold]
    pub(crate) fn invalid(field: &str, problem: impl Display) -> Self {
        Invalid::new(field, problem).into()
    }

    pub(crate) fn system(action: &str, cause: impl Into<std::io::Error>) -> Self {
        let cause = cause.into();
        let advice = match cause.raw_os_error() {
            Some(libc::EMFILE) => "; raise the limit with `ulimit -n`",
            _ => "",
        };
        Self::new(ErrorKind::System, format!("cannot {action}: {cause}{advice}"))
    }

    pub(crate) fn with_culprit(mut self, rank: u32, global_rank: u32) -> Self {
        (self.0.rank, self.0.global_rank) = (Some(rank), Some(global_rank));
        self
    }

    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The rank at fault, where there is one, as the communicator that failed numbers it.
    pub fn rank(&self) -> Option<u32> {
        self.0.rank
    }

    /// The same rank as the whole job numbers it, and as the error's text does. The two differ after a
    /// [split](crate::Communicator::split).
    pub fn global_rank(&self) -> Option<u32> {
        self.0.global_rank
    }
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Self::new(ErrorKind::Invalid, invalid)
    }
}
