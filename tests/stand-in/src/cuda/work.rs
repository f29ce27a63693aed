//! What streams and graphs are made of.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

/// Work for the GPU, which gives the microseconds that it took. A graph runs it at every launch.
pub(super) type Task = Arc<dyn Fn() -> f64 + Send + Sync>;

/// The time at which a stream or a graph got to some point.
pub(super) type Mark = Arc<OnceLock<u64>>;

/// What an event was last recorded after.
#[derive(Clone)]
pub(super) enum Recorded {
    Work(Mark),
    /// These nodes of the capture with this id.
    Nodes(u64, BTreeSet<usize>),
}

/// An event's state. Its handle owns it, so a graph that outlives the handle can tell.
pub(super) type EventState = Mutex<Recorded>;

thread_local! {
    static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// Host functions and destructors must not call CUDA. Nearly every call needs a context, and asks this.
pub(super) fn refuse_in_callback() {
    assert!(!IS_IN_CALLBACK.get(), "a callback has called CUDA");
}

/// Runs `callback` on the one thread that the driver has for them. The mark is set once it has returned.
pub(super) fn call_back(callback: extern "C" fn(usize), argument: usize) -> Mark {
    type Request = (extern "C" fn(usize), usize, Mark);
    static THREAD: LazyLock<Sender<Request>> = LazyLock::new(|| {
        let (sender, requests) = mpsc::channel::<Request>();
        std::thread::spawn(move || {
            IS_IN_CALLBACK.set(true);
            for (callback, argument, returned) in requests {
                callback(argument);
                returned.set(0).unwrap();
            }
        });
        sender
    });
    let returned = Mark::default();
    THREAD.send((callback, argument, returned.clone())).unwrap();
    returned
}
