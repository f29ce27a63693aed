//! Sweeps claim nodes one at a time, each against a list from the API server. The cache may lack recent claims.

use std::sync::Arc;
use std::time::Instant;

use kube::ResourceExt;
use kube::api::ListParams;
use tokio::sync::MutexGuard;

use crate::Error;
use crate::context::{Listing, OperatorContext};
use crate::resources::Sweep;

/// The right to claim nodes, which one reconcile holds at a time.
///
/// A reconcile takes it, checks the queue against its list, stores the Sweep's new status, and passes it on.
pub(super) struct Turn<'a> {
    slot: MutexGuard<'a, Option<Listing>>,
    listing: Listing,
}

impl<'a> Turn<'a> {
    /// Those that were already waiting share one listing, since a listing for each would take quadratic time.
    pub(super) async fn take(context: &'a OperatorContext) -> Result<Self, Error> {
        let arrival = Instant::now();
        let mut slot = context.admission.lock().await;
        let listing = match slot.take().filter(|listing| listing.time > arrival) {
            Some(listing) => listing,
            None => Listing { time: Instant::now(), sweeps: all_sweeps(context).await? },
        };
        Ok(Self { slot, listing })
    }

    pub(super) fn sweeps(&self) -> &[Arc<Sweep>] {
        &self.listing.sweeps
    }

    /// A turn that is dropped instead may have stored anything, so the next one lists afresh.
    pub(super) fn pass_on(mut self, stored: Sweep) {
        self.listing.sweeps.retain(|sweep| sweep.uid() != stored.uid());
        self.listing.sweeps.push(Arc::new(stored));
        *self.slot = Some(self.listing);
    }
}

async fn all_sweeps(context: &OperatorContext) -> Result<Vec<Arc<Sweep>>, Error> {
    let mut sweeps = Vec::new();
    for namespace in &context.settings.namespaces {
        match context.api(namespace).list(&ListParams::default()).await {
            Ok(list) => sweeps.extend(list.into_iter().map(Arc::new)),
            // A listed namespace that has been deleted must not stop the others.
            Err(kube::Error::Api(status)) if status.is_forbidden() => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(sweeps)
}
