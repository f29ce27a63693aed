//! Why the tuner refused a request, or could not serve it.

use ringtune_core::Invalid;

/// Why the tuner refused a request, or could not serve it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request is wrong in itself.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// It names something that does not exist.
    #[error("{0}")]
    NotFound(String),
    /// It does not fit what has happened so far.
    #[error("{0}")]
    Conflict(String),
    /// It needs samples that have expired.
    #[error("{0}")]
    Expired(String),
    /// It would pin a job to a revision of the caller's choice, and carries no token.
    #[error("pinning a job to a named revision needs the tuner's RINGTUNE_READ_TOKEN or RINGTUNE_TOKEN")]
    NeedsToken,
    /// It needs a new pin, there are as many as are allowed, and the caller has made its share of them.
    #[error(
        "the tuner holds {0} pins, which is its limit, and this address has had its share; raise its --max-pins, or \
         lower --keep-pins-days"
    )]
    TooManyPins(u64),
    /// It would publish a revision that jobs cannot be given.
    #[error("the next revision would take {bytes} bytes, and the limit is {limit}")]
    RevisionTooLarge {
        /// The size of its profiles as JSON.
        bytes: usize,
        /// The largest size allowed.
        limit: usize,
    },
    /// The database cannot be opened or upgraded.
    #[error("{0}")]
    Open(String),
    /// The database has tables that this version does not know.
    #[error("{0}")]
    Incompatible(String),
    /// The database has not answered in time.
    #[error("the database does not answer")]
    Silent,
    /// The database failed.
    #[error("the database failed: {0}")]
    Database(sqlx::Error),
    /// The database holds something that this version cannot read.
    #[error("the database holds a value that cannot be read: {0}")]
    Unreadable(String),
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}
