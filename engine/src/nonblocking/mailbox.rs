//! Messages with tags, and receives from any rank, as PyTorch has them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use ringtune_core::{Algorithm, Collective, DataType, Protocol, Setting, Switches};
use ringtune_telemetry::Recorder;

use super::handle::lock;
use super::matching::{Matcher, Matching, RECEIPT_TAG};
use super::requests::{Peer, Request, Requests};
use crate::control::spawn;
use crate::executor::{Advance, Need};
use crate::lane::LaneId;
use crate::options::{check_rank, check_timeout};
use crate::transport::{Connections, MessageHeader};
use crate::waiter::{PendingCalls, Waiter};
use crate::{AbortHandle, Call, Communicator, Error, ErrorKind};

/// How long the thread leaves a new request to its caller, who usually waits for it at once.
const THREAD_DELAY: Duration = Duration::from_micros(200);
/// How long a waiting caller polls while nothing moves. It is less than a waiter takes to fall asleep.
const CALLER_POLL_TIME: Duration = Duration::from_micros(500);

/// A communicator that is given over to messages with tags.
///
/// A receive takes the oldest message with its tag, from one rank or from any. It may have more room than the message
/// needs. A thread moves messages on while their callers compute. The timeout runs only for those that someone has
/// waited for, so a receive can stay posted for a whole job. Dropping this closes it, and waits for its thread.
pub struct Mailbox {
    shared: Arc<(Requests, Mutex<MailboxEngine>)>,
    thread: Option<JoinHandle<()>>,
    abort: AbortHandle,
    ranks: u32,
}

/// A send or a receive of a [`Mailbox`]. Dropping it leaves it running.
pub struct Message(Arc<Request>);

impl Message {
    /// How it has ended, if it has.
    pub fn result(&self) -> Option<Result<(), Error>> {
        self.0.completion.get()
    }

    /// The rank whose message a receive has taken.
    pub fn sender(&self) -> Option<u32> {
        self.0.sender.get().copied()
    }
}

impl Mailbox {
    /// Starts the thread, which sleeps while nothing is in flight.
    pub fn new(communicator: Communicator) -> Result<Self, Error> {
        let (abort, ranks) = (communicator.abort_handle(), communicator.ranks());
        let (requests, waiter) =
            (Requests::new(communicator.connections.timeout), communicator.waiter.for_background());
        let shared = Arc::new((
            requests,
            Mutex::new(MailboxEngine { communicator, matcher: Matcher::default(), waiter }),
        ));
        let own = shared.clone();
        let thread = spawn("messages", move || {
            let (requests, engine) = &*own;
            while requests.await_work() {
                std::thread::sleep(THREAD_DELAY);
                if requests.serving_callers.load(SeqCst) == 0 {
                    lock(engine).serve(requests, None);
                }
            }
            requests.fail_all(&Error::new(
                ErrorKind::Aborted,
                "the communicator was closed before a message came",
            ));
        })?;
        Ok(Self { shared, thread: Some(thread), abort, ranks })
    }

    /// A handle that can end this mailbox's messages.
    pub fn abort_handle(&self) -> AbortHandle {
        self.abort.clone()
    }

    /// Whether no message is on its way.
    pub fn is_idle(&self) -> bool {
        !lock(&self.shared.0.state).has_transfers()
    }

    /// Sets how long a message that is waited for may go without progress.
    pub fn set_timeout(&self, timeout: Duration) -> Result<(), Error> {
        lock(&self.shared.0.state).timeout = check_timeout("timeout", timeout)?;
        self.wake();
        Ok(())
    }

    /// Starts sending `data` to another rank. A send of more than 64 KiB ends only once a receive has taken it.
    ///
    /// # Safety
    /// `owner` must keep it valid, and nothing may write to it until the message has ended.
    pub unsafe fn send(
        &self,
        data: *const [u8],
        to: u32,
        tag: i64,
        owner: impl Send + Sync + 'static,
    ) -> Result<Message, Error> {
        self.check_peer("to", to)?;
        if tag == RECEIPT_TAG {
            return Err(Error::invalid("tag", format!("{tag} is reserved")));
        }
        Ok(self.post(Peer::To(to), tag, data.cast_mut(), Box::new(owner)))
    }

    /// Starts receiving into `data` from another rank, or from any.
    ///
    /// # Safety
    /// `owner` must keep it valid, and nothing else may use it until the message has ended.
    pub unsafe fn recv(
        &self,
        data: *mut [u8],
        from: Option<u32>,
        tag: i64,
        owner: impl Send + Sync + 'static,
    ) -> Result<Message, Error> {
        self.check_peer("from", from.unwrap_or((self.abort.rank + 1) % self.ranks))?;
        Ok(self.post(from.map_or(Peer::FromAny, Peer::From), tag, data, Box::new(owner)))
    }

    /// How one of this mailbox's messages has ended, if it does within `time`.
    pub fn wait(&self, message: &Message, time: Duration) -> Option<Result<(), Error>> {
        let (start, request) = (Instant::now(), &*message.0);
        let _blocked = self.abort.abort_state.recorder.as_deref().map(Recorder::block);
        self.serve(request, time);
        message.result().or_else(|| {
            if !request.is_awaited.swap(true, SeqCst) {
                self.wake();
            }
            request.completion.wait_timeout(time.saturating_sub(start.elapsed()))
        })
    }

    /// Lets the messages that are on their way end, and then fails the receives that have none.
    pub fn close(&self) {
        lock(&self.shared.0.state).is_closed = true;
        self.wake();
    }

    fn check_peer(&self, field: &str, peer: u32) -> Result<(), Error> {
        if peer == self.abort.rank {
            return Err(Error::invalid(field, "a rank cannot exchange messages with itself"));
        }
        check_rank(field, peer, self.ranks)
    }

    fn post(&self, peer: Peer, tag: i64, data: *mut [u8], owner: Box<dyn Send + Sync>) -> Message {
        let message = Message(self.shared.0.add(peer, tag, (data.cast(), data.len()), owner));
        if !self.serve(&message.0, Duration::ZERO) {
            self.wake();
        } else if message.result().is_none() {
            self.shared.0.changed.notify_one();
        }
        message
    }

    /// Advances all requests on this thread for up to `time`, unless another thread is doing so.
    fn serve(&self, request: &Request, time: Duration) -> bool {
        let (requests, engine) = &*self.shared;
        let Ok(mut engine) = engine.try_lock() else { return false };
        requests.serving_callers.fetch_add(1, SeqCst);
        let now = Instant::now();
        engine.serve(requests, Some(Caller { request, time, started: now, moved: now }));
        requests.serving_callers.fetch_sub(1, SeqCst);
        true
    }

    /// The thread may be idle, or asleep until a peer answers.
    fn wake(&self) {
        self.shared.0.changed.notify_one();
        self.abort.abort_state.wake();
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        self.close();
        self.thread.take().map(JoinHandle::join);
    }
}

/// Whichever thread holds its lock advances the messages.
struct MailboxEngine {
    /// It is dropped before the matcher, whose memory a connection may still refer to.
    communicator: Communicator,
    matcher: Matcher,
    /// The thread's.
    waiter: Waiter,
}

impl MailboxEngine {
    /// Advances all requests for as long as `caller` wants, or without one, until all have ended.
    fn serve(&mut self, requests: &Requests, caller: Option<Caller<'_>>) {
        let Communicator { core, connections, waiter, scratch, .. } = &mut self.communicator;
        let waiter = if caller.is_some() { waiter } else { &mut self.waiter };
        let matching = Matching { matcher: &mut self.matcher, requests, core, scratch };
        let mut turn = Turn { matching, caller, is_awaited: false };
        // After a panic too, no call may go on writing to buffers that are about to be given back.
        let finished = catch_unwind(AssertUnwindSafe(|| waiter.finish(&mut turn, connections)));
        let (roster, rank) = (connections.control.roster(), connections.control.rank());
        let panicked = |_| Err(roster.blame(rank, ErrorKind::PeerLost, "has panicked"));
        if let Err(error) = finished.unwrap_or_else(panicked) {
            self.matcher = Matcher::default();
            requests.fail_all(&connections.control.abort_state().abort(error));
        }
    }
}

/// A caller that advances messages, until its own has ended, its `time` is up, or nothing moves.
struct Caller<'a> {
    request: &'a Request,
    time: Duration,
    started: Instant,
    moved: Instant,
}

/// One thread's turn at the messages, as the waiter sees it.
struct Turn<'a> {
    matching: Matching<'a>,
    caller: Option<Caller<'a>>,
    is_awaited: bool,
}

impl PendingCalls for Turn<'_> {
    fn advance(&mut self, connections: &mut Connections) -> Result<Advance, Error> {
        let requests = self.matching.requests;
        connections.control.check()?;
        connections.timeout = lock(&requests.state).timeout;
        let has_moved = self.matching.advance(connections)?;
        let progress = if has_moved { Advance::Moved } else { Advance::Blocked };
        if let Some(Caller { request, time, started, moved }) = &mut self.caller {
            let now = Instant::now();
            *moved = if has_moved { now } else { *moved };
            let gives_up = now - *started >= *time || now - *moved >= CALLER_POLL_TIME;
            return Ok(if gives_up || request.completion.get().is_some() { Advance::Done } else { progress });
        }
        let state = lock(&requests.state);
        if !state.has_work() {
            return Ok(Advance::Done);
        }
        let was_awaited = std::mem::replace(&mut self.is_awaited, state.is_awaited());
        if !self.is_awaited {
            connections.timeout = Duration::MAX;
        }
        // A move starts the waiter's clock again. A request that came just now has no needs yet.
        let starts_clock = self.is_awaited && !was_awaited;
        Ok(if starts_clock || state.has_new() { Advance::Moved } else { progress })
    }

    fn needs(&self) -> impl Iterator<Item = (LaneId, Need)> {
        self.matching.needs()
    }

    fn header(&self) -> MessageHeader {
        let bytes = lock(&self.matching.requests.state).oldest().map_or(0, |request| request.memory.1);
        let setting = self.matching.core.last_setting.unwrap_or(Setting {
            algorithm: Algorithm::Direct,
            protocol: Protocol::Simple,
            channels: 1,
            chunk_bytes: None,
            settings: Switches::NONE,
        });
        MessageHeader::new(0, Call::new(Collective::SendRecv, DataType::U8), bytes, setting)
    }
}
