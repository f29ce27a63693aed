//! Why the agent could not go on.

use ringtune_core::Invalid;

/// Why the agent, or its ranks, could not go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request cannot be met on this node.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The engine failed in this process.
    #[error(transparent)]
    Engine(#[from] ringtune_engine::Error),
    /// The node has no GPU that works.
    #[error("{0}")]
    Gpu(String),
    /// A rank process failed, crashed or hung.
    #[error("{0}")]
    Rank(String),
    /// The tuner refused a request, or could not be reached.
    #[error("{0}")]
    Tuner(String),
    /// The caller's stop flag was set.
    #[error("interrupted")]
    Interrupted,
}

impl From<ringtune_client::Error> for Error {
    fn from(error: ringtune_client::Error) -> Self {
        match error {
            ringtune_client::Error::Invalid(invalid) => Self::Invalid(invalid),
            ringtune_client::Error::Interrupted => Self::Interrupted,
            error => Self::Tuner(error.to_string()),
        }
    }
}
