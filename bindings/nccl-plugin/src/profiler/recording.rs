//! From NCCL's events to a watched job's records.
//!
//! The thread that makes a call tells that it is enqueued. NCCL's proxy thread later tells of each of the call's channels
//! as the GPU starts and ends it, and the call has finished when the last channel has.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64};
use std::time::Duration;

use ringtune_core::{Backend, Collective, NcclVersion, Shape, names_ringtune};
use ringtune_telemetry::{CallRecord, CallRole, Identity, Recorder, Ticket, Tracking};

use super::abi::ProfilerArguments;
use super::pool::{ChainedWord, Pool, PoolEntry, placeholder};
use crate::agreement::choices_digest;
use crate::nccl::{HostLibrary, current_gpu, variable};
use crate::profiles;

const MAX_COMMUNICATORS: usize = 1024;
/// Calls that are enqueued beyond these are recorded without their end.
const MAX_CALLS_IN_FLIGHT: usize = 4096;
const MAX_CHANNELS: usize = 64;
/// NCCL rounds each channel's part of a message up to a multiple of this.
const MESSAGE_PART_ALIGNMENT: u64 = 4096;
/// From this release on, NCCL's own thread polls for kernel events, and counts kernels differently.
const FIRST_WITH_PROFILER_THREAD: NcclVersion = NcclVersion(2, 31, 0);

static COMMUNICATORS: Pool<RecordedCommunicator, MAX_COMMUNICATORS> =
    Pool::new([const { PoolEntry::new(RecordedCommunicator::new()) }; MAX_COMMUNICATORS]);
static CALLS: Pool<CallInFlight, MAX_CALLS_IN_FLIGHT> =
    Pool::new([const { PoolEntry::new(CallInFlight::new()) }; MAX_CALLS_IN_FLIGHT]);

/// The chained profiler's context or handle behind one that NCCL holds. It is the [`placeholder`] if it has none.
pub(super) fn chained_word(word: *mut c_void) -> *mut c_void {
    if let Some(communicator) = COMMUNICATORS.holding(word) {
        return communicator.value.chained.get();
    }
    let Some(call) = CALLS.holding(word) else {
        return word;
    };
    let index = word.addr().wrapping_sub(call.value.chained.as_ptr().addr()) / size_of::<ChainedWord>();
    call.value.chained.get(index).map_or(placeholder(), ChainedWord::get)
}

/// One rank of a communicator whose calls are recorded.
pub(super) struct RecordedCommunicator {
    pub(super) chained: ChainedWord,
    /// It is freed only when the entry is next taken, since a proxy thread that is shared can outlive the communicator.
    recorder: AtomicPtr<Recorder>,
    rank: AtomicU32,
    ranks: AtomicU32,
    has_profiler_thread: AtomicBool,
    /// Some calls make the GPU's count of kernels run ahead of the host's. Kernel events then tell of earlier calls.
    has_wrong_kernel_events: AtomicBool,
    /// The broadcasts that the program has called and NCCL has not told of.
    hidden_broadcasts: AtomicU32,
    /// The handle of the latest call whose end is tracked, and the number of its kernel.
    last_call: AtomicPtr<c_void>,
    last_launch: AtomicU64,
    /// Whether the next such call is in a later kernel.
    is_new_launch: AtomicBool,
}

impl RecordedCommunicator {
    const fn new() -> Self {
        Self {
            chained: ChainedWord::new(),
            recorder: AtomicPtr::new(null_mut()),
            rank: AtomicU32::new(0),
            ranks: AtomicU32::new(0),
            has_profiler_thread: AtomicBool::new(false),
            has_wrong_kernel_events: AtomicBool::new(false),
            hidden_broadcasts: AtomicU32::new(0),
            last_call: AtomicPtr::new(null_mut()),
            last_launch: AtomicU64::new(0),
            is_new_launch: AtomicBool::new(false),
        }
    }

    /// Starts recording. What keeps it from doing so is a warning, and the job goes on.
    pub(super) fn open(arguments: &ProfilerArguments) -> Option<&'static Self> {
        let nccl = HostLibrary(arguments.logger);
        let [nodes, ranks, rank] =
            [arguments.nodes, arguments.ranks, arguments.rank].map(|number| number as u32);
        let (backend, version) = (Backend::Nccl, nccl.version());
        let settings = describe_settings(nccl, Shape { backend, nodes, ranks }, version);
        let identity = Identity {
            communicator: arguments.id,
            backend,
            nodes,
            ranks,
            rank,
            global_rank: None,
            gpu: current_gpu(),
            settings,
        };
        let recorder = Recorder::from_env(&identity).inspect_err(|error| nccl.warn(error)).ok()??;
        // The first few communicators of a job stay open, so one turn may not find a free entry.
        let Some(PoolEntry { value: own, .. }) = (0..MAX_COMMUNICATORS).find_map(|_| COMMUNICATORS.take())
        else {
            nccl.warn(format_args!("only {MAX_COMMUNICATORS} communicators of a process are watched"));
            return None;
        };
        own.rank.store(rank, Relaxed);
        own.ranks.store(ranks, Relaxed);
        own.has_profiler_thread.store(version >= Some(FIRST_WITH_PROFILER_THREAD), Relaxed);
        own.has_wrong_kernel_events.store(false, Relaxed);
        own.hidden_broadcasts.store(0, Relaxed);
        own.last_call.store(null_mut(), Relaxed);
        let earlier = own.recorder.swap(Box::into_raw(Box::new(recorder)), Release);
        if !earlier.is_null() {
            // SAFETY: it is a box of this function's, for a communicator that ended long ago.
            drop(unsafe { Box::from_raw(earlier) });
        }
        Some(own)
    }

    #[inline]
    pub(super) fn behind(context: *mut c_void) -> Option<&'static Self> {
        COMMUNICATORS.holding(context).filter(|entry| entry.is_taken()).map(|entry| &entry.value)
    }

    pub(super) fn close(context: *mut c_void) {
        let Some(entry) = COMMUNICATORS.holding(context).filter(|entry| entry.is_taken()) else { return };
        let recorder = entry.value.recorder.load(Acquire);
        let is_own = |call: &&PoolEntry<CallInFlight>| {
            call.value.channels_left.load(Acquire) > 0 && call.value.recorder.load(Relaxed) == recorder
        };
        CALLS.entries.iter().filter(is_own).for_each(CallInFlight::end);
        entry.value.recorder().into_iter().for_each(Recorder::close);
        entry.release();
    }

    #[inline]
    fn recorder(&self) -> Option<&Recorder> {
        // SAFETY: it is a box that lives until the entry is taken again.
        unsafe { self.recorder.load(Acquire).as_ref() }
    }

    pub(super) fn ranks(&self) -> u32 {
        self.ranks.load(Relaxed)
    }

    pub(super) fn note_group(&self, is_captured: bool) {
        if is_captured {
            self.recorder().into_iter().for_each(Recorder::mark_replays);
        }
        // NCCL merges a group's broadcasts into one kernel, which only the GPU counts. Up to 2.30, it counts a lone one.
        let most_counted = u32::from(!self.has_profiler_thread.load(Relaxed));
        if self.hidden_broadcasts.load(Relaxed) > most_counted {
            self.has_wrong_kernel_events.store(true, Relaxed);
        }
        self.hidden_broadcasts.store(0, Relaxed);
    }

    /// NCCL's group event comes before the calls of each kernel.
    #[inline]
    pub(super) fn note_launch(&self) {
        self.is_new_launch.store(true, Relaxed);
    }

    /// Up to 2.30, only the GPU counts work that has nothing to send to a peer.
    fn note_uncounted_work(&self) {
        self.has_wrong_kernel_events.fetch_or(!self.has_profiler_thread.load(Relaxed), Relaxed);
    }

    pub(super) fn note_broadcast_called(&self) {
        self.hidden_broadcasts.fetch_add(1, Relaxed);
    }

    /// Records a call that runs on this many channels, and gives what its kernel events need.
    #[inline]
    pub(super) fn enqueue(&self, mut record: CallRecord, mut channels: u8) -> Option<&'static CallInFlight> {
        match record.role {
            CallRole::Send(peer) | CallRole::Recv(peer) if peer == self.rank.load(Relaxed) => {
                // Every AllToAll has a message from the rank to itself.
                self.note_uncounted_work();
                return None;
            }
            CallRole::Send(_) | CallRole::Recv(_) if leaves_channel_empty(record.bytes, channels) => {
                self.note_uncounted_work();
                channels = 0;
            }
            _ if record.collective == Collective::Broadcast => {
                _ = self.hidden_broadcasts.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
            }
            _ => {}
        }
        let recorder = self.recorder()?;
        let has_events = channels > 0 && !self.has_wrong_kernel_events.load(Relaxed);
        let Some(PoolEntry { value: call, .. }) = has_events.then(|| CALLS.take()).flatten() else {
            record.tracking = Tracking::Unseen;
            recorder.enqueue(&record);
            return None;
        };
        call.ticket.store(recorder.enqueue(&record).0, Relaxed);
        call.first_nanos.store(u64::MAX, Relaxed);
        call.last_nanos.store(0, Relaxed);
        call.recorder.store(std::ptr::from_ref(recorder).cast_mut(), Relaxed);
        let launch = self.last_launch.load(Relaxed) + u64::from(self.is_new_launch.load(Relaxed));
        call.launch.store(launch, Relaxed);
        call.previous.store(self.last_call.load(Relaxed), Relaxed);
        call.channels_left.store(channels.into(), Release);
        self.last_call.store(call.word().address(), Relaxed);
        self.last_launch.store(launch, Relaxed);
        self.is_new_launch.store(false, Relaxed);
        Some(call)
    }
}

/// Whether a message is used up before its last channel, of which NCCL then tells nothing.
#[inline]
fn leaves_channel_empty(bytes: u64, channels: u8) -> bool {
    let channels = u64::from(channels);
    channels > 1
        && bytes.div_ceil(channels).next_multiple_of(MESSAGE_PART_ALIGNMENT) * (channels - 1) >= bytes
}

/// What must be the same on all ranks of a communicator, since they hang if they choose differently.
fn describe_settings(nccl: HostLibrary, shape: Shape, version: Option<NcclVersion>) -> String {
    let is_tuned = variable("NCCL_TUNER_PLUGIN").is_some_and(|name| names_ringtune(&name));
    let rules =
        is_tuned.then(|| choices_digest(profiles::fitting(profiles::read_once(nccl).ok()?, shape, version)?));
    let mut words = rules
        .flatten()
        .map_or("none".into(), |digest| digest.chars().take("sha256:".len() + 12).collect::<String>());
    for name in ["NCCL_ALGO", "NCCL_PROTO"] {
        if let Some(value) = variable(name) {
            let value = String::from_iter(value.chars().filter(char::is_ascii_graphic).take(40));
            words += &format!(" {name}={}", value.to_ascii_uppercase());
        }
    }
    words
}

/// A call from when it is enqueued until its last channel has ended. Once it is set up, only one thread changes it.
#[repr(C)]
pub(super) struct CallInFlight {
    recorder: AtomicPtr<Recorder>,
    ticket: AtomicU64,
    channels_left: AtomicU32,
    /// The earliest start and the latest end of its channels, on the GPU's clock.
    first_nanos: AtomicU64,
    last_nanos: AtomicU64,
    /// The number of its kernel, and the handle of its communicator's call before it. That entry may have a new call.
    launch: AtomicU64,
    previous: AtomicPtr<c_void>,
    /// For its own event, and then for each channel's.
    chained: [ChainedWord; 1 + MAX_CHANNELS],
}

impl CallInFlight {
    const fn new() -> Self {
        Self {
            recorder: AtomicPtr::new(null_mut()),
            ticket: AtomicU64::new(0),
            channels_left: AtomicU32::new(0),
            first_nanos: AtomicU64::new(0),
            last_nanos: AtomicU64::new(0),
            launch: AtomicU64::new(0),
            previous: AtomicPtr::new(null_mut()),
            chained: [const { ChainedWord::new() }; 1 + MAX_CHANNELS],
        }
    }

    pub(super) fn word(&self) -> &ChainedWord {
        &self.chained[0]
    }

    /// Gives the word for the channel's event, if `parent` is a recorded call's handle.
    #[inline]
    pub(super) fn start_channel(
        parent: *mut c_void,
        channel: u8,
        gpu_nanos: u64,
    ) -> Option<&'static ChainedWord> {
        let call = &CALLS.holding(parent)?.value;
        if call.channels_left.load(Acquire) > 0 {
            let first = call.first_nanos.load(Relaxed);
            if first == u64::MAX {
                call.recorder().start(Ticket(call.ticket.load(Relaxed)));
            }
            call.first_nanos.store(first.min(gpu_nanos), Relaxed);
        }
        Some(&call.chained[1 + usize::from(channel) % MAX_CHANNELS])
    }

    #[inline]
    pub(super) fn end_channel(handle: *mut c_void, gpu_nanos: u64) {
        let Some(entry @ PoolEntry { value: call, .. }) = CALLS.holding(handle) else { return };
        let Some(left) = call.channels_left.load(Acquire).checked_sub(1) else { return };
        let last = call.last_nanos.load(Relaxed).max(gpu_nanos);
        call.last_nanos.store(last, Relaxed);
        call.channels_left.store(left, Relaxed);
        if left == 0 {
            let length = last.checked_sub(call.first_nanos.load(Relaxed)).map(Duration::from_nanos);
            call.finish_previous_launch();
            Self::finish(entry, length);
        }
    }

    /// NCCL loses a channel's events if it starts and ends between two reads of the proxy thread. Its call would stay
    /// unfinished, and pass for a hang. But a communicator's kernels run in turn, so the one before this call's is over.
    #[inline]
    fn finish_previous_launch(&self) {
        let mut previous = self.previous.load(Relaxed);
        for _ in 0..MAX_CALLS_IN_FLIGHT {
            let Some(entry @ PoolEntry { value: call, .. }) = CALLS.holding(previous) else { return };
            let is_unfinished = call.channels_left.load(Acquire) > 0;
            if call.recorder.load(Relaxed) != self.recorder.load(Relaxed)
                || call.launch.load(Relaxed) + 1 != self.launch.load(Relaxed)
            {
                return;
            }
            previous = call.previous.load(Relaxed);
            if is_unfinished {
                Self::finish(entry, None);
            }
        }
    }

    #[inline]
    fn finish(entry: &PoolEntry<Self>, length: Option<Duration>) {
        entry.value.recorder().finish_in(Ticket(entry.value.ticket.load(Relaxed)), length);
        Self::end(entry);
    }

    fn end(entry: &PoolEntry<Self>) {
        entry.value.channels_left.store(0, Relaxed);
        entry.release();
    }

    fn recorder(&self) -> &Recorder {
        // SAFETY: it is set before any channel is left, and lives as long as its communicator's entry.
        unsafe { &*self.recorder.load(Relaxed) }
    }
}
