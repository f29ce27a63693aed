//! The guest's adapters, its cable, and hosts to put ranks on.

use std::process::Command;

use ringtune_engine::{Algorithm, Candidate, Communicator, Error, Options, Transport, UniqueId};
use ringtune_testkit::eventually;

use crate::common::{each_rank, options};

pub const MIB: usize = 1 << 20;

pub fn rdma() -> Options {
    options(Transport::Rdma)
}

/// `rdma()`, with adapters that send a packet again after 134 ms, and give up after a second.
pub fn impatient() -> Options {
    let mut options = rdma();
    // Soft-RoCE takes 7 retries to mean for ever.
    (options.rdma.ack_timeout, options.rdma.retries) = (15, 6);
    options
}

pub fn with_channels(algorithm: Algorithm, channels: u32) -> Candidate {
    Candidate { channels: Some(channels), ..Candidate::new(algorithm) }
}

pub fn shell(script: &str) {
    assert!(Command::new("sh").args(["-ec", script]).status().unwrap().success(), "{script}");
}

fn read(file: String) -> String {
    std::fs::read_to_string(format!("/sys/class/{file}")).unwrap().trim().into()
}

/// One of each adapter's counters.
pub fn counters(name: &str) -> [u64; 2] {
    // The kernel keeps their values for 10 ms.
    std::thread::sleep(std::time::Duration::from_millis(30));
    [0, 1].map(|adapter| read(format!("infiniband/rxe{adapter}/ports/1/hw_counters/{name}")).parse().unwrap())
}

/// The packets, of up to 4 KiB, that each adapter sends during `work`.
pub fn packets_during(work: impl FnOnce()) -> [u64; 2] {
    let before = counters("sent_pkts");
    work();
    let after = counters("sent_pkts");
    [0, 1].map(|adapter| after[adapter] - before[adapter])
}

/// Mends the cable when it is dropped.
pub struct Cable;

impl Cable {
    pub fn lose(&self, percent: u32) {
        shell(&format!("for n in 0 1; do tc qdisc replace dev eth$n root netem loss {percent}%; done"));
    }

    pub fn unplug(&self) {
        shell("ip link set eth1 down");
    }
}

impl Drop for Cable {
    fn drop(&mut self) {
        shell(
            "for n in 0 1; do tc qdisc del dev eth$n root 2>/dev/null || true; done
             ip link set eth1 up; ip route replace 10.77.0.1 dev eth1 table 11; ip neighbour flush all",
        );
        let is_up = |adapter| read(format!("infiniband/rxe{adapter}/ports/1/state")).ends_with("ACTIVE");
        eventually("both ports are up", || (0..2).all(is_up).then_some(()));
    }
}

/// Runs a job with `Auto`. Each rank is on one of two hosts, and may use the adapters that its list allows.
pub fn on_hosts<T: Send>(
    places: &[(u32, &str)],
    work: impl Fn(Result<Communicator, Error>) -> T + Sync,
) -> Vec<T> {
    let id = UniqueId::local().unwrap();
    each_rank(places.len() as u32, |rank| {
        let (host, adapters) = places[rank as usize];
        // SAFETY: this only gives the thread mounts of its own.
        assert_eq!(unsafe { libc::unshare(libc::CLONE_NEWNS) }, 0);
        shell(&format!(
            "echo host{host} >/tmp/rank{rank}; mount --bind /tmp/rank{rank} /proc/sys/kernel/random/boot_id"
        ));
        let mut options = options(Transport::Auto);
        (options.address, options.node) = (Some([10, 77, 0, 1].into()), Some(format!("host{host}")));
        options.rdma.adapters = Some(adapters.into());
        work(Communicator::connect(&id, rank, places.len() as u32, &options))
    })
}

/// The KiB that this process has registered.
pub fn pinned() -> u64 {
    ringtune_testkit::status_number(std::process::id(), "VmPin").unwrap()
}
