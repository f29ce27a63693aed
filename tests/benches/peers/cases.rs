//! What is compared, and the target that each comparison has.

use std::fmt::Display;
use std::ops::RangeBounds;

use ringtune_core::Collective::{self, AllGather, AllReduce, Broadcast, ReduceScatter};
use ringtune_core::Transport::{self, Shm, Tcp};
use ringtune_core::{Candidate, DataType, Size};

use crate::job::Job;
use crate::library::Library::{self, Ringtune};
use crate::race::{Race, Samples, Spread};
use crate::request::{TimedWork, TimingRequest};

const MIB: usize = 1 << 20;

/// What the command line chose.
pub struct Plan {
    pub sizes: Vec<usize>,
    pub launches: usize,
    pub tries: Vec<Candidate>,
}

pub struct Case {
    pub name: &'static str,
    /// Prints its table, and says whether its targets hold.
    compare: fn(&Plan) -> bool,
}

pub const CASES: &[Case] = &[
    Case { name: "all-reduce", compare: |plan| against_mpi(plan, AllReduce, 2, Shm, 1.5, Some(0.95)) },
    Case { name: "reduce-scatter", compare: |plan| against_mpi(plan, ReduceScatter, 2, Shm, 1.25, None) },
    Case { name: "all-gather", compare: |plan| against_mpi(plan, AllGather, 2, Shm, 1.25, None) },
    Case { name: "broadcast", compare: |plan| against_mpi(plan, Broadcast, 2, Shm, 1.25, None) },
    Case { name: "tcp", compare: |plan| against_mpi(plan, AllReduce, 2, Tcp, 1.2, None) },
    Case { name: "four-ranks", compare: |plan| against_mpi(plan, AllReduce, 4, Shm, 2.0, None) },
    Case { name: "bandwidth", compare: against_memory },
    Case { name: "halves", compare: halves_against_f32 },
    Case { name: "growth", compare: growth },
];

impl Case {
    pub fn run(&self, plan: &Plan) -> bool {
        print!("\n{}: ", self.name);
        (self.compare)(plan)
    }
}

fn print_row(head: impl Display, cells: impl IntoIterator<Item = impl Display>) {
    let cells: String = cells.into_iter().map(|cell| format!(" {cell:>23}")).collect();
    println!("{head:>6}{cells}");
}

fn judge(what: &str, value: f64, target: impl RangeBounds<f64> + std::fmt::Debug) -> bool {
    let holds = target.contains(&value);
    println!("{what}: {value:.2} (target {target:?}){}", if holds { "" } else { " MISSED" });
    holds
}

fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

fn times(samples: &[Samples]) -> impl Iterator<Item = Spread> {
    samples.iter().map(|samples| Spread::of(samples.iter().copied()))
}

fn two_ranks<'a>(plan: &Plan, sizes: &'a [usize]) -> Race<'a> {
    Race { ranks: 2, transport: Shm, launches: plan.launches, sizes }
}

fn against_mpi(
    plan: &Plan,
    collective: Collective,
    ranks: u32,
    transport: Transport,
    least_mean: f64,
    least_ratio: Option<f64>,
) -> bool {
    println!("{collective}, f32, {ranks} ranks, {transport}. A ratio is the faster peer's time over ours.");
    let (peers, datatype) = (Library::peers(ranks), DataType::F32);
    let work = |in_place, candidate| TimedWork::Call { collective, datatype, in_place, candidate };
    let mut ours = vec![(Ringtune.name(), work(false, None))];
    // MPI's Broadcast is in place, so only this one does the same work as the peers'.
    ours.extend((collective == Broadcast).then(|| ("in place".into(), work(true, None))));
    for (number, candidate) in (1..).zip(&plan.tries) {
        println!("try {number}: {candidate}");
        ours.push((format!("try {number}"), work(false, Some(*candidate))));
    }
    let theirs = peers.iter().map(|peer| (peer, work(false, None)));
    let contenders: Vec<_> = theirs.chain(ours.iter().map(|(_, work)| (&Ringtune, *work))).collect();
    let results = Race { ranks, transport, launches: plan.launches, sizes: &plan.sizes }.run(&contenders);

    let heads = ours.iter().flat_map(|(name, _)| [name.clone(), "ratio".into()]);
    print_row("size", peers.iter().map(Library::name).chain(heads));
    let mut medians = vec![Vec::new(); ours.len()];
    for (bytes, samples) in plan.sizes.iter().zip(&results) {
        let (theirs, ours) = samples.split_at(peers.len());
        let mut cells: Vec<_> = times(theirs).collect();
        let (_, fastest) = cells.iter().zip(theirs).min_by(|a, b| a.0.median.total_cmp(&b.0.median)).unwrap();
        for ((samples, time), medians) in ours.iter().zip(times(ours)).zip(&mut medians) {
            let ratio = Spread::of_ratios(fastest, samples);
            medians.push(ratio.median);
            cells.extend([time, ratio]);
        }
        print_row(Size(*bytes as u64), cells);
    }
    for ((name, _), medians) in ours.iter().zip(&medians).skip(1) {
        println!("Geometric mean, {name}: {:.2}", geometric_mean(medians));
    }
    let least = medians[0].iter().copied().fold(f64::INFINITY, f64::min);
    judge("Geometric mean", geometric_mean(&medians[0]), least_mean..)
        & least_ratio.is_none_or(|target| judge("Least ratio", least, target..))
}

fn against_memory(plan: &Plan) -> bool {
    const BYTES: usize = 64 * MIB;
    println!("AllReduce of 64 MiB against a streaming add of as much on each of two cores.");
    let contenders =
        [TimedWork::of(AllReduce, DataType::F32), TimedWork::StreamingAdd].map(|work| (&Ringtune, work));
    let samples = &two_ranks(plan, &[BYTES]).run(&contenders)[0];
    let rates = samples.iter().map(|times| Spread::of(times.iter().map(|time| 2e-3 * BYTES as f64 / time)));
    let share = Spread::of_ratios(&samples[1], &samples[0]);
    print_row("", ["AllReduce (GB/s)", "add (GB/s)", "share"]);
    print_row("", rates.chain([share]));
    judge("Share of the add's bandwidth", share.median, 0.7..)
}

fn halves_against_f32(plan: &Plan) -> bool {
    println!("AllReduce, 2 ranks, Shm. A ratio is bytes per second over those of f32.");
    let contenders = [DataType::F32, DataType::Bf16, DataType::F16]
        .map(|datatype| (&Ringtune, TimedWork::of(AllReduce, datatype)));
    let results = two_ranks(plan, &plan.sizes).run(&contenders);
    print_row("size", ["f32", "bf16", "f16", "bf16's ratio", "f16's ratio"]);
    let mut least = f64::INFINITY;
    for (bytes, samples) in plan.sizes.iter().zip(&results) {
        let ratios = [1, 2].map(|index| Spread::of_ratios(&samples[0], &samples[index]));
        least = least.min(ratios[0].median).min(ratios[1].median);
        print_row(Size(*bytes as u64), times(samples).chain(ratios));
    }
    judge("Least ratio", least, 0.8..)
}

fn growth(plan: &Plan) -> bool {
    println!("AllReduce, f32, 2 ranks, Shm. Extra memory is a process's peak less its two buffers.");
    let work = TimedWork::of(AllReduce, DataType::F32);
    let requests =
        [64, 160, 320, 640].map(|mib| TimingRequest { work, bytes: mib * MIB, calls: (640 / mib) as u32 });
    // A process's peak memory never falls, so each size gets new processes.
    let mut jobs = requests.each_ref().map(|_| Job::start(&Ringtune, 2, Shm));
    let mut per_mib = requests.each_ref().map(|_| Samples::new());
    for _ in 0..plan.launches {
        for ((job, request), samples) in jobs.iter_mut().zip(&requests).zip(&mut per_mib) {
            samples.push(job.time(request) / (request.bytes / MIB) as f64);
        }
    }
    let extra_mib = |row: usize| (jobs[row].peak_bytes() - 2 * requests[row].bytes) as f64 / MIB as f64;
    print_row("size", ["time per MiB", "extra memory (MiB)"]);
    for (row, time) in times(&per_mib).enumerate() {
        print_row(Size(requests[row].bytes as u64), [time.to_string(), format!("{:.1}", extra_mib(row))]);
    }
    let last = requests.len() - 1;
    let slowdown = Spread::of_ratios(&per_mib[last], &per_mib[0]).median;
    judge("Time per byte at 640 MiB over that at 64 MiB", slowdown, ..1.15)
        & judge("Growth of extra memory, in MiB", extra_mib(last) - extra_mib(0), ..0.5)
}
