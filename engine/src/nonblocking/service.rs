//! Moves calls on. The progress thread does that, or a caller that would otherwise wait for it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::handle::Ending;
use super::lock;
use crate::executor::{Need, Progress};
use crate::flights::Flights;
use crate::group::Operation;
use crate::transport::{Links, Port, Stamp};
use crate::waiter::{Pending, Waiter};
use crate::{Communicator, Error, ErrorKind};

/// What stands for a group until it has ended.
#[derive(Clone)]
pub(super) struct Receipt {
    pub(super) ending: Arc<Ending>,
    pub(super) _buffers: Option<Arc<dyn Send + Sync>>,
}

#[derive(Default)]
pub(super) struct Mail {
    groups: Vec<(Vec<Operation>, Receipt)>,
    /// These, and those in flight.
    pub(super) unfinished: usize,
    pub(super) is_closed: bool,
}

#[derive(Default)]
pub(super) struct Mailbox {
    pub(super) mail: Mutex<Mail>,
    pub(super) changed: Condvar,
    /// Whether there are groups, for a loop that cannot afford the lock.
    has_groups: AtomicBool,
}

impl Mailbox {
    /// # Safety
    /// The operations' memory must stay valid until the receipt's ending is set.
    pub(super) unsafe fn post(&self, operations: Vec<Operation>, receipt: Receipt) {
        let mut mail = lock(&self.mail);
        mail.groups.push((operations, receipt));
        mail.unfinished += 1;
        self.has_groups.store(true, SeqCst);
    }

    fn take(&self) -> Vec<(Vec<Operation>, Receipt)> {
        let mut mail = lock(&self.mail);
        self.has_groups.store(false, SeqCst);
        std::mem::take(&mut mail.groups)
    }

    fn settle(&self, receipt: &Receipt, result: Result<(), Error>) {
        lock(&self.mail).unfinished -= 1;
        receipt.ending.set(result);
    }

    /// Waits until there is work, and says so, or until there will be no more.
    pub(super) fn await_work(&self) -> bool {
        let waited =
            self.changed.wait_while(lock(&self.mail), |mail| mail.unfinished == 0 && !mail.is_closed);
        waited.unwrap_or_else(PoisonError::into_inner).unfinished > 0
    }
}

pub(super) struct Service {
    flights: Flights<Receipt>,
    /// The progress thread's.
    waiter: Waiter,
    pub(super) communicator: Communicator,
}

impl Service {
    pub(super) fn new(communicator: Communicator) -> Self {
        Self { flights: Flights::default(), waiter: communicator.waiter.for_background(), communicator }
    }

    /// Returns once `own` has ended. Without one, once all groups have.
    pub(super) fn serve(&mut self, mailbox: &Mailbox, own: Option<&Arc<Ending>>) {
        loop {
            for (operations, receipt) in mailbox.take() {
                let Self { flights, communicator, .. } = self;
                // SAFETY: whoever posted them has vouched for their memory, and only `self` makes calls.
                if let Err(error) = unsafe { flights.admit(communicator, operations, receipt.clone()) } {
                    mailbox.settle(&receipt, Err(error));
                }
            }
            let is_served = || own.is_some_and(|own| own.get().is_some());
            let Communicator { links, waiter, .. } = &mut self.communicator;
            let waiter = if own.is_some() { waiter } else { &mut self.waiter };
            let mut shift = Shift { flights: &mut self.flights, mailbox, own, is_served: is_served() };
            // After a panic too, no call may go on writing to buffers that are about to be given back.
            let finished = catch_unwind(AssertUnwindSafe(|| waiter.finish(&mut shift, links)));
            let (roster, rank) = (links.control.roster(), links.control.rank());
            let panicked = |_| Err(roster.blame(rank, ErrorKind::PeerLost, "has panicked"));
            if let Err(error) = finished.unwrap_or_else(panicked) {
                let error = links.control.alarm().raise(error);
                self.flights.take_landed().for_each(|receipt| mailbox.settle(&receipt, Ok(())));
                self.flights.abandon().for_each(|receipt| mailbox.settle(&receipt, Err(error.clone())));
            }
            if is_served() || (own.is_none() && !mailbox.has_groups.load(SeqCst)) {
                return;
            }
        }
    }
}

/// The flights, until there is news for whoever serves them.
struct Shift<'a> {
    flights: &'a mut Flights<Receipt>,
    mailbox: &'a Mailbox,
    own: Option<&'a Arc<Ending>>,
    is_served: bool,
}

impl Pending for Shift<'_> {
    fn advance(&mut self, links: &mut Links) -> Result<Progress, Error> {
        let progress = self.flights.advance(links)?;
        for receipt in self.flights.take_landed() {
            self.is_served |= self.own.is_some_and(|own| Arc::ptr_eq(own, &receipt.ending));
            self.mailbox.settle(&receipt, Ok(()));
        }
        Ok(if self.is_served || self.mailbox.has_groups.load(SeqCst) { Progress::Done } else { progress })
    }

    fn needs(&self) -> impl Iterator<Item = (Port, Need)> {
        self.flights.needs()
    }

    fn stamp(&self) -> Stamp {
        self.flights.stamp()
    }
}
