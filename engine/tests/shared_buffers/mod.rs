//! Calls on shared buffers: their results, their failures, and their memory.

use std::ops::Range;
use std::sync::Barrier;
use std::time::Duration;

use bytemuck::{cast_slice, cast_slice_mut};
use ringtune_core::Backend;
use ringtune_engine::*;
use rustix::process::{Resource, getrlimit};

use crate::common::{connected, options};
use crate::plain::{Case, Plain, Problem, bits, cases};

/// Where a rank keeps one operand: mostly in a whole shared buffer, but also inside one, or in ordinary memory.
struct Operand<T: Element> {
    memory: Box<dyn std::ops::DerefMut<Target = [T]>>,
    range: Range<usize>,
}

impl<T: Element> Operand<T> {
    fn new(values: &[T], choice: u64) -> Self {
        let margin = if choice % 8 == 1 { 3 } else { 0 };
        let (range, length) = (margin..margin + values.len(), values.len() + 2 * margin);
        let mut operand = match choice % 8 {
            0 => Self { memory: Box::new(vec![T::zeroed(); length]), range },
            _ => Self { memory: Box::new(SharedBuffer::zeroed(length).unwrap()), range },
        };
        operand.values().copy_from_slice(values);
        operand
    }

    fn values(&mut self) -> &mut [T] {
        &mut self.memory[self.range.clone()]
    }
}

fn check<T: Plain>(communicator: &mut Communicator, case: Case) {
    let (rank, collective) = (communicator.rank() as usize, case.call.collective);
    let problem = Problem::<T>::new(case, communicator.rank(), communicator.ranks());
    let mut input = Operand::new(&problem.input, bits(case.seed, rank, 0));
    let mut output = Operand::new(&problem.output, bits(case.seed, rank, 1));
    communicator.force(collective, Some(case.candidate)).unwrap();
    let result = match (collective, case.in_place) {
        (Collective::SendRecv, _) => {
            communicator.send_recv(input.values(), problem.to, output.values(), problem.from)
        }
        (_, true) => communicator.run(case.call, Buffers::InPlace(cast_slice_mut(output.values()))),
        _ => communicator
            .run(case.call, Buffers::Separate(cast_slice(input.values()), cast_slice_mut(output.values()))),
    };
    assert_eq!(result, Ok(()), "{case:?}");
    assert!(input.values() == problem.input, "{case:?}");
    // A peer that read it later than the call's end would get this.
    input.values().fill(T::zeroed());
    match (collective, case.in_place) {
        (Collective::ReduceScatter, true) => {
            problem.check(&output.values()[rank * case.count..][..case.count])
        }
        _ => problem.check(output.values()),
    }
    output.values().fill(T::zeroed());
    assert!(output.memory.iter().all(|element| *element == T::zeroed()), "{case:?}");
}

#[test]
fn any_mix_of_shared_and_ordinary_buffers_matches_the_reference() {
    for (ranks, order) in [(2, "null"), (3, "null"), (4, "[2, 0, 3, 1]"), (5, "null")] {
        let mut cases = cases(
            Backend::Cpu,
            ranks,
            &[DataType::U64, DataType::F32, DataType::Bf16],
            2000..12_000_usize,
            4096,
        );
        cases.retain(|case| matches!(case.call.op, ReduceOp::Sum | ReduceOp::Average));
        let profile = format!("{{backend: Cpu, nodes: 1, ranks: {ranks}, order: {order}, rules: []}}");
        let mut options = options(Transport::Shm);
        options.profiles = Profile::read_all(profile.as_bytes()).unwrap();
        connected(ranks, &options, |mut communicator| {
            for &case in &cases {
                for in_place in [false, case.call.collective != Collective::SendRecv] {
                    for_datatype!(case.call.datatype, check)(&mut communicator, Case { in_place, ..case });
                }
            }
        });
    }
}

#[test]
fn sums_that_round_have_the_same_bits_in_either_memory() {
    connected(3, &options(Transport::Shm), |mut communicator| {
        let own = communicator.rank() as usize;
        let terms = Vec::from_iter((0..200_003).map(|index| bits(9, own, index) as i32 as f32 / 7e5));
        let mut shared = communicator.allocate::<f32>(terms.len()).unwrap();
        for algorithm in Algorithm::for_collective(Collective::AllReduce) {
            communicator.force(Collective::AllReduce, Some(Candidate::new(*algorithm))).unwrap();
            let mut ordinary = terms.clone();
            shared.copy_from_slice(&terms);
            communicator.all_reduce_in_place(&mut ordinary, ReduceOp::Average).unwrap();
            communicator.all_reduce_in_place(&mut shared, ReduceOp::Average).unwrap();
            assert!(cast_slice::<_, u32>(&shared) == cast_slice::<_, u32>(&ordinary), "{algorithm}");
        }
    });
}

#[test]
fn a_rank_that_leaves_with_a_loan_unread_is_named() {
    let errors = connected(2, &options(Transport::Shm), |mut rank| {
        let mut data = rank.allocate::<u8>(64 << 10).unwrap();
        // Only a peer that has been given the buffer's arena is lent anything.
        rank.broadcast_in_place(&mut data, 0).unwrap();
        (rank.rank() == 0).then(|| rank.send(&data, 1).unwrap_err())
    });
    assert_eq!(
        errors[0].as_ref().map(|error| (error.kind(), error.rank())),
        Some((ErrorKind::PeerLost, Some(1)))
    );
}

#[test]
fn what_a_failed_call_had_lent_is_never_taken_for_its_data() {
    let overwritten = Barrier::new(2);
    connected(2, &options(Transport::Shm), |mut rank| {
        rank.barrier().unwrap();
        let mut data = rank.allocate::<u8>(64 << 10).unwrap();
        if rank.rank() == 0 {
            rank.set_timeout(Duration::from_millis(100)).unwrap();
            assert_eq!(rank.send(&data, 1).unwrap_err().kind(), ErrorKind::Timeout);
            data.fill(1);
        }
        overwritten.wait();
        assert_eq!(rank.recv(&mut data, 1 - rank.rank()).unwrap_err().kind(), ErrorKind::Timeout);
    });
}

#[test]
fn a_dropped_buffer_s_pages_are_freed_while_the_peers_live_on() {
    const BYTES: usize = 8 << 20;
    // It tells of the file's pages, whoever has mapped them.
    let resident_bytes = |start: *const u8| {
        let mut pages = vec![0_u8; BYTES / 4096];
        // SAFETY: it writes a byte for each page, and reads no memory.
        assert_eq!(unsafe { libc::mincore(start.cast_mut().cast(), BYTES, pages.as_mut_ptr()) }, 0);
        pages.iter().filter(|page| **page & 1 == 1).count() * 4096
    };
    connected(2, &options(Transport::Shm), |mut rank| {
        // Other tests' buffers may take its place afterwards, but are too small to reach its end.
        let mut data = rank.allocate::<u8>(if rank.rank() == 0 { 300 << 20 } else { BYTES }).unwrap();
        let start = data.len() - BYTES;
        let data_at = data[start..].as_ptr();
        rank.all_reduce_in_place(&mut data[start..], ReduceOp::Sum).unwrap();
        assert!(resident_bytes(data_at) > 0);
        if rank.rank() == 0 {
            drop(data);
            assert_eq!(resident_bytes(data_at), 0);
        }
        rank.barrier().unwrap();
    });
}

#[test]
fn new_buffers_hold_zeros_need_no_descriptors_and_cannot_exceed_the_host() {
    for _ in 0..2 {
        let mut buffers =
            Vec::from_iter((0..3000).map(|length| SharedBuffer::<i32>::zeroed(length).unwrap()));
        assert!(std::fs::read_dir("/proc/self/fd").unwrap().count() < 3000);
        for buffer in &mut buffers {
            assert!(buffer.iter().all(|element| *element == 0));
            buffer.fill(-1);
        }
    }
    for length in [1 << 50, usize::MAX] {
        let error = SharedBuffer::<f64>::zeroed(length).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::System);
        ringtune_testkit::assert_says(error, &["cannot allocate a shared buffer", "this host has"]);
    }
}

#[test]
fn a_forked_child_neither_writes_nor_frees_its_parent_s_buffer() {
    let mut buffer = SharedBuffer::<u8>::zeroed(10_000).unwrap();
    buffer.fill(1);
    let mut status = -1;
    // SAFETY: the child takes no lock that another thread may have held, and leaves at once.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            let is_inherited = buffer.iter().all(|byte| *byte == 1);
            buffer.fill(2);
            drop(buffer);
            libc::_exit(i32::from(!is_inherited));
        }
        libc::waitpid(child, &raw mut status, 0);
    }
    assert_eq!(status, 0);
    assert!(buffer.iter().all(|byte| *byte == 1));
}

/// It starts itself again under the limit, which would hold for all tests of its process.
#[test]
fn the_bucketer_works_under_a_limit_on_file_sizes() {
    if getrlimit(Resource::Fsize).current.is_none_or(|limit| limit > 1 << 20) {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", "ulimit -f 1000 && exec \"$0\" under_a_limit_on_file_sizes"]);
        let output = shell.arg(std::env::current_exe().unwrap()).output().unwrap();
        return assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
    }
    connected(2, &options(Transport::Tcp), |communicator| {
        let (communicator, mut tensors) = (NonBlocking::new(communicator).unwrap(), vec![[1_i32; 1000]; 50]);
        let mut bucketer = Bucketer::new(Size(64 << 10), ReduceOp::Sum);
        let pushed = tensors.iter_mut();
        bucketer.step(&communicator, |step| pushed.for_each(|tensor| step.push(tensor))).unwrap();
        assert_eq!(tensors, [[2; 1000]; 50]);
    });
}
