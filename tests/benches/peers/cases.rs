//! What is compared, and the target that each comparison has.

use ringtune_core::Collective::{self, AllGather, AllReduce, AllToAll, Broadcast, Reduce, ReduceScatter};
use ringtune_core::DataType;
use ringtune_core::Transport::{self, Shm, Tcp};

use crate::against_mpi::{self, Ratios};
use crate::job::Job;
use crate::library::Library::Ringtune;
use crate::plan::Plan;
use crate::race::{Race, Samples, Spread};
use crate::request::{Method, Row, TimingRequest};
use crate::table::{judge, print_head, print_row, size};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const SIZES: &[usize] = &[8, KIB, 64 * KIB, MIB, 16 * MIB, 64 * MIB];
/// Between the others, and no whole number of cache lines.
const ODD_SIZES: &[usize] = &[120, 6_024, 23_016, 300_024, 5_000_040];
const COLLECTIVES: &[Collective] = &[AllReduce, ReduceScatter, AllGather, Broadcast];
pub const ALL_COLLECTIVES: &[Collective] =
    &[AllReduce, ReduceScatter, AllGather, Broadcast, Reduce, AllToAll];
const BOTH_BUFFERS: [Method; 2] = [Method::PLAIN, Method::SHARED];

pub struct Case {
    pub name: &'static str,
    /// Whether it runs when no case is named.
    pub is_usual: bool,
    /// Prints its tables, and says whether its targets hold.
    compare: fn(&Plan) -> bool,
}

pub const CASES: &[Case] = &[
    Case { name: "shm", is_usual: true, compare: shared_memory },
    Case { name: "tcp", is_usual: true, compare: tcp },
    Case { name: "four-ranks", is_usual: true, compare: four_ranks },
    Case { name: "bandwidth", is_usual: true, compare: against_memory },
    Case { name: "types", is_usual: true, compare: types_against_f32 },
    Case { name: "growth", is_usual: true, compare: growth },
    Case { name: "wide", is_usual: false, compare: |plan| wide(plan, 2) },
    Case { name: "three-ranks", is_usual: false, compare: |plan| wide(plan, 3) },
];

impl Case {
    pub fn run(&self, plan: &Plan) -> bool {
        print!("\n## {}\n\n", self.name);
        (self.compare)(plan)
    }
}

fn headline<const N: usize>(plan: &Plan, job: (u32, Transport), methods: [Method; N]) -> [Ratios; N] {
    let calls =
        Vec::from_iter(plan.collectives(COLLECTIVES).into_iter().map(|collective| Row::usual(collective, 0)));
    against_mpi::race(plan, job, &calls, &plan.sizes(SIZES), methods)
}

fn shared_memory(plan: &Plan) -> bool {
    let [own, shared] = headline(plan, (2, Shm), BOTH_BUFFERS);
    judge("Shared buffers", shared.mean(), 2.0..)
        & judge("Shared buffers from 64 KiB", shared.mean_of(|row| row.bytes >= 64 * KIB), 2.5..)
        & judge("Own buffers", own.mean(), 1.5..)
        & judge("Own buffers' least ratio", own.least(), 0.95..)
}

fn tcp(plan: &Plan) -> bool {
    let [own] = headline(plan, (2, Tcp), [Method::PLAIN]);
    judge("TCP", own.mean(), 1.4..)
}

fn four_ranks(plan: &Plan) -> bool {
    let [own, shared] = headline(plan, (4, Shm), BOTH_BUFFERS);
    judge("Own buffers", own.mean(), 2.5..) & judge("Shared buffers", shared.mean(), 2.5..)
}

/// Every collective, in place and out of place. It has no target.
fn wide(plan: &Plan, ranks: u32) -> bool {
    let both = |collective| [false, true].map(|in_place| Row { collective, in_place, bytes: 0 });
    let calls = Vec::from_iter(plan.collectives(ALL_COLLECTIVES).into_iter().flat_map(both));
    against_mpi::race(plan, (ranks, Shm), &calls, &plan.sizes(ODD_SIZES), BOTH_BUFFERS);
    true
}

/// AllReduce on two ranks.
fn race_methods(plan: &Plan, sizes: &[usize], methods: &[Method]) -> Vec<Vec<Samples>> {
    let rows = Vec::from_iter(sizes.iter().map(|bytes| Row::usual(AllReduce, *bytes)));
    let contenders = Vec::from_iter(methods.iter().map(|method| (&Ringtune, *method)));
    Race { ranks: 2, transport: Shm, effort: plan.effort, rows: &rows }.run(&contenders)
}

fn against_memory(plan: &Plan) -> bool {
    const BYTES: usize = 64 * MIB;
    println!("AllReduce of 64 MiB against a streaming add of as much on each of two cores.");
    let methods = [Method { only_adds: true, ..Method::PLAIN }, Method::PLAIN, Method::SHARED];
    let samples = &race_methods(plan, &[BYTES], &methods)[0];
    let share = |index: usize| Spread::of_ratios(&samples[0], &samples[index]);
    print_head(["", "Both ranks' output (GB/s)", "Share of the add's"]);
    for (index, name) in ["Add", "Own buffers", "Shared buffers"].into_iter().enumerate() {
        print_row(
            name,
            [Spread::of(samples[index].iter().map(|time| 2e-3 * BYTES as f64 / time)), share(index)],
        );
    }
    judge("\nOwn buffers' share", share(1).median, 0.7..)
}

fn types_against_f32(plan: &Plan) -> bool {
    use DataType::*;
    println!("AllReduce, 2 ranks, Shm. A ratio is bytes per second over those of f32.");
    // An unsigned sum is the same instruction as a signed one.
    let (types, sizes) = ([F32, Bf16, F16, F64, I8, I32, I64], plan.sizes(&SIZES[..5]));
    let least = BOTH_BUFFERS.map(|buffers| {
        let results = race_methods(plan, &sizes, &types.map(|datatype| Method { datatype, ..buffers }));
        let name = if buffers.shared_buffers { "Shared buffers" } else { "Own buffers" };
        print_head([name.into()].into_iter().chain(types[1..].iter().map(DataType::to_string)));
        let mut least = f64::INFINITY;
        for (bytes, samples) in sizes.iter().zip(&results) {
            let ratios =
                Vec::from_iter(samples[1..].iter().map(|other| Spread::of_ratios(&samples[0], other)));
            least = ratios.iter().map(|ratio| ratio.median).fold(least, f64::min);
            print_row(size(*bytes), ratios);
        }
        least
    });
    judge("\nOwn buffers' least ratio", least[0], 0.8..)
}

fn growth(plan: &Plan) -> bool {
    println!("AllReduce, f32, 2 ranks, Shm. Extra memory is a process's peak less its two buffers.");
    let request =
        |mib: usize| TimingRequest { row: Row::usual(AllReduce, mib * MIB), method: Method::PLAIN, calls: 1 };
    let requests = [64, 640].map(request);
    // A process's peak memory never falls, so each size gets new processes.
    let mut jobs = requests.map(|_| Job::start(&Ringtune, 2, Shm));
    let mut per_mib = requests.map(|_| Samples::new());
    for _ in 0..plan.effort.launches {
        for ((job, request), samples) in jobs.iter_mut().zip(&requests).zip(&mut per_mib) {
            samples.push(job.time(request) / (request.row.bytes / MIB) as f64);
        }
    }
    let extra_mib = |row: usize| (jobs[row].peak_bytes() - 2 * requests[row].row.bytes) as f64 / MIB as f64;
    print_head(["Size", "Microseconds per MiB", "Extra memory (MiB)"]);
    for (row, samples) in per_mib.iter().enumerate() {
        let time = Spread::of(samples.iter().copied());
        print_row(size(requests[row].row.bytes), [time.to_string(), format!("{:.1}", extra_mib(row))]);
    }
    let slowdown = Spread::of_ratios(&per_mib[1], &per_mib[0]).median;
    judge("\nTime per byte at 640 MiB over that at 64 MiB", slowdown, ..1.15)
        & judge("Growth of extra memory, in MiB", extra_mib(1) - extra_mib(0), ..0.5)
}
