//! The launcher's end of the proxy thread. It tells the thread of each launch, in the order that the kernels run.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

use super::capture::LaunchStream;
use super::proxy::ProxyTransfer;
use super::proxy_thread::{ProxyRequest, ProxyThread, SharedStatus};
use super::staging::Staging;
use crate::lane::LaneId;
use crate::transport::Connections;
use crate::{Error, control};

/// It holds nothing of CUDA's, so the driver's own threads may use it.
struct ProxyRequests {
    sender: Sender<ProxyRequest>,
    unsent: Arc<AtomicU64>,
}

impl ProxyRequests {
    fn carry(&self, transfers: Vec<ProxyTransfer>) {
        self.unsent.fetch_add(transfers.len() as u64, Relaxed);
        // The thread ends only once this sender is gone.
        let _ = self.sender.send(ProxyRequest::Carry(transfers));
    }
}

/// Dropping it ends the thread, once all data has left.
pub(super) struct ProxyHandle {
    running: Option<(Arc<ProxyRequests>, JoinHandle<()>)>,
    /// Each request that a stream or a graph has yet to make holds a reference.
    deferred: Arc<()>,
}

impl ProxyHandle {
    pub(super) fn start(connections: Connections, shared: Arc<SharedStatus>) -> Result<Self, Error> {
        let ((sender, requests), unsent) = (mpsc::channel(), shared.unsent.clone());
        let proxy = ProxyThread::new(connections, shared);
        let thread = control::spawn("gpu", move || proxy.run(&requests))?;
        Ok(Self {
            running: Some((Arc::new(ProxyRequests { sender, unsent }), thread)),
            deferred: Arc::default(),
        })
    }

    fn requests(&self) -> &Arc<ProxyRequests> {
        &self.running.as_ref().expect("the thread runs until this is dropped").0
    }

    pub(super) fn stage(&self, lane_id: LaneId, staging: Staging) {
        let _ = self.requests().sender.send(ProxyRequest::Stage(lane_id, staging));
    }

    /// Announces the kernel that is next on `stream`, which must already wait for earlier ones on the same lanes.
    ///
    /// A replay involves no call of ours, so a graph makes the request itself, from a host node. While such a graph
    /// exists, other launches do so too, or their requests would overtake those of replays that are still queued.
    pub(super) fn carry(
        &mut self,
        transfers: Vec<ProxyTransfer>,
        stream: &LaunchStream,
    ) -> Result<(), Error> {
        if stream.capture.is_none() && Arc::get_mut(&mut self.deferred).is_some() {
            self.requests().carry(transfers);
            return Ok(());
        }
        // After a fault on the GPU the driver never makes the call, which must not keep the thread alive.
        let (requests, deferred) = (Arc::downgrade(self.requests()), self.deferred.clone());
        stream.run_on_host(move || {
            let _counted = &deferred;
            requests.upgrade().inspect(|requests| requests.carry(transfers.clone()));
        })
    }
}

impl Drop for ProxyHandle {
    fn drop(&mut self) {
        if let Some((requests, thread)) = self.running.take() {
            drop(requests);
            let _ = thread.join();
        }
    }
}
