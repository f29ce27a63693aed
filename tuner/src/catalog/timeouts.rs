//! How long a fetch waits for the database.

use std::time::Duration;

use crate::error::Error;

/// Where memory has no answer.
pub(super) const TIMEOUT: Duration = Duration::from_secs(5);
/// Where memory has one that is merely not the latest, or the database is known to be down.
pub(super) const SHORT_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) async fn within<T>(
    timeout: Duration,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    tokio::time::timeout(timeout, work).await.unwrap_or(Err(Error::Silent))
}
