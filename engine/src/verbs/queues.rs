//! Queue pairs, and the queues of their completions.

use std::ffi::c_void;
use std::io;
use std::os::fd::{BorrowedFd, RawFd};
use std::ptr::{null, null_mut};

use bytemuck::Zeroable;
use ringtune_core::MAX_QUEUE_PAIRS;
use rustix::fs::{OFlags, fcntl_setfl};

use super::adapter::{Adapter, PortAddress};
use super::sys::{
    self, AddressVector, Capacity, Completion, EventChannel, Pair, PairAttributes, PairSetup, ReceiveRequest,
    SendRequest, VerbsObject, checked,
};

pub(super) const SEND_DEPTH: u64 = 64;
/// Without a credit, a peer posts fewer than 30 writes. This leaves room to replace their requests in batches.
pub(super) const RECEIVE_DEPTH: usize = 64;
/// The inline capacities to ask for. An adapter refuses one that it does not have.
const INLINE_CAPACITIES: [u32; 5] = [512, 256, 96, 48, 0];

/// Where the work of a link's queue pairs completes, and a descriptor to sleep on until it does.
///
/// Its methods must be given the adapter that it was made on, which must outlive it.
pub(super) struct CompletionQueues {
    pub(super) sends: VerbsObject<c_void>,
    pub(super) receives: VerbsObject<c_void>,
    channel: VerbsObject<EventChannel>,
}

impl CompletionQueues {
    pub(super) fn new(adapter: &Adapter) -> io::Result<Self> {
        let (verbs, context) = (adapter.verbs, adapter.context.raw());
        // SAFETY: the context is open, and the queues are dropped before their channel.
        unsafe {
            let channel =
                VerbsObject::new((verbs.ibv_create_comp_channel)(context), verbs.ibv_destroy_comp_channel)?;
            fcntl_setfl(BorrowedFd::borrow_raw((*channel.raw()).fd), OFlags::NONBLOCK)?;
            // A pair that fails completes all of its requests at once. One more pair may flush GPU memory.
            let queue = |depth: i32| {
                let entries = depth * (i32::from(MAX_QUEUE_PAIRS) + 1);
                VerbsObject::new(
                    (verbs.ibv_create_cq)(context, entries, null_mut(), channel.raw(), 0),
                    verbs.ibv_destroy_cq,
                )
            };
            Ok(Self { sends: queue(SEND_DEPTH as i32)?, receives: queue(RECEIVE_DEPTH as i32)?, channel })
        }
    }

    /// Takes the next completion of `queue`.
    #[inline]
    pub(super) fn poll(adapter: &Adapter, queue: &VerbsObject<c_void>) -> io::Result<Option<Completion>> {
        let mut completion = Completion::zeroed();
        // SAFETY: the queue is live, and there is room for one completion.
        match unsafe { ((*adapter.context.raw()).poll_cq)(queue.raw(), 1, &mut completion) } {
            ..0 => Err(io::Error::other("the completion queue has failed")),
            count => Ok((count > 0).then_some(completion)),
        }
    }

    /// A descriptor that becomes readable at the next completion, and whether the adapter has promised that.
    pub(super) fn arm(&self, adapter: &Adapter) -> (RawFd, bool) {
        let (mut queue, mut tag) = (null_mut(), null_mut());
        // SAFETY: all are live, and the channel does not block. A queue cannot be destroyed until its events are acknowledged.
        unsafe {
            while (adapter.verbs.ibv_get_cq_event)(self.channel.raw(), &mut queue, &mut tag) == 0 {
                (adapter.verbs.ibv_ack_cq_events)(queue, 1);
            }
            let notify = (*adapter.context.raw()).req_notify_cq;
            ((*self.channel.raw()).fd, notify(self.sends.raw(), 0) | notify(self.receives.raw(), 0) == 0)
        }
    }
}

/// One end of a reliable connection. As for its completion queues, methods must be given its own adapter.
pub(super) struct QueuePair {
    pair: VerbsObject<Pair>,
    pub(super) number: u32,
    pub(super) inline_capacity: usize,
}

impl QueuePair {
    /// `access` is what its peer may do.
    pub(super) fn new(adapter: &Adapter, queues: &CompletionQueues, access: u32) -> io::Result<Self> {
        let create = |inline_bytes| {
            let (sends, receives) = (SEND_DEPTH as u32, RECEIVE_DEPTH as u32);
            let mut setup = PairSetup {
                context: 0,
                send_queue: queues.sends.raw(),
                receive_queue: queues.receives.raw(),
                shared_receive_queue: 0,
                capacity: Capacity { sends, receives, send_segments: 2, receive_segments: 1, inline_bytes },
                kind: sys::RELIABLE_CONNECTION,
                signals_all: 0,
            };
            // SAFETY: the domain and the queues are live, and a link drops its pairs before them.
            unsafe {
                let made = (adapter.verbs.ibv_create_qp)(adapter.domain.raw(), &mut setup);
                let pair = VerbsObject::new(made, adapter.verbs.ibv_destroy_qp)?;
                Ok::<_, io::Error>(Self {
                    number: (*made).number,
                    pair,
                    inline_capacity: inline_bytes as usize,
                })
            }
        };
        let [most, fewer @ ..] = INLINE_CAPACITIES;
        let pair =
            fewer.into_iter().fold(create(most), |made, capacity| made.or_else(|_| create(capacity)))?;
        let attributes = PairAttributes {
            state: sys::STATE_INIT,
            access,
            // RoCE has only the default partition.
            partition_key_index: if adapter.port.is_infiniband {
                adapter.options.partition_key_index.into()
            } else {
                0
            },
            port: adapter.port.number,
            ..Zeroable::zeroed()
        };
        pair.modify(adapter, attributes, sys::MASK_INIT).map(|()| pair)
    }

    fn modify(&self, adapter: &Adapter, mut attributes: PairAttributes, mask: i32) -> io::Result<()> {
        // SAFETY: the pair is live.
        checked(unsafe { (adapter.verbs.ibv_modify_qp)(self.pair.raw(), &mut attributes, mask) })
    }

    /// Connects it to pair `peer_number` at `peer`. The numbers of the first packets are this side's and then the peer's.
    pub(super) fn connect(
        &self,
        adapter: &Adapter,
        (peer, peer_number): (PortAddress, u32),
        [first_sent_packet, first_received_packet]: [u32; 2],
        (ack_timeout, retries): (u8, u8),
    ) -> io::Result<()> {
        let is_other_subnet = peer.gid.segments()[..4] != adapter.address.gid.segments()[..4];
        let address = AddressVector {
            gid: peer.gid.octets(),
            own_gid_index: adapter.port.gid_index,
            hop_limit: u8::MAX,
            traffic_class: adapter.options.traffic_class,
            lid: peer.lid,
            service_level: adapter.options.service_level,
            is_global: (adapter.needs_global_route || is_other_subnet).into(),
            port: adapter.port.number,
            ..Zeroable::zeroed()
        };
        let receiving = PairAttributes {
            state: sys::STATE_READY_TO_RECEIVE,
            address,
            mtu: peer.mtu.min(adapter.address.mtu),
            peer_number,
            first_received_packet,
            peer_reads: 1,
            // 0.64 ms.
            receiver_wait: 12,
            ..Zeroable::zeroed()
        };
        self.modify(adapter, receiving, sys::MASK_READY_TO_RECEIVE)?;
        let sending = PairAttributes {
            state: sys::STATE_READY_TO_SEND,
            ack_timeout,
            retries,
            // This means for ever.
            receiver_retries: 7,
            own_reads: 1,
            first_sent_packet,
            ..Zeroable::zeroed()
        };
        self.modify(adapter, sending, sys::MASK_READY_TO_SEND)
    }

    /// Lets `COUNT` more writes arrive. Each completes with `id`.
    pub(super) fn expect_writes<const COUNT: usize>(&self, adapter: &Adapter, id: u64) -> io::Result<()> {
        let mut requests: [_; COUNT] = std::array::from_fn(|_| ReceiveRequest {
            id,
            next: null_mut(),
            segments: null(),
            segment_count: 0,
        });
        let first = requests.as_mut_ptr();
        // SAFETY: the list stays within the array, and the library has copied it when it returns.
        checked(unsafe {
            (1..COUNT).for_each(|index| (*first.add(index - 1)).next = first.add(index));
            ((*adapter.context.raw()).post_recv)(self.pair.raw(), first, &mut null_mut())
        })
    }

    /// # Safety
    /// An inline request's segments must be readable.
    #[inline]
    pub(super) unsafe fn post(&self, adapter: &Adapter, request: &mut SendRequest) -> io::Result<()> {
        // SAFETY: the pair is live. The adapter checks all other memory against its keys.
        checked(unsafe { ((*adapter.context.raw()).post_send)(self.pair.raw(), request, &mut null_mut()) })
    }
}
