//! A job of real processes that connects, makes one AllReduce, and counts what each rank holds open.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use ringtune_engine::{Algorithm, Candidate, Collective, Communicator, ReduceOp, Transport};
use ringtune_schedule::{Layout, Pattern, Program};
use ringtune_testkit::{eventually, free_port};

const ALGORITHM: &str = "RANK_ALGORITHM";
const REPORT: &str = "rank says: ";

/// What one rank holds open.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Holdings {
    /// To other ranks: for data, and between each and rank 0.
    pub connections: usize,
    pub shared_segments: usize,
}

pub struct Processes {
    children: Vec<Child>,
    /// From starting the first process until the last has its result.
    #[allow(dead_code, reason = "only the benchmark is timed")]
    pub time: Duration,
}

impl Processes {
    /// Starts this program with `arguments` for each rank. Those must lead it to [`serve_if_rank`].
    pub fn run(ranks: u32, transport: Transport, algorithm: Algorithm, arguments: &[&str]) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).envs([
            ("WORLD_SIZE", ranks.to_string()),
            ("MASTER_ADDR", "127.0.0.1".into()),
            ("MASTER_PORT", free_port().to_string()),
            ("RINGTUNE_TRANSPORT", transport.to_string()),
            ("RINGTUNE_TIMEOUT_SECONDS", "120".into()),
            (ALGORITHM, algorithm.to_string()),
        ]);
        let start = Instant::now();
        let mut children: Vec<_> =
            (0..ranks).map(|rank| command.env("RANK", rank.to_string()).spawn().unwrap()).collect();
        for child in &mut children {
            assert_eq!(hear(child), [ranks as usize * (ranks as usize - 1) / 2]);
        }
        Self { children, time: start.elapsed() }
    }

    /// In rank order. A rank that waited long has asked after its peer, and that connection may be just closing.
    pub fn holdings(&mut self) -> Vec<Holdings> {
        let ask = |child: &mut Child| {
            child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
            let [connections, shared_segments] = hear(child);
            Holdings { connections, shared_segments }
        };
        let mut earlier = Vec::new();
        eventually("the counts settle", || {
            let counts: Vec<_> = self.children.iter_mut().map(ask).collect();
            (std::mem::replace(&mut earlier, counts.clone()) == counts).then_some(counts)
        })
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        self.children.iter_mut().for_each(|child| drop(child.stdin.take()));
        self.children.iter_mut().for_each(|child| drop(child.wait()));
    }
}

/// A rank says one line and then waits, so nothing is lost with the reader.
fn hear<const N: usize>(child: &mut Child) -> [usize; N] {
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    let report =
        lines.find_map(|line| Some(line.split_once(REPORT)?.1.to_owned())).expect("a rank has failed");
    Vec::from_iter(report.split(' ').map(|number| number.parse().unwrap())).try_into().unwrap()
}

/// What the schedule calls for, on one channel: a connection for each peer, and the lines to rank 0.
pub fn needed(ranks: u32, transport: Transport, algorithm: Algorithm) -> Vec<Holdings> {
    let (pattern, layout) = (Pattern::new(Collective::AllReduce, algorithm), Layout::flat(ranks));
    let of_rank = |rank| {
        let peers = Program::lower(pattern, &layout, rank).unwrap().peers().len();
        let lines = if rank == 0 { ranks as usize - 1 } else { 1 };
        Holdings {
            connections: peers + lines,
            shared_segments: if transport == Transport::Shm { peers } else { 0 },
        }
    };
    (0..ranks).map(of_rank).collect()
}

fn count_sockets() -> usize {
    let targets =
        std::fs::read_dir("/proc/self/fd").unwrap().flat_map(|entry| entry.unwrap().path().read_link());
    targets.filter(|target| target.to_string_lossy().starts_with("socket:")).count()
}

fn count_segments() -> usize {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let inodes =
        maps.lines().filter(|line| line.contains("memfd:ringtune")).map(|line| line.split(' ').nth(4));
    BTreeSet::from_iter(inodes).len()
}

/// In a process that [`Processes::run`] has started, plays its rank and exits.
pub fn serve_if_rank() {
    let Ok(algorithm) = std::env::var(ALGORITHM) else { return };
    // It will listen on a port and on a local socket.
    let other_sockets = count_sockets() + 2;
    let mut communicator = Communicator::from_env().unwrap();
    communicator.force(Collective::AllReduce, Some(Candidate::new(algorithm.parse().unwrap()))).unwrap();
    let mut data = [communicator.rank(); 1024];
    communicator.all_reduce_in_place(&mut data, ReduceOp::Sum).unwrap();
    assert!(data.iter().all(|sum| *sum == data[0]));
    println!("{REPORT}{}", data[0]);
    for _ in std::io::stdin().lines() {
        println!("{REPORT}{} {}", count_sockets() - other_sockets, count_segments());
    }
    drop(communicator);
    std::process::exit(0);
}
