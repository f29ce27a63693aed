//! 1,000 tensors of 1 KiB between two ranks over TCP: one by one, and through a bucketer.

use std::time::Instant;

use ringtune_engine::{Bucketer, Communicator, NonBlocking, Options, ReduceOp, Size, Transport, UniqueId};

const ROUNDS: usize = 101;
const BUCKET: Size = Size(256 << 10);
const MIN_SPEEDUP: f64 = 10.0;

/// Each round's microseconds one by one, and bucketed.
fn measure(id: &UniqueId, rank: u32) -> Vec<[f64; 2]> {
    let mut options = Options::default();
    options.transport = Transport::Tcp;
    let mut blocking = Communicator::connect(id, rank, 2, &options).unwrap();
    let overlapping = NonBlocking::new(blocking.split(Some(0), 0).unwrap().unwrap()).unwrap();
    let (mut bucketer, mut tensors) = (Bucketer::new(BUCKET, ReduceOp::Sum), vec![vec![0.0_f32; 256]; 1000]);
    let mut time = |is_bucketed| {
        tensors.iter_mut().for_each(|tensor| tensor.fill(rank as f32 + 1.0));
        blocking.barrier().unwrap();
        let start = Instant::now();
        match is_bucketed {
            true => {
                bucketer.step(&overlapping, |step| tensors.iter_mut().for_each(|tensor| step.push(tensor)))
            }
            false => {
                tensors.iter_mut().try_for_each(|tensor| blocking.all_reduce_in_place(tensor, ReduceOp::Sum))
            }
        }
        .unwrap();
        let micros = start.elapsed().as_secs_f64() * 1e6;
        assert!(tensors.iter().flatten().all(|sum| *sum == 3.0));
        micros
    };
    (0..ROUNDS).map(|_| [false, true].map(&mut time)).collect()
}

fn main() {
    let id = UniqueId::local().unwrap();
    let [first, second] = std::thread::scope(|scope| {
        [0, 1]
            .map(|rank| {
                let id = &id;
                scope.spawn(move || measure(id, rank))
            })
            .map(|rank| rank.join().unwrap())
    });
    let median = |of: &dyn Fn([f64; 2]) -> f64| {
        let slowest =
            first.iter().zip(&second).map(|(one, other)| [0, 1].map(|side| one[side].max(other[side])));
        let mut values: Vec<_> = slowest.map(of).collect();
        values.sort_by(f64::total_cmp);
        values[ROUNDS / 2]
    };
    println!("One by one: {:.0} us", median(&|round| round[0]));
    println!("In buckets of {BUCKET}: {:.0} us", median(&|round| round[1]));
    println!("Speedup: {:.1} (target {MIN_SPEEDUP})", median(&|round| round[0] / round[1]));
}
