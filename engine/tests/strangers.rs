//! Connections that are no part of the job, at every socket that a rank listens on.

mod common;

use std::collections::BTreeSet;
use std::io::{ErrorKind as Io, Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Barrier, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use common::{TRANSPORTS, connected, each_rank, options};
use ringtune_engine::*;
use ringtune_testkit::assert_says;
use socket2::{SockAddr, Socket, Type};

/// More than a listener has places for.
const CROWD: usize = 150;

/// Each test takes all of this process's sockets for its own job's.
fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Each open descriptor's path, and what it stands for.
fn descriptors() -> impl Iterator<Item = (PathBuf, String)> {
    let paths = std::fs::read_dir("/proc/self/fd").unwrap().map(|entry| entry.unwrap().path());
    paths.filter_map(|path| Some((path.clone(), path.read_link().ok()?.to_string_lossy().into_owned())))
}

/// Where this process listens.
fn listeners() -> Vec<SockAddr> {
    let own: BTreeSet<_> = descriptors().map(|(_, target)| target).collect();
    let rows = |table: &str, inode: usize| {
        let text = std::fs::read_to_string(format!("/proc/self/net/{table}")).unwrap();
        let rows = text.lines().map(|line| Vec::from_iter(line.split_whitespace().map(String::from)));
        BTreeSet::from_iter(rows.filter(|row| own.contains(&format!("socket:[{}]", row[inode]))))
    };
    let ports = rows("tcp", 9).into_iter().filter(|row| row[3] == "0A").map(|row| {
        let port = u16::from_str_radix(row[1].split_once(':').unwrap().1, 16).unwrap();
        SocketAddr::from((Ipv4Addr::LOCALHOST, port)).into()
    });
    let names = rows("unix", 6).into_iter().filter(|row| row[3] == "00010000");
    ports.chain(names.map(|row| SockAddr::unix(row[7].replace('@', "\0")).unwrap())).collect()
}

fn call(address: &SockAddr, words: &[u8]) -> Socket {
    let mut socket = Socket::new(address.domain(), Type::STREAM, None).unwrap();
    socket.connect(address).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    // The listener may have hung up already.
    let _ = socket.write_all(words);
    socket
}

/// All that the listener says before it hangs up.
fn hear_out(mut socket: &Socket) -> Vec<u8> {
    let mut heard = Vec::new();
    let ending = socket.read_to_end(&mut heard).map_err(|error| error.kind());
    assert!(matches!(ending, Ok(_) | Err(Io::ConnectionReset)), "{ending:?}");
    heard
}

/// Sends garbage and hangs up, and then leaves a crowd that is silent or stops halfway.
fn pester(address: &SockAddr) -> Vec<Socket> {
    for garbage in [&[0xff; 4096][..], &[0; 48], &b"GET /metrics HTTP/1.1\r\n".repeat(3)] {
        let heard = hear_out(&call(address, garbage));
        assert!(heard.iter().skip(25).all(|byte| *byte == 0), "a stranger got more than the challenge");
    }
    drop(call(address, b"bye"));
    (0..CROWD).map(|index| call(address, &[1; 47][..index % 48])).collect()
}

/// Strangers are not dropped for their age in this time, so the job cannot simply outwait them.
fn impatient(transport: Transport) -> Options {
    let mut options = options(transport);
    options.timeout = Duration::from_secs(20);
    options
}

fn swap_ranks(rank: &mut Communicator) {
    let mut data = vec![rank.rank(); rank.ranks() as usize];
    rank.all_to_all_in_place(&mut data).unwrap();
    assert_eq!(data, Vec::from_iter(0..rank.ranks()));
}

#[test]
fn a_crowd_at_the_rendezvous_keeps_no_rank_out() {
    let _alone = alone();
    let id = UniqueId::local().unwrap();
    let [rendezvous] = &listeners()[..] else { panic!("{:?}", listeners()) };
    let crowd = pester(rendezvous);
    each_rank(3, |rank| {
        swap_ranks(&mut Communicator::connect(&id, rank, 3, &impatient(Transport::Auto)).unwrap())
    });
    crowd.iter().for_each(|stranger| assert!(hear_out(stranger).len() <= 25));
}

#[test]
fn crowds_at_a_running_ranks_sockets_neither_fail_it_nor_keep_its_peers_out() {
    let _alone = alone();
    for transport in TRANSPORTS {
        let (id, turn) = (UniqueId::local().unwrap(), Barrier::new(2));
        each_rank(2, |rank| {
            let mut communicator = Communicator::connect(&id, rank, 2, &impatient(transport)).unwrap();
            turn.wait();
            let sockets = if rank == 0 { listeners() } else { Vec::new() };
            assert_eq!(sockets.len(), if rank == 0 { 4 } else { 0 });
            // The first call opens its lane from behind the crowd, and later ones run beside it.
            let in_use = sockets.iter().filter(|socket| socket.is_unix() == (transport == Transport::Shm));
            let crowds: Vec<_> = in_use.map(pester).collect();
            swap_ranks(&mut communicator);
            drop(crowds);
            for socket in &sockets {
                let _crowd = pester(socket);
            }
            swap_ranks(&mut communicator);
        });
    }
}

#[test]
fn shared_memory_has_no_name_and_is_closed_to_other_users() {
    let _alone = alone();
    // Only a rank that has yet to make its call still holds a descriptor of the memory.
    let seen = Barrier::new(2);
    connected(2, &options(Transport::Shm), |mut rank| {
        if rank.rank() == 0 {
            rank.send(&[1_u8], 1).unwrap();
            let find = || descriptors().find(|(_, target)| target.starts_with("/memfd:ringtune"));
            let file = ringtune_testkit::eventually("rank 1 holds the memory", find).0.metadata();
            seen.wait();
            assert_eq!(file.map(|file| (file.mode() & 0o777, file.nlink())).unwrap(), (0o600, 0));
        } else {
            seen.wait();
            rank.recv(&mut [0_u8], 0).unwrap();
        }
    });
}

mod root_suite {
    use rustix::process::Uid;

    use super::*;

    /// Changes this thread alone, and those that it starts.
    fn become_nobody() {
        let nobody = Uid::from_raw(65_534);
        rustix::thread::set_thread_res_uid(nobody, nobody, nobody).unwrap();
    }

    #[test]
    #[ignore = "needs root, to be two users"]
    fn another_user_gets_no_memory_even_with_the_key() {
        let _alone = alone();
        let join = |transport| {
            let id = UniqueId::local().unwrap();
            each_rank(2, |rank| {
                if rank == 1 {
                    become_nobody();
                }
                Communicator::connect(&id, rank, 2, &options(transport)).map(|mut rank| swap_ranks(&mut rank))
            })
        };
        let refused = join(Transport::Auto);
        assert!(refused[0].is_err());
        assert_says(refused[1].as_ref().unwrap_err(), &["another user", "RINGTUNE_TRANSPORT=Tcp"]);
        assert_eq!(join(Transport::Tcp), [Ok(()), Ok(())]);
    }

    #[test]
    #[ignore = "needs root, to be two users"]
    fn another_user_is_not_even_greeted_at_a_local_socket() {
        let _alone = alone();
        connected(1, &options(Transport::Shm), |mut rank| {
            let local = listeners().into_iter().find(SockAddr::is_unix).unwrap();
            let heard = each_rank(1, |_| {
                become_nobody();
                hear_out(&call(&local, &[]))
            });
            assert!(heard[0].is_empty());
            swap_ranks(&mut rank);
        });
    }
}
