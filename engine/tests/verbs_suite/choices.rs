//! Which transport, adapter and address a job takes.

use std::io::Read;
use std::time::Duration;

use ringtune_engine::*;
use ringtune_testkit::assert_says;
use socket2::{Domain, Protocol, Socket, Type};

use super::guest::*;
use crate::common::{connected, each_rank};

/// Runs `job`, and gives the transports that carried data.
fn routes(job: impl FnOnce()) -> Vec<&'static str> {
    let before = Vec::from_iter(sent_bytes());
    job();
    sent_bytes().filter(|count| !before.contains(count)).map(|(name, _)| name).collect()
}

fn check_sum(rank: Result<Communicator, Error>) -> Communicator {
    let mut rank = rank.unwrap();
    let mut data = vec![1_u32; 300_001];
    rank.all_reduce_in_place(&mut data, ReduceOp::Sum).unwrap();
    assert!(data == vec![rank.ranks(); data.len()]);
    rank
}

#[test]
#[ignore = "needs the guest of scripts/test-verbs"]
fn auto_takes_shared_memory_then_rdma_then_tcp_and_says_why() {
    let job = |places: &[(u32, &str)], transport| {
        routes(|| drop(on_hosts(places, |rank| assert_eq!(check_sum(rank).transport(), transport))))
    };
    let new_finding = |count: usize| {
        let findings = tcp_fallbacks();
        assert_eq!(findings.len(), count, "{findings:?}");
        findings[count - 1].to_string()
    };
    assert_eq!(job(&[(0, "rxe0"), (0, "rxe1")], Transport::Shm), ["Shm"]);
    assert_eq!(job(&[(0, "rxe0"), (0, "rxe0"), (1, "rxe1")], Transport::Auto), ["Shm", "Rdma"]);
    let packets = packets_during(|| assert_eq!(job(&[(0, "rxe0"), (1, "rxe1")], Transport::Rdma), ["Rdma"]));
    assert!(packets.iter().all(|count| *count >= 290), "{packets:?}");
    assert_eq!(tcp_fallbacks(), []);

    assert_eq!(job(&[(0, "rxe0"), (1, "mlx5")], Transport::Tcp), ["Tcp"]);
    assert_says(new_finding(1), &["socket-fallback", "NCCL_IB_HCA allows none", "host host1"]);

    let cable = Cable;
    cable.lose(100);
    assert_eq!(job(&[(0, "rxe0"), (1, "rxe1")], Transport::Rdma), ["Tcp"]);
    assert_says(
        new_finding(2),
        &["adapter rxe0) cannot reach rank 1", "adapter rxe1)", "host host0, link to host1"],
    );
    // Now each adapter reaches only itself, as on a network that joins only like rails.
    assert_eq!(job(&[(0, "rxe1"), (1, "rxe")], Transport::Rdma), ["Rdma"]);
}

#[test]
#[ignore = "needs the guest of scripts/test-verbs"]
fn channels_are_striped_over_the_rails() {
    let broadcast = |channels: Option<u32>| {
        packets_during(|| {
            connected(2, &rdma(), |mut rank| {
                rank.force(
                    Collective::Broadcast,
                    channels.map(|count| with_channels(Algorithm::Chain, count)),
                )
                .unwrap();
                rank.broadcast_in_place(&mut vec![0_u8; 4 * MIB], 0).unwrap();
            });
        })
    };
    let [own, other] = broadcast(Some(1));
    assert!(own >= 1024 && other < 256, "{own} and {other} packets");
    let by_default = broadcast(None);
    assert!(by_default.iter().all(|count| (512..768).contains(count)), "{by_default:?}");
}

#[test]
#[ignore = "needs the guest of scripts/test-verbs"]
fn packets_have_the_routable_address_and_the_traffic_class() {
    let ipv4 = Protocol::from(i32::from((libc::ETH_P_IP as u16).to_be()));
    let mut tap = Socket::new(Domain::from(libc::AF_PACKET), Type::DGRAM, Some(ipv4)).unwrap();
    tap.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    let mut options = rdma();
    (options.rdma.traffic_class, options.rdma.service_level) = (104, 3);
    connected(2, &options, |mut rank| rank.barrier().unwrap());
    let mut packet = [0; 24];
    // RoCE v2 is UDP to port 4791.
    while packet[9] != 17 || packet[22..] != 4791_u16.to_be_bytes() {
        tap.read_exact(&mut packet).unwrap();
    }
    assert_eq!((packet[1], &packet[12..20]), (104, &[10, 77, 0, 1, 10, 77, 0, 2][..]));

    options.rdma.gid_index = Some(9);
    let id = UniqueId::local().unwrap();
    for refused in each_rank(2, |rank| Communicator::connect(&id, rank, 2, &options).unwrap_err()) {
        assert_says(refused, &["rank 0 (on ", "cannot use RDMA: rxe0 has no GID at index 9"]);
    }
}
