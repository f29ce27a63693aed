//! A user's program, written against the first release. If a change breaks it, it breaks users' programs too.
//!
//! Add to it when the API grows, and change nothing that is here. It names no crate but the engine.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::net::IpAddr;
use std::str::FromStr;
use std::time::Duration;

use ringtune_engine::{
    AbortHandle, Algorithm, Backend, BucketStep, Bucketer, Buckets, Buffers, Call, Candidate, Collective,
    Communicator, DataType, Element, Error, ErrorKind, Fingerprint, Group, Handle, Invalid, Job, NonBlocking,
    NumaBinding, Options, Parallelism, Profile, Protocol, ReduceOp, Rule, Setting, Shape, Size, Switches,
    Transport, UniqueId, UnknownWord, VERSION, Workloads, bf16, f16, read_profiles,
};

type Outcome<T = ()> = Result<T, Error>;

const SUM: ReduceOp = ReduceOp::Sum;
const PROFILE: &str =
    "{backend: Cpu, nodes: 1, ranks: 2, fingerprint: {cores: '2'}, buckets: {net: {bytes: 4Ki}},
    rules: [{collective: AllReduce, minBytes: 0, maxBytes: 1Ki, algorithm: Tree}]}";

fn on_two_ranks(program: fn(Communicator) -> Outcome) {
    let id: UniqueId = UniqueId::local().unwrap().to_string().parse().unwrap();
    let mut options = Options::default();
    options.profiles = Profile::read_all(PROFILE.as_bytes()).unwrap();
    std::thread::scope(|scope| {
        for rank in 0..2_u32 {
            let (id, options) = (&id, &options);
            scope.spawn(move || Communicator::connect(id, rank, 2_u32, options).and_then(program).unwrap());
        }
    });
}

#[test]
fn blocking_calls() {
    on_two_ranks(|mut communicator| {
        let (rank, ranks): (u32, u32) = (communicator.rank(), communicator.ranks());
        let (peer, mut one, mut two) = (ranks - 1 - rank, [0_u32], [0_u32; 2]);
        communicator.all_reduce(&[1, 2], &mut two, SUM)?;
        communicator.all_reduce_in_place(&mut two, SUM)?;
        assert_eq!(two, [4, 8]);
        communicator.reduce_scatter(&two, &mut one, SUM)?;
        let share: &mut [u32] = communicator.reduce_scatter_in_place(&mut two, SUM)?;
        assert_eq!(share, one);
        communicator.all_gather_in_place(&mut two)?;
        assert_eq!(two, [8, 16]);
        communicator.all_gather(&[rank], &mut two)?;
        communicator.all_to_all_in_place(&mut two)?;
        assert_eq!(two, [rank; 2]);
        communicator.all_to_all(&[rank; 2], &mut two)?;
        assert_eq!(two, [0, 1]);
        communicator.reduce(&[3], &mut one, SUM, 0)?;
        communicator.broadcast_in_place(&mut one, 0)?;
        communicator.reduce_in_place(&mut one, SUM, 1)?;
        communicator.broadcast(&one, &mut two[..1], 1)?;
        assert_eq!(two, [12, 1]);
        communicator.send_recv(&[rank], peer, &mut one, peer)?;
        if rank == 0 { communicator.send(&one, 1) } else { communicator.recv(&mut one, 0) }?;
        assert_eq!(one, [1]);

        let call = Call::new(Collective::Reduce, DataType::U8).op(ReduceOp::Max).root(1);
        let Call { collective, datatype, op, root, .. } = call;
        assert_eq!(
            (collective, datatype, op, root),
            (Collective::Reduce, DataType::U8, ReduceOp::Max, 1_u32)
        );
        communicator.run(call, Buffers::Separate(&[1], &mut [0]))?;
        communicator.run(call, Buffers::InPlace(&mut [1]))?;
        communicator.set_timeout(Duration::from_secs(60))?;
        communicator.barrier()?;
        let alone: Option<Communicator> = communicator.split(Some(rank), 0_u32)?;
        assert_eq!(alone.unwrap().ranks(), 1);
        Ok(())
    });
}

#[test]
fn groups_overlap_and_buckets() {
    on_two_ranks(|mut communicator| {
        let (peer, mut outputs) = (1 - communicator.rank(), [[1_u8; 2]; 10]);
        let [a, b, c, d, e, f, g, h, i, j] = &mut outputs;
        let call = Call::new(Collective::AllReduce, DataType::U8);
        communicator.group(|group: &mut Group<'_>| {
            group.all_reduce(&[2, 3], a, SUM).all_reduce_in_place(b, SUM).reduce_scatter(&[4; 4], c, SUM);
            group.all_gather(&[5], d).all_to_all(&[6; 2], e).broadcast_in_place(f, 0);
            group.send(&[7_u8; 2], peer).recv(g, peer).run(call, Buffers::InPlace(h));
            let (input, i, j): (&'static [u8], &mut [u8], &mut [u8]) = (&[9; 2], i, j);
            // SAFETY: all three outlive the group, and nothing else uses them.
            unsafe {
                group.run_raw(call, Some(input), i).send_raw(DataType::U8, input, peer);
                group.recv_raw(DataType::U8, j, peer);
            }
        })?;
        assert_eq!(outputs.map(|output| output[1]), [6, 2, 8, 5, 6, 1, 7, 2, 18, 9]);

        let mut overlapping = NonBlocking::new(communicator)?;
        assert_eq!((overlapping.rank(), overlapping.ranks(), overlapping.is_idle()), (1 - peer, 2, true));
        let sum: Handle<Vec<f32>> = overlapping.all_reduce(vec![1.5], SUM);
        let (sent, taken) = (overlapping.send(vec![7_i64], peer), overlapping.recv(vec![0_i64], peer));
        let started = overlapping.start([2_i32], |data, group| _ = group.all_reduce_in_place(data, SUM));
        assert_eq!((sum.wait_timeout(Duration::from_secs(60)), sum.is_done()), (Some(Ok(())), true));
        assert_eq!((sum.wait()?, sent.wait()?, started.wait()?), (vec![3.0], taken.wait()?, [4]));
        let mut gradients = [1.0_f64; 3];
        overlapping.group(|group| _ = group.all_reduce_in_place(&mut gradients, SUM))?;
        let loss = Bucketer::new(Size(4096), SUM).step(&overlapping, |step: &mut BucketStep<'_, '_>| {
            step.push(&mut gradients);
            step.flush();
            0.5
        })?;
        assert_eq!((loss, gradients), (0.5, [4.0; 3]));
        overlapping.lend(|communicator: &mut Communicator| communicator.barrier())
    });
}

#[test]
fn settings_in_use() {
    on_two_ranks(|mut communicator| {
        let shape = Shape { backend: Backend::Cpu, nodes: 1_u32, ranks: 2_u32 };
        assert_eq!((communicator.shape(), communicator.transport()), (shape, Transport::Shm));
        assert_eq!(communicator.profile().map(Profile::shape), Some(shape));
        assert_eq!(communicator.candidate_for(Collective::AllReduce, 8_u64), Candidate::new(Algorithm::Tree));
        let candidate = Candidate {
            protocol: Some(Protocol::Simple),
            channels: Some(1_u32),
            chunk_bytes: Some(Size(4096_u64)),
            settings: Switches { streaming_stores: Some(false), streaming_sends: None, ..Switches::NONE },
            ..Candidate::new(Algorithm::Ring)
        };
        assert_eq!(candidate.check(Backend::Cpu, Collective::AllReduce), Ok(()));
        communicator.force(Collective::AllReduce, Some(candidate))?;
        communicator.all_reduce_in_place(&mut [f16::ONE; 8], SUM)?;
        let Setting { algorithm, protocol, channels, chunk_bytes, settings, .. } =
            communicator.last_setting().unwrap();
        assert_eq!((algorithm, protocol, channels), (Algorithm::Ring, Protocol::Simple, 1_u32));
        assert!(chunk_bytes <= candidate.chunk_bytes && !settings.node_order);
        Ok(())
    });
}

#[test]
fn profiles() {
    let mut profile: Profile = Profile::read_all(PROFILE.as_bytes()).unwrap().remove(0);
    let rule =
        Rule::new(Collective::AllReduce, Size(0), "1Ki".parse().unwrap(), Candidate::new(Algorithm::Tree));
    assert_eq!(profile.rule_for(Collective::AllReduce, 8_u64), Some(&rule));
    assert!(rule.covers(rule.collective, rule.max_bytes.0) && rule.min_bytes == Size(0));
    assert_eq!((rule.candidate().algorithm, rule.speedup), (rule.algorithm, None::<f64>));
    assert_eq!(Profile::new(profile.shape(), vec![rule]).rules, profile.rules);

    let workloads: Workloads = "net".parse().unwrap();
    profile.fit_workloads(&workloads);
    let (_, names): (&BTreeMap<String, String>, &BTreeSet<String>) = (&profile.env, &workloads.0);
    let Buckets { bytes, gather_bytes, parallelism, .. } = profile.buckets[names.first().unwrap()];
    assert_eq!((bytes, gather_bytes, parallelism), (Some(Size(4096)), None, Parallelism::Data));
    let fingerprint: &Fingerprint = profile.fingerprint.as_ref().unwrap();
    assert_eq!([fingerprint.get("cores"), profile.fact("cores")], [Some("2"); 2]);
    let published: (Option<String>, Option<u64>) = (profile.cluster.clone(), profile.revision);
    assert!(published == (None, None) && profile.content_digest().starts_with("sha256:"));

    profile.nodes = profile.ranks + 1;
    let invalid: Invalid = profile.check().unwrap_err();
    assert!(invalid.field == "nodes" && !invalid.problem.is_empty());
    assert_eq!(Error::from(invalid).kind(), ErrorKind::Invalid);
    assert_eq!(read_profiles("/absent/profile.json").unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn joining_and_failing() {
    let _: fn() -> Outcome<Communicator> = Communicator::from_env;
    let _: fn() -> Outcome<Job> = Job::from_env;
    let _: fn() -> Outcome<Options> = Options::from_env;
    let _: fn(IpAddr) -> Outcome<UniqueId> = UniqueId::new;
    let mut options = Options::default();
    (options.timeout, options.transport) = (Duration::from_secs(60), Transport::Tcp);
    (options.secret, options.node) = (Some(String::from("hush")), Some(String::from("birch")));
    (options.address, options.peer_access) = (Some(IpAddr::from([127, 0, 0, 1])), false);
    options.numa = None::<NumaBinding>;
    assert!(!format!("{options:?}").contains("hush"));
    let spread = NumaBinding::Spread { local_rank: 0, local_ranks: 1 };
    assert!([NumaBinding::Current, NumaBinding::Node(0), spread].contains(&"auto".parse().unwrap()));

    let job = Job::new(1, 1, "localhost", 29_500);
    assert_eq!((job.rank, job.ranks, job.host.as_str(), job.port), (1_u32, 1_u32, "localhost", 29_500_u16));
    assert_eq!(Communicator::join(&job, &options).unwrap_err().kind(), ErrorKind::Invalid);
    let mut communicator = Communicator::connect(&UniqueId::local().unwrap(), 0, 1, &options).unwrap();
    let handle: AbortHandle = communicator.abort_handle();
    handle.abort();
    let error: Error = communicator.barrier().unwrap_err();
    assert_eq!((error.kind(), error.rank()), (ErrorKind::Aborted, Some(0_u32)));
    let _: fn(&NonBlocking) -> AbortHandle = NonBlocking::abort_handle;
    use ErrorKind::{Connect, Device, Mismatch, PeerLost, System, Timeout};
    assert!(![Connect, PeerLost, Timeout, Mismatch, System, Device].contains(&error.kind()));
    assert!(VERSION.contains('.'));
}

#[test]
fn words_keep_their_names() {
    fn named<T>(words: &[T], names: &str)
    where
        T: FromStr<Err = UnknownWord> + Display + Debug + Copy + Ord + Hash,
    {
        assert_eq!(Vec::from_iter(words.iter().map(T::to_string)).join(" "), names);
        assert_eq!(Vec::from_iter(names.split(' ').map(|name| name.parse::<T>().unwrap())), words);
    }
    macro_rules! words {
        ($kind:ident: $($word:ident)+) => {
            named(&[$($kind::$word),+], &[$(stringify!($word)),+].join(" "));
            $(assert!($kind::ALL.contains(&$kind::$word) && $kind::$word.name() == stringify!($word));)+
        };
    }
    words!(Collective: AllReduce ReduceScatter AllGather Broadcast Reduce AllToAll Barrier SendRecv);
    words!(DataType: F16 Bf16 F32 F64 I8 U8 I32 U32 I64 U64);
    words!(ReduceOp: Sum Product Min Max Average);
    words!(Algorithm: Ring Tree DoubleBinaryTree RecursiveDoubling RecursiveHalving HalvingDoubling ReduceBroadcast);
    words!(Algorithm: OneShot TwoShot Direct Chain Hierarchical CollNetDirect CollNetChain NVLS NVLSTree PAT);
    words!(Protocol: Simple LL LL128);
    words!(Transport: Auto Shm Tcp Rdma);
    words!(Backend: Cpu Cuda Nccl);
    words!(Parallelism: Data Sharded Tensor Pipeline Expert);
    assert!(Backend::Cpu.algorithms(Collective::AllReduce).contains(&Algorithm::Ring));
    let floats = [f16::DATATYPE, bf16::DATATYPE, f32::DATATYPE, f64::DATATYPE];
    let integers = [i8::DATATYPE, u8::DATATYPE, i32::DATATYPE, u32::DATATYPE, i64::DATATYPE, u64::DATATYPE];
    assert_eq!(
        (floats.map(DataType::bytes), integers.map(DataType::bytes)),
        ([2, 2, 4, 8], [1, 1, 4, 4, 8, 8])
    );
}

fn is_movable<T: Send + Debug + 'static>() {}
fn is_shareable<T: Send + Sync + Debug + Clone + 'static>() {}
fn is_error<T: std::error::Error + Send + Sync + Clone + PartialEq + 'static>() {}

const _: &[fn()] = &[
    is_movable::<(Communicator, NonBlocking, Bucketer, Handle<Vec<u8>>)>,
    is_shareable::<(AbortHandle, UniqueId, Options, Job, Profile, Call, std::sync::Arc<NonBlocking>)>,
    is_error::<Error>,
    is_error::<Invalid>,
    is_error::<UnknownWord>,
];

/// This only has to compile. The `cuda` tests run the same calls.
#[cfg(feature = "cuda")]
#[expect(dead_code)]
fn on_gpus(host: &mut Communicator) -> Result<(), Box<dyn std::error::Error>> {
    use ringtune_engine::cuda::cudarc::driver::CudaContext;
    use ringtune_engine::cuda::{self, DeviceBuffers, NoGpu, Path, Region};

    if let Err(NoGpu::NoDriver | NoGpu::NoDevice | NoGpu::Broken(_)) = cuda::start_driver() {
        return Ok(());
    }
    let mut gpus = cuda::Communicator::new(host, 0_u32, &Options::default())?;
    let stream = CudaContext::new(0)?.new_stream()?;
    let (input, mut output) = (stream.clone_htod(&[1.0_f32; 8])?, stream.clone_htod(&[1.0_f32; 8])?);
    gpus.all_reduce(&input, &mut output, SUM, &stream)?;
    gpus.all_reduce_in_place(&mut output, SUM, &stream)?;
    gpus.reduce_scatter(&input, &mut output, SUM, &stream)?;
    gpus.reduce_scatter_in_place(&mut output, SUM, &stream)?;
    gpus.all_gather(&input, &mut output, &stream)?;
    gpus.all_gather_in_place(&mut output, &stream)?;
    gpus.broadcast(&input, &mut output, 0, &stream)?;
    gpus.broadcast_in_place(&mut output, 0, &stream)?;
    gpus.reduce(&input, &mut output, SUM, 0, &stream)?;
    gpus.reduce_in_place(&mut output, SUM, 0, &stream)?;
    gpus.all_to_all(&input, &mut output, &stream)?;
    gpus.all_to_all_in_place(&mut output, &stream)?;
    gpus.send(&input, 1, &stream)?;
    gpus.recv(&mut output, 1, &stream)?;
    gpus.send_recv(&input, 1, &mut output, 1, &stream)?;
    gpus.barrier(&stream)?;
    let (empty, raw) = (Region { address: 0_u64, bytes: 0_usize }, stream.cu_stream());
    let call = Call::new(Collective::AllReduce, DataType::U8);
    // SAFETY: the regions are empty, and the stream is live.
    unsafe {
        gpus.run(call, DeviceBuffers::Separate(empty, empty), raw)?;
        gpus.run(call, DeviceBuffers::InPlace(empty), raw)?;
        gpus.exchange(DataType::U8, Some((empty, 1)), None, raw)?;
        gpus.exchange_all(DataType::U8, &[(empty, 1)], &[], raw)?;
    }
    gpus.force(Collective::AllReduce, Some(gpus.candidate_for(Collective::AllReduce, 8)))?;
    gpus.set_timeout(Duration::from_secs(1))?;
    let _: (u32, u32, Shape, Transport) = (gpus.rank(), gpus.ranks(), gpus.shape(), gpus.transport());
    let _: (Option<&Profile>, Option<Setting>, AbortHandle) =
        (gpus.profile(), gpus.last_setting(), gpus.abort_handle());
    let _ = matches!(gpus.path_to(1), Some(Path::Peer | Path::HostMemory | Path::Tcp));
    is_movable::<cuda::Communicator>();
    Ok(gpus.synchronize().and(gpus.check())?)
}
