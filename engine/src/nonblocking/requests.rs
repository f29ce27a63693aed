//! A mailbox's sends and receives, as its callers and its thread share them.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use super::handle::{Completion, lock};
use crate::Error;
use crate::call::Extent;

/// Whom a request sends to or receives from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Peer {
    To(u32),
    From(u32),
    FromAny,
}

/// One send or receive.
pub(super) struct Request {
    pub(super) number: u64,
    pub(super) peer: Peer,
    pub(super) tag: i64,
    pub(super) memory: Extent,
    /// Set once a receive has been matched with a message.
    pub(super) sender: OnceLock<u32>,
    /// Whether anyone has waited for it. The timeout runs only then.
    pub(super) is_awaited: AtomicBool,
    pub(super) completion: Completion,
    /// Keeps the memory alive.
    _owner: Box<dyn Send + Sync>,
}

// SAFETY: the address stands for plain data, which only the holder of the mailbox's communicator touches.
unsafe impl Send for Request {}
// SAFETY: as above.
unsafe impl Sync for Request {}

impl Request {
    /// Whether it is a receive that takes this message.
    pub(super) fn accepts(&self, sender: u32, tag: i64) -> bool {
        self.tag == tag && [Peer::From(sender), Peer::FromAny].contains(&self.peer)
    }

    /// Whether a peer counts on it. A receive that no message has matched can be given up.
    fn is_transfer(&self) -> bool {
        matches!(self.peer, Peer::To(_)) || self.sender.get().is_some()
    }
}

pub(super) struct RequestState {
    /// The unfinished requests, by number.
    open: BTreeMap<u64, Arc<Request>>,
    /// The number of requests so far, and of those that have been taken.
    added: u64,
    taken: u64,
    pub(super) timeout: Duration,
    pub(super) is_closed: bool,
}

impl RequestState {
    pub(super) fn has_transfers(&self) -> bool {
        self.open.values().any(|request| request.is_transfer())
    }

    pub(super) fn has_work(&self) -> bool {
        if self.is_closed { self.has_transfers() } else { !self.open.is_empty() }
    }

    pub(super) fn has_new(&self) -> bool {
        self.open.range(self.taken..).next().is_some()
    }

    pub(super) fn is_awaited(&self) -> bool {
        self.is_closed || self.open.values().any(|request| request.is_awaited.load(SeqCst))
    }

    pub(super) fn oldest(&self) -> Option<&Request> {
        self.open.values().next().map(Arc::as_ref)
    }
}

/// Where callers leave requests for whichever thread advances them.
pub(super) struct Requests {
    pub(super) state: Mutex<RequestState>,
    pub(super) changed: Condvar,
    /// How many callers are advancing requests themselves.
    pub(super) serving_callers: AtomicUsize,
}

impl Requests {
    pub(super) fn new(timeout: Duration) -> Self {
        let state = RequestState { open: BTreeMap::new(), added: 0, taken: 0, timeout, is_closed: false };
        Self { state: Mutex::new(state), changed: Condvar::new(), serving_callers: 0.into() }
    }

    pub(super) fn add(
        &self,
        peer: Peer,
        tag: i64,
        memory: Extent,
        owner: Box<dyn Send + Sync>,
    ) -> Arc<Request> {
        let mut state = lock(&self.state);
        let number = state.added;
        let request = Arc::new(Request {
            number,
            peer,
            tag,
            memory,
            sender: OnceLock::new(),
            is_awaited: false.into(),
            completion: Completion::default(),
            _owner: owner,
        });
        state.added += 1;
        state.open.insert(number, request.clone());
        request
    }

    /// The oldest request that has not been taken yet.
    pub(super) fn take(&self) -> Option<Arc<Request>> {
        let mut state = lock(&self.state);
        let request = state.open.range(state.taken..).next()?.1.clone();
        state.taken = request.number + 1;
        Some(request)
    }

    pub(super) fn complete(&self, request: &Request) {
        lock(&self.state).open.remove(&request.number);
        request.completion.set(Ok(()));
    }

    pub(super) fn fail_all(&self, error: &Error) {
        let open = std::mem::take(&mut lock(&self.state).open);
        open.values().for_each(|request| request.completion.set(Err(error.clone())));
    }

    /// Waits for work. Returns false if the mailbox is closed and has none.
    pub(super) fn await_work(&self) -> bool {
        let waited =
            self.changed.wait_while(lock(&self.state), |state| !state.has_work() && !state.is_closed);
        waited.unwrap_or_else(PoisonError::into_inner).has_work()
    }
}
