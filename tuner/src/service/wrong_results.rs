//! Keeping a rollback or an undo from bringing back a rule that has given wrong results.

use std::collections::BTreeSet;

use ringtune_core::Profile;
use ringtune_search::Disqualification;
use sqlx::AnyConnection;

use super::imports::runs_with_faults;
use crate::Error;
use crate::import::Evaluation;
use crate::revision::withdraw;
use crate::store::{lineage, sweeps};

/// `profiles` without the rules that imports, or sweeps that have run `since`, found wrong. What the `current`
/// profiles have has been confirmed again, and stays.
pub(super) async fn without_wrong_rules(
    connection: &mut AnyConnection,
    cluster: &str,
    mut profiles: Vec<Profile>,
    (current, since): (&[Profile], i64),
) -> Result<Vec<Profile>, Error> {
    for (id, finished) in lineage::wrong_trials(connection, cluster, since).await? {
        let sweep = sweeps::read(connection, &id).await?;
        for wrong in Disqualification::for_wrong_result(&finished) {
            if withdraw(current.to_vec(), &sweep, &wrong).is_none() {
                profiles = withdraw(profiles.clone(), &sweep, &wrong).unwrap_or(profiles);
            }
        }
    }
    for run in runs_with_faults(connection, cluster).await? {
        Evaluation::new(run.testbed.clone(), &[], &[run], &BTreeSet::new())?.withdraw_wrong(&mut profiles);
    }
    Ok(profiles)
}
