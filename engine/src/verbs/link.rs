//! One lane's queue pairs and registered slots.

use std::ffi::CStr;
use std::io;
use std::os::fd::RawFd;
use std::ptr::{null_mut, slice_from_raw_parts};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::adapter::{Access, Adapter, MemoryRegion, PortAddress};
use super::layout::LinkLayout;
use super::queues::{CompletionQueues, QueuePair, RECEIVE_DEPTH, SEND_DEPTH};
use super::sys::{self, Completion, Segment, SendRequest, VerbsObject};
use crate::pages::Pages;

/// A send queue frees its entries only at a completion, so every so many requests ask for one.
const SIGNAL_EVERY: u64 = SEND_DEPTH / 2;
const RECEIVE_BATCH: usize = 16;
/// A probe gives up after about a second: seven tries of 134 ms. Soft-RoCE would take 7 retries to mean for ever.
const PROBE_PATIENCE: (u8, u8) = (15, 6);
/// The id of a flush. Those of writes hold their pair's index in their lowest byte.
const FLUSH_ID: u64 = u64::MAX;

/// All that a peer needs to connect to a [`Link`], and to write its slots.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct LinkAddress {
    port: PortAddress,
    pair_number: u32,
    first_packet: u32,
    memory: RemoteMemory,
}

/// A place in a peer's registered memory.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct RemoteMemory {
    pub(crate) address: u64,
    pub(crate) key: u32,
}

/// A one-sided write. The peer learns of it through a completion, which holds `immediate`.
pub(crate) struct Write<'a> {
    pub(crate) from: &'a [Segment],
    pub(crate) to: RemoteMemory,
    pub(crate) immediate: [u8; 4],
    /// Whether the processor should copy the data into the request, if that has room for it.
    pub(crate) is_inline: bool,
    /// Whether [`Link::has_completed`] will be asked about it.
    pub(crate) is_awaited: bool,
}

/// Why a link has stopped.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum LinkFault {
    /// Its own adapter did not take a request.
    #[error("{0}")]
    Refused(String),
    /// A request has failed on its way.
    #[error("{0}")]
    Undelivered(String),
}

/// The work that a link has given its adapter.
#[derive(Clone, Copy, Default)]
pub(crate) struct LinkCounts {
    pub(crate) requests: u64,
    pub(crate) inline_requests: u64,
    pub(crate) completions: u64,
}

struct CountedPair {
    pair: QueuePair,
    /// The requests that were posted, up to the last one that asked for a completion, and that have completed.
    posted: u64,
    signaled: u64,
    completed: u64,
    /// The peer's writes since receive requests were last added.
    arrived: usize,
}

/// One end of a lane over RDMA: slots that the peer can write, and queue pairs to write the peer's through.
///
/// [`Self::new`] makes the first pair. The two ends swap their addresses, and each calls [`Self::connect`]. From then on
/// no method returns an error. The first one is kept in [`Self::failure`], and later writes are dropped.
pub(crate) struct Link {
    // They are dropped in this order, so the adapter lets go of the memory before that is unmapped.
    pairs: Vec<CountedPair>,
    /// Connected to itself, to read GPU memory.
    loopback: Option<QueuePair>,
    queues: CompletionQueues,
    region: MemoryRegion,
    memory: Pages,
    pub(crate) adapter: Arc<Adapter>,
    pub(crate) layout: LinkLayout,
    first_packet: u32,
    /// The ACK timeout and the retries.
    patience: (u8, u8),
    peer: Option<LinkAddress>,
    is_flushing: bool,
    pub(crate) failure: Option<LinkFault>,
    pub(crate) counts: LinkCounts,
}

impl Link {
    /// The link of a lane, or without one, of a probe.
    pub(crate) fn new(adapter: Arc<Adapter>, lane: Option<usize>) -> Result<Self, String> {
        let layout = LinkLayout::of(lane);
        let memory = Pages::private(layout.bytes()).map_err(|error| error.to_string())?;
        // SAFETY: the link drops the region before the memory.
        let region =
            unsafe { adapter.register(slice_from_raw_parts(memory.at(0), layout.bytes()), Access::Write) }?;
        let queues = CompletionQueues::new(&adapter)
            .map_err(|error| adapter.failure("make a completion queue", &error))?;
        let mut link = Self {
            pairs: Vec::new(),
            loopback: None,
            queues,
            region,
            memory,
            layout,
            // Packets of an earlier connection between the same two numbers are then refused.
            first_packet: getrandom::u32().map_err(|error| error.to_string())? >> 8,
            patience: lane.map_or(PROBE_PATIENCE, |_| (adapter.options.ack_timeout, adapter.options.retries)),
            adapter,
            peer: None,
            is_flushing: false,
            failure: None,
            counts: LinkCounts::default(),
        };
        link.add_pair();
        link.check().map(|()| link)
    }

    pub(crate) fn address(&self) -> LinkAddress {
        let memory = RemoteMemory { address: self.at(0) as u64, key: self.region.remote_key };
        LinkAddress {
            port: self.adapter.address,
            pair_number: self.pair_number(0),
            first_packet: self.first_packet,
            memory,
        }
    }

    pub(crate) fn connect(&mut self, peer: LinkAddress) -> Result<(), String> {
        self.peer = Some(peer);
        self.connect_pair(0, peer.pair_number);
        self.check()
    }

    fn check(&self) -> Result<(), String> {
        self.failure.as_ref().map_or(Ok(()), |fault| Err(fault.to_string()))
    }

    fn peer(&self) -> &LinkAddress {
        self.peer.as_ref().expect("a link is connected before it is used")
    }

    fn record<T>(&mut self, action: &str, result: io::Result<T>) -> Option<T> {
        result
            .map_err(|error| {
                _ = self
                    .failure
                    .get_or_insert_with(|| LinkFault::Refused(self.adapter.failure(action, &error)))
            })
            .ok()
    }

    pub(crate) fn pairs(&self) -> usize {
        self.pairs.len()
    }

    pub(crate) fn pair_number(&self, index: usize) -> u32 {
        self.pairs[index].pair.number
    }

    /// Makes one more queue pair, and says whether that worked.
    pub(crate) fn add_pair(&mut self) -> bool {
        let made = QueuePair::new(&self.adapter, &self.queues, sys::ACCESS_REMOTE_WRITE).and_then(|pair| {
            pair.expect_writes::<RECEIVE_DEPTH>(&self.adapter, self.pairs.len() as u64)?;
            Ok(CountedPair { pair, posted: 0, signaled: 0, completed: 0, arrived: 0 })
        });
        self.record("make a queue pair", made).map(|pair| self.pairs.push(pair)).is_some()
    }

    pub(crate) fn connect_pair(&mut self, index: usize, peer_number: u32) {
        let LinkAddress { port, first_packet, .. } = *self.peer();
        let packets = [self.first_packet, first_packet];
        let connected =
            self.pairs[index].pair.connect(&self.adapter, (port, peer_number), packets, self.patience);
        self.record("connect a queue pair", connected);
    }

    /// Destroys the queue pairs. After that the adapter neither reads nor writes anything for this link.
    pub(crate) fn close(&mut self) {
        (self.pairs, self.loopback) = (Vec::new(), None);
        self.failure
            .get_or_insert_with(|| LinkFault::Refused("the connection was closed after a failure".into()));
    }

    #[inline]
    pub(crate) fn at(&self, offset: usize) -> *mut u8 {
        self.memory.at(offset)
    }

    #[inline]
    pub(crate) fn segment(&self, offset: usize, length: usize) -> Segment {
        Segment { address: self.at(offset) as u64, length: length as u32, key: self.region.local_key }
    }

    #[inline]
    pub(crate) fn remote(&self, offset: usize) -> RemoteMemory {
        let memory = self.peer().memory;
        RemoteMemory { address: memory.address + offset as u64, ..memory }
    }

    /// Posts `write` on pair `index`, and returns its place among that pair's requests.
    ///
    /// # Safety
    /// An inline write's segments must be readable by the processor.
    #[inline]
    pub(crate) unsafe fn write(&mut self, index: usize, write: Write<'_>) -> u64 {
        // A full queue holds requests whose acknowledgements are late. They come, or the retries run out.
        while self.failure.is_none() && self.pairs[index].posted - self.pairs[index].completed >= SEND_DEPTH {
            self.poll_sends();
        }
        if self.failure.is_some() {
            return u64::MAX;
        }
        let counted = &mut self.pairs[index];
        counted.posted += 1;
        let (place, mut flags) = (counted.posted, 0);
        if write.is_awaited || place - counted.signaled >= SIGNAL_EVERY {
            (counted.signaled, flags) = (place, sys::SEND_SIGNALED);
        }
        let length: usize = write.from.iter().map(|segment| segment.length as usize).sum();
        if write.is_inline && length <= counted.pair.inline_capacity {
            flags |= sys::SEND_INLINE;
            self.counts.inline_requests += 1;
        }
        self.counts.requests += 1;
        let mut request = SendRequest {
            immediate: write.immediate,
            ..request(place << 8 | index as u64, sys::WRITE_WITH_IMMEDIATE, flags, write.from, write.to)
        };
        // SAFETY: the caller vouches for inline segments.
        let posted = unsafe { counted.pair.post(&self.adapter, &mut request) };
        self.record("post a write", posted);
        place
    }

    /// Whether the peer's adapter has acknowledged pair `index`'s requests up to `place`.
    pub(crate) fn has_completed(&self, index: usize, place: u64) -> bool {
        place <= self.pairs.get(index).map_or(0, |counted| counted.completed)
    }

    /// Whether it has acknowledged all of them.
    pub(crate) fn is_idle(&self, index: usize) -> bool {
        self.pairs.get(index).is_none_or(|counted| counted.completed == counted.posted)
    }

    /// Starts to read a byte of GPU `memory` through this rank's own adapter. A completion only says that writes have left
    /// the adapter for the GPU, but a read does not overtake them.
    pub(crate) fn start_flush(&mut self, memory: RemoteMemory) {
        if self.loopback.is_none() && self.failure.is_none() {
            let made =
                QueuePair::new(&self.adapter, &self.queues, sys::ACCESS_REMOTE_READ).and_then(|pair| {
                    let itself = (self.adapter.address, pair.number);
                    pair.connect(&self.adapter, itself, [self.first_packet; 2], self.patience).map(|()| pair)
                });
            self.loopback = self.record("make a queue pair to flush GPU memory", made);
        }
        self.is_flushing = true;
        let sink = [self.segment(self.layout.spare_byte(), 1)];
        let Some(loopback) = &self.loopback else { return };
        // SAFETY: it is not inline.
        let posted = unsafe {
            loopback.post(&self.adapter, &mut request(FLUSH_ID, sys::READ, sys::SEND_SIGNALED, &sink, memory))
        };
        self.counts.requests += 1;
        self.record("flush GPU memory", posted);
    }

    pub(crate) fn is_flushing(&self) -> bool {
        self.is_flushing
    }

    /// Takes the completions of this rank's own requests. One that fails has a completion even if it asked for none.
    pub(crate) fn poll_sends(&mut self) {
        while let Some(completion) = self.poll(|queues| &queues.sends) {
            if completion.status != 0 {
                self.fail(completion);
            } else if completion.id == FLUSH_ID {
                self.is_flushing = false;
            } else if let Some(counted) = self.pairs.get_mut(completion.id as u8 as usize) {
                counted.completed = completion.id >> 8;
            }
        }
    }

    /// The next of the peer's writes that has arrived: its pair, and its immediate value.
    #[inline]
    pub(crate) fn next_arrival(&mut self) -> Option<(usize, [u8; 4])> {
        loop {
            let completion = self.poll(|queues| &queues.receives)?;
            if completion.status != 0 {
                // These are only cancelled. The cause is among the sends.
                self.poll_sends();
                self.fail(completion);
                continue;
            }
            let counted = self.pairs.get_mut(completion.id as usize)?;
            counted.arrived = (counted.arrived + 1) % RECEIVE_BATCH;
            if counted.arrived == 0 {
                let posted = counted.pair.expect_writes::<RECEIVE_BATCH>(&self.adapter, completion.id);
                self.record("post receive requests", posted);
            }
            return Some((completion.id as usize, completion.immediate));
        }
    }

    #[inline]
    fn poll(&mut self, queue: fn(&CompletionQueues) -> &VerbsObject<std::ffi::c_void>) -> Option<Completion> {
        let polled = CompletionQueues::poll(&self.adapter, queue(&self.queues));
        self.record("poll for completions", polled)?.inspect(|_| self.counts.completions += 1)
    }

    #[cold]
    fn fail(&mut self, Completion { status, vendor_error, .. }: Completion) {
        // SAFETY: the library gives static text for any number.
        let words =
            unsafe { CStr::from_ptr((self.adapter.verbs.ibv_wc_status_str)(status)) }.to_string_lossy();
        self.failure.get_or_insert_with(|| {
            LinkFault::Undelivered(format!("{words} (status {status}, vendor error {vendor_error})"))
        });
    }

    /// A descriptor that becomes readable at the next completion, and whether that is certain.
    pub(crate) fn arm(&self) -> (RawFd, bool) {
        self.queues.arm(&self.adapter)
    }
}

#[inline]
fn request(id: u64, operation: u32, flags: u32, local: &[Segment], remote: RemoteMemory) -> SendRequest {
    SendRequest {
        id,
        next: null_mut(),
        segments: local.as_ptr(),
        segment_count: local.len() as i32,
        operation,
        flags,
        immediate: [0; 4],
        remote_address: remote.address,
        remote_key: remote.key,
        other_operations: [0; 9],
    }
}
