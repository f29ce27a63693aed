//! Sees when the kernels of a watched job start and end, by an event on each side of them.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cudarc::driver::result as cuda;
use ringtune_telemetry::{Recorder, Ticket};

use super::capture::LaunchStream;
use super::driver::{DeviceEvent, PrimaryContext, lock};
use crate::Error;
use crate::call::OpQueue;

/// Launches beyond this many in flight are counted, but their end is not seen.
const MAX_TIMED_LAUNCHES: usize = 256;

struct TimedLaunch {
    /// That of its first call. Launches of one queue end in order.
    queue: OpQueue,
    /// Before and after it.
    events: [DeviceEvent; 2],
    tickets: Vec<Ticket>,
    has_started: bool,
}

/// The launches in flight. The calling thread adds to them, and the proxy thread records their progress.
pub(super) struct LaunchTimer {
    recorder: Arc<Recorder>,
    context: Arc<PrimaryContext>,
    launches: Mutex<Vec<TimedLaunch>>,
    /// It includes those that the proxy thread has taken out to look at.
    in_flight: AtomicUsize,
    spare_events: Mutex<Vec<[DeviceEvent; 2]>>,
}

impl LaunchTimer {
    pub(super) fn new(recorder: Arc<Recorder>, context: &Arc<PrimaryContext>) -> Self {
        let (launches, in_flight, spare_events) = Default::default();
        Self { recorder, context: context.clone(), launches, in_flight, spare_events }
    }

    pub(super) fn has_room(&self) -> bool {
        self.in_flight.load(Relaxed) < MAX_TIMED_LAUNCHES
    }

    /// Marks the start and the end of what `launch` puts on a stream that is not capturing.
    pub(super) fn time(
        &self,
        queue: OpQueue,
        tickets: Vec<Ticket>,
        stream: &LaunchStream,
        launch: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        let spare = lock(&self.spare_events).pop();
        let events = match spare {
            Some(events) => events,
            None => [DeviceEvent::timed(&self.context)?, DeviceEvent::timed(&self.context)?],
        };
        // SAFETY: the stream is live, and its context current.
        unsafe {
            events[0].record(stream.raw).and_then(|()| launch()).and_then(|()| events[1].record(stream.raw))
        }?;
        self.in_flight.fetch_add(1, Relaxed);
        lock(&self.launches).push(TimedLaunch { queue, events, tickets, has_started: false });
        Ok(())
    }

    /// Records what has happened since the last call. A kernel that gives up ends too, so `is_well` is asked after it has.
    pub(super) fn observe(&self, is_well: impl Fn() -> bool) {
        let Some(Ok(_current)) = (self.in_flight.load(Relaxed) > 0).then(|| self.context.enter()) else {
            return;
        };
        let (launches, mut unfinished) =
            (std::mem::take(&mut *lock(&self.launches)), Vec::<TimedLaunch>::new());
        for mut launch in launches {
            let [start, end] = &launch.events;
            let is_first = unfinished.iter().all(|earlier| earlier.queue != launch.queue);
            // SAFETY: both events are live. After a fault on the GPU, they have no time.
            let elapsed = || unsafe { cuda::event::elapsed(start.raw, end.raw) }.ok();
            if let Some(millis) = (is_first && end.is_reached() && is_well()).then(elapsed).flatten() {
                let length = Duration::try_from_secs_f32(millis / 1e3).ok();
                launch.tickets.iter().for_each(|ticket| self.recorder.finish_in(*ticket, length));
                lock(&self.spare_events).push(launch.events);
                self.in_flight.fetch_sub(1, Relaxed);
                continue;
            }
            if is_first && !launch.has_started && start.is_reached() {
                launch.has_started = true;
                launch.tickets.iter().for_each(|ticket| self.recorder.start(*ticket));
            }
            unfinished.push(launch);
        }
        lock(&self.launches).splice(..0, unfinished);
    }
}
