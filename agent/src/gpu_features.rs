//! What training needs of the `Cuda` backend beyond single calls, as each rank of a selftest runs it.

use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

use ringtune_core::{Algorithm, Candidate, Collective, ReduceOp, Size};
use ringtune_engine::cuda::cudarc::driver::{CudaContext, CudaSlice, CudaStream, sys};
use ringtune_engine::cuda::{Bucketer, Communicator, NonBlocking};
use serde::{Deserialize, Serialize};

use crate::Error;

/// Elements that are more than a lane's queue holds, and no power of two.
const LONG: usize = 300_001;
const REPLAYS: u32 = 20;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) enum GpuFeature {
    Splits,
    Groups,
    NonBlockingCalls,
    Buckets,
    Graphs,
}

impl GpuFeature {
    pub(crate) const ALL: [Self; 5] =
        [Self::Splits, Self::Groups, Self::NonBlockingCalls, Self::Buckets, Self::Graphs];

    /// What must hold, and what is run to show it.
    pub(crate) fn describe(self) -> (&'static str, &'static str) {
        match self {
            Self::Splits => {
                ("Split communicators are right, and share a GPU", "halves, and four at once on all channels")
            }
            Self::Groups => ("Groups are right", "a collective, and messages between all ranks"),
            Self::NonBlockingCalls => {
                ("Non-blocking calls are right", "a Recv that is started before a collective")
            }
            Self::Buckets => ("Buckets are right", "two steps of 41 tensors"),
            Self::Graphs => ("CUDA graphs replay, and are right", "replays between other calls"),
        }
    }

    /// Every rank calls this together, with a communicator that it has just made on `gpu`.
    pub(crate) fn check(self, communicator: Communicator, gpu: u32) -> Result<(), Error> {
        let context = CudaContext::new(gpu as usize)?;
        // SAFETY: each check orders its own streams, and waits for its calls before it drops their slices.
        unsafe { context.disable_event_tracking() };
        let rank = FeatureRank {
            own: communicator.rank(),
            ranks: communicator.ranks(),
            stream: context.new_stream()?,
        };
        match self {
            Self::Splits => rank.check_splits(communicator),
            Self::Groups => rank.check_groups(communicator),
            Self::NonBlockingCalls => rank.check_non_blocking(NonBlocking::new(communicator, &context)?),
            Self::Buckets => rank.check_buckets(NonBlocking::new(communicator, &context)?),
            Self::Graphs => rank.check_graphs(NonBlocking::new(communicator, &context)?),
        }
    }
}

struct FeatureRank {
    own: u32,
    ranks: u32,
    stream: Arc<CudaStream>,
}

/// Each element differs, so that one in the wrong place shows.
fn values(seed: u32, count: usize) -> Vec<u32> {
    (0..count as u32).map(|index| index.wrapping_mul(2_654_435_761).wrapping_add(seed)).collect()
}

fn sum_of(seeds: impl IntoIterator<Item = u32>, count: usize) -> Vec<u32> {
    let add = |sums: Vec<u32>, seed| {
        sums.iter().zip(values(seed, count)).map(|(sum, one)| sum.wrapping_add(one)).collect()
    };
    seeds.into_iter().fold(vec![0; count], add)
}

/// Holds a stream for a while, as compute would.
fn delay(stream: &CudaStream) -> Result<(), Error> {
    extern "C" fn sleep(_: *mut c_void) {
        std::thread::sleep(Duration::from_millis(50));
    }
    // SAFETY: the stream is live, and the function takes no argument.
    Ok(unsafe { sys::cuLaunchHostFunc(stream.cu_stream(), Some(sleep), std::ptr::null_mut()) }.result()?)
}

impl FeatureRank {
    fn upload(&self, seed: u32, count: usize) -> Result<CudaSlice<u32>, Error> {
        let slice = self.stream.clone_htod(&values(seed, count))?;
        self.stream.synchronize()?;
        Ok(slice)
    }

    fn expect(&self, what: &str, output: &CudaSlice<u32>, expected: &[u32]) -> Result<(), Error> {
        let found = self.stream.clone_dtoh(output)?;
        self.stream.synchronize()?;
        match found.iter().zip(expected).filter(|(found, expected)| found != expected).count() {
            0 => Ok(()),
            wrong => Err(Error::Rank(format!("{what} has {wrong} wrong elements of {}", expected.len()))),
        }
    }

    fn neighbours(&self) -> [u32; 2] {
        [1, self.ranks - 1].map(|distance| (self.own + distance) % self.ranks)
    }

    fn check_splits(&self, mut whole: Communicator) -> Result<(), Error> {
        let mut half = whole.split(Some(self.own % 2), self.ranks - self.own)?.expect("it has a color");
        let mut data = self.upload(self.own, LONG)?;
        half.all_reduce_in_place(&mut data, ReduceOp::Sum, &self.stream)?;
        half.synchronize()?;
        self.expect("a half's sum", &data, &sum_of((self.own % 2..self.ranks).step_by(2), LONG))?;

        // With peer access they have more blocks together than the GPU runs, and each rank delays another one.
        let mut copies = Vec::new();
        for _ in 0..4 {
            let mut copy = whole.split(Some(0), 0)?.expect("it has a color");
            let candidate = Candidate { channels: Some(64), ..Candidate::new(Algorithm::Ring) };
            copy.force(Collective::AllReduce, Some(candidate))?;
            copies.push((self.upload(self.own, 4 * LONG)?, self.stream.context().new_stream()?, copy));
        }
        for late in [0, 1] {
            delay(&copies[(2 * self.own as usize + late) % 4].1)?;
        }
        for (data, stream, copy) in &mut copies {
            copy.all_reduce_in_place(data, ReduceOp::Sum, stream)?;
        }
        copies.iter().try_for_each(|(.., copy)| copy.synchronize())?;
        let sums = sum_of(0..self.ranks, 4 * LONG);
        copies.iter().try_for_each(|(data, ..)| self.expect("a sum beside others", data, &sums))
    }

    fn check_groups(&self, mut communicator: Communicator) -> Result<(), Error> {
        let for_each_rank = |seed: &dyn Fn(u32) -> u32| {
            (0..self.ranks).map(|peer| self.upload(seed(peer), LONG)).collect::<Result<Vec<_>, _>>()
        };
        let (sent, mut taken) =
            (for_each_rank(&|peer| 100 * self.own + peer)?, for_each_rank(&|_| u32::MAX)?);
        let mut data = self.upload(self.own, 1000)?;
        communicator.group(&self.stream, |group| {
            taken.iter_mut().zip(0..).for_each(|(room, peer)| _ = group.recv(room, peer));
            group.all_reduce_in_place(&mut data, ReduceOp::Sum);
            sent.iter().zip(0..).for_each(|(data, peer)| _ = group.send(data, peer));
        })?;
        communicator.synchronize()?;
        self.expect("a group's sum", &data, &sum_of(0..self.ranks, 1000))?;
        let mut messages = taken.iter().zip(0..);
        messages.try_for_each(|(data, peer)| {
            self.expect("a group's message", data, &values(100 * peer + self.own, LONG))
        })
    }

    fn check_non_blocking(&self, mut communicator: NonBlocking) -> Result<(), Error> {
        let ([next, previous], stream) = (self.neighbours(), &self.stream);
        // Calls of one block each fit any GPU together.
        let [room, own, data] = [u32::MAX, self.own, self.own].map(|seed| self.upload(seed, 100));
        let early = communicator.recv(room?, previous, stream)?;
        let sums = communicator.all_reduce(data?, ReduceOp::Sum, stream)?.wait(stream)?;
        let sent = communicator.send(own?, next, stream)?;
        let (taken, _own) = (early.synchronize()?, sent.synchronize()?);
        communicator.communicator().synchronize()?;
        self.expect("a non-blocking sum", &sums, &sum_of(0..self.ranks, 100))?;
        self.expect("a non-blocking message", &taken, &values(previous, 100))
    }

    fn check_buckets(&self, mut communicator: NonBlocking) -> Result<(), Error> {
        let mut bucketer = Bucketer::new(Size(16 << 10), ReduceOp::Sum);
        for step in 0..2 {
            let counts = (1..=40).map(|index| 37 * index + step).chain([LONG]);
            let seed = |rank: u32, count: usize| rank + count as u32;
            let mut tensors = counts
                .map(|count| self.upload(seed(self.own, count), count))
                .collect::<Result<Vec<_>, _>>()?;
            bucketer.step(&mut communicator, &self.stream, |step| {
                tensors.iter_mut().for_each(|one| step.push(one))
            })?;
            communicator.communicator().synchronize()?;
            for tensor in &tensors {
                let sums = sum_of((0..self.ranks).map(|rank| seed(rank, tensor.len())), tensor.len());
                self.expect("a tensor from a bucket", tensor, &sums)?;
            }
        }
        Ok(())
    }

    fn check_graphs(&self, mut communicator: NonBlocking) -> Result<(), Error> {
        let ([next, previous], stream, count) = (self.neighbours(), &self.stream, 20_001);
        let (mut input, mut passed, mut other) =
            (self.upload(0, count)?, self.upload(0, count)?, self.upload(0, 9)?);
        let (mut sums, side) = (self.upload(0, count)?, stream.context().new_stream()?);
        stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
        stream.memcpy_dtod(&input, &mut sums)?;
        let summing = communicator.all_reduce(sums, ReduceOp::Sum, stream)?;
        communicator.communicator().send_recv(&input, next, &mut passed, previous, stream)?;
        let sums = summing.wait(stream)?;
        let graph = stream
            .end_capture(sys::CUgraphInstantiate_flags_enum(0))?
            .expect("a capture that succeeds has a graph");
        for replay in 0..REPLAYS {
            let (given, beside) = (values(100 * replay + self.own, count), values(replay + self.own, 9));
            stream.memcpy_htod(&given, &mut input)?;
            side.memcpy_htod(&beside, &mut other)?;
            if replay % 8 == self.own {
                delay(stream)?;
            }
            graph.launch()?;
            communicator.communicator().all_reduce_in_place(&mut other, ReduceOp::Sum, &side)?;
            communicator.communicator().synchronize()?;
            self.expect(
                "a replayed sum",
                &sums,
                &sum_of((0..self.ranks).map(|rank| 100 * replay + rank), count),
            )?;
            self.expect("a replayed message", &passed, &values(100 * replay + previous, count))?;
            self.expect(
                "a sum after a replay",
                &other,
                &sum_of((0..self.ranks).map(|rank| replay + rank), 9),
            )?;
        }
        Ok(())
    }
}
