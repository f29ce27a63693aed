//! Why a request failed.

use ringtune_core::Invalid;

/// Why a request failed.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument is wrong. Nothing was sent.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The tuner understood, and said no.
    #[error("the tuner refused: {detail} (HTTP {status})")]
    Refused {
        /// The HTTP status.
        status: u16,
        /// The tuner's reason.
        detail: String,
    },
    /// The tuner could not be reached, or could not serve.
    #[error("{0}")]
    Unavailable(String),
    /// The answer is not what a tuner sends.
    #[error("cannot read the tuner's answer: {0}")]
    Unreadable(String),
    /// The caller's stop flag was set.
    #[error("interrupted")]
    Interrupted,
}
