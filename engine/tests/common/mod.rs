//! Runs ranks as threads. They use the same sockets and shared memory as processes do.

use std::time::Duration;

use ringtune_engine::{Communicator, Options, Transport, UniqueId};

pub const TRANSPORTS: [Transport; 2] = [Transport::Shm, Transport::Tcp];

pub fn options(transport: Transport) -> Options {
    let mut options = Options::default();
    options.transport = transport;
    options.timeout = Duration::from_secs(60);
    options
}

/// Each rank's result, in rank order.
pub fn each_rank<T: Send>(ranks: u32, work: impl Fn(u32) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = (0..ranks).map(|rank| scope.spawn(move || work(rank))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

pub fn connected<T: Send>(ranks: u32, options: &Options, work: impl Fn(Communicator) -> T + Sync) -> Vec<T> {
    let id = UniqueId::local().unwrap();
    each_rank(ranks, |rank| work(Communicator::connect(&id, rank, ranks, options).unwrap()))
}
