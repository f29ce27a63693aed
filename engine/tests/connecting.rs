//! Meeting, and agreeing on a profile.

mod common;

use std::io::Write;
use std::net::{Ipv6Addr, TcpListener, TcpStream};
use std::time::Duration;

use common::{TRANSPORTS, connected, each_rank, options};
use ringtune_engine::*;

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn job(rank: u32, ranks: u32, port: u16) -> Job {
    Job::new(rank, ranks, "localhost", port)
}

fn rank_sum(communicator: Result<Communicator, Error>) -> Result<u32, Error> {
    let mut communicator = communicator?;
    let mut data = [communicator.rank()];
    communicator.all_reduce_in_place(&mut data, ReduceOp::Sum).map(|()| data[0])
}

fn with_profiles(transport: Transport, yaml: &str) -> Options {
    let mut options = options(transport);
    options.profiles = Profile::read_all(yaml.as_bytes()).unwrap();
    options
}

#[test]
fn ranks_may_come_before_rank_0_and_reuse_its_port() {
    let port = free_port();
    let sums = each_rank(3, |rank| {
        if rank == 0 {
            std::thread::sleep(Duration::from_millis(300));
        }
        TRANSPORTS.map(|transport| rank_sum(Communicator::join(&job(rank, 3, port), &options(transport))))
    });
    assert_eq!(sums, vec![[Ok(3), Ok(3)]; 3]);
}

#[test]
fn ranks_meet_and_talk_over_ipv6() {
    let id: UniqueId = UniqueId::new(Ipv6Addr::LOCALHOST.into()).unwrap().to_string().parse().unwrap();
    let sums = each_rank(3, |rank| rank_sum(Communicator::connect(&id, rank, 3, &options(Transport::Tcp))));
    assert_eq!(sums, [Ok(3), Ok(3), Ok(3)]);
}

#[test]
fn missing_ranks_are_named_to_all_at_the_first_deadline() {
    let id = UniqueId::local().unwrap();
    let errors = each_rank(2, |index| {
        let mut options = options(Transport::Auto);
        if index == 1 {
            options.timeout = Duration::from_secs(1);
        }
        Communicator::connect(&id, 2 * index, 4, &options).unwrap_err().to_string()
    });
    assert_eq!(errors, ["ranks 1, 3 did not join before the timeout"; 2]);
}

#[test]
fn ranks_that_describe_different_jobs_all_learn_why() {
    for (cause, odd_place, odd_transport) in [
        ("two processes claim rank 1", (1, 3), Transport::Auto),
        ("number of ranks", (2, 4), Transport::Auto),
        ("transport", (2, 3), Transport::Tcp),
    ] {
        let port = free_port();
        for error in each_rank(3, |index| {
            let ((rank, ranks), transport) =
                if index == 2 { (odd_place, odd_transport) } else { ((index, 3), Transport::Auto) };
            Communicator::join(&job(rank, ranks, port), &options(transport)).unwrap_err()
        }) {
            assert!(error.to_string().contains(cause), "{cause}: {error}");
        }
    }
}

#[test]
fn strangers_are_turned_away_and_do_not_disturb_the_job() {
    let port = free_port();
    let join = |rank, secret: &str| {
        let mut options = options(Transport::Tcp);
        options.secret = Some(secret.into());
        Communicator::join(&job(rank, 2, port), &options)
    };
    let sums = each_rank(2, |rank| {
        let mut strangers = Vec::new();
        if rank == 1 {
            let refused = join(1, "wrong").unwrap_err();
            assert!(refused.to_string().contains("RINGTUNE_SECRET"), "{refused}");
            strangers.extend([(); 2].map(|()| TcpStream::connect(("127.0.0.1", port)).unwrap()));
            strangers[0].write_all(&[b'x'; 500]).unwrap();
        }
        rank_sum(join(rank, "right"))
    });
    assert_eq!(sums, [Ok(1), Ok(1)]);
}

#[test]
fn a_taken_port_and_a_used_id_fail_at_once() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let error = Communicator::join(&job(0, 2, taken.local_addr().unwrap().port()), &Options::default());
    assert!(error.unwrap_err().to_string().contains("choose another MASTER_PORT"));

    let id = UniqueId::local().unwrap();
    assert_eq!(rank_sum(Communicator::connect(&id, 0, 1, &Options::default())), Ok(0));
    let error = Communicator::connect(&id, 0, 1, &Options::default()).unwrap_err();
    assert!(error.to_string().contains("its id was used"), "{error}");
}

const TREE_RULE: &str = "{collective: AllReduce, minBytes: 16, maxBytes: 1Ki, algorithm: Tree, channels: 2}";

#[test]
fn a_rule_applies_up_to_both_of_its_edges_and_no_further() {
    let options =
        with_profiles(Transport::Shm, &format!("{{backend: Cpu, nodes: 1, ranks: 2, rules: [{TREE_RULE}]}}"));
    let settings = connected(2, &options, |mut rank| {
        [15, 16, 1024, 1025].map(|bytes| {
            rank.all_reduce_in_place(&mut vec![0_u8; bytes], ReduceOp::Sum).unwrap();
            rank.last_setting().map(|setting| (setting.algorithm, setting.channels)).unwrap()
        })
    });
    let (ruled, default) = ((Algorithm::Tree, 2), (Algorithm::RecursiveDoubling, 1));
    assert_eq!(settings, [[default, ruled, ruled, default]; 2]);
}

#[test]
fn a_list_gives_the_profile_for_the_shape_and_transport() {
    let list = "
        - {cluster: other-backend, backend: Nccl, nodes: 1, ranks: 2, rules: []}
        - {cluster: other-nodes, backend: Cpu, nodes: 2, ranks: 2, rules: []}
        - {cluster: Tcp, backend: Cpu, nodes: 1, ranks: 2, fingerprint: {transport: Tcp}, rules: []}
        - {cluster: Shm, backend: Cpu, nodes: 1, ranks: 2, fingerprint: {transport: Shm}, rules: []}";
    for transport in TRANSPORTS {
        let chosen = |ranks| {
            connected(ranks, &with_profiles(transport, list), |rank| rank.profile()?.cluster.clone())
                .remove(0)
        };
        assert_eq!(chosen(2), Some(transport.to_string()));
        assert_eq!(chosen(3), None);
    }
}

#[test]
fn ranks_with_different_profiles_do_not_connect() {
    let id = UniqueId::local().unwrap();
    let errors = each_rank(3, |rank| {
        let rules = if rank == 2 { TREE_RULE } else { "" };
        let options = with_profiles(
            Transport::Auto,
            &format!("{{backend: Cpu, nodes: 1, ranks: 3, rules: [{rules}]}}"),
        );
        Communicator::connect(&id, rank, 3, &options).unwrap_err()
    });
    assert!(
        errors.iter().all(|error| (error.kind(), error.rank()) == (ErrorKind::Mismatch, Some(2))),
        "{errors:?}"
    );
}

#[test]
fn a_job_needs_a_secret_unless_it_meets_on_loopback() {
    let mut options = options(Transport::Auto);
    for secret in [None, Some(String::new())] {
        options.secret = secret;
        let error = Communicator::join(&Job::new(0, 2, "0.0.0.0", free_port()), &options).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert!(error.to_string().starts_with("RINGTUNE_SECRET: is not set"), "{error}");
    }
    for host in ["127.0.0.1", "[::1]"] {
        let port = free_port();
        let sums =
            each_rank(2, |rank| rank_sum(Communicator::join(&Job::new(rank, 2, host, port), &options)));
        assert_eq!(sums, [Ok(1), Ok(1)]);
    }
}
