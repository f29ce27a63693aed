//! `bench`'s flags, which are nccl-tests' where that has one.

use std::path::PathBuf;

use clap::value_parser;
use ringtune_agent::RowRequest;
use ringtune_core::{
    Algorithm, Backend, Candidate, Collective, DataType, Invalid, Protocol, ReduceOp, Size, Transport,
};

const MAX_ROWS: usize = 10_000;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Arguments {
    /// AllReduce, ReduceScatter, AllGather, Broadcast, Reduce, AllToAll, Barrier or SendRecv
    pub collective: Collective,
    /// Start this many ranks here. Without it, be the one rank that RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT describe
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=256))]
    pub ranks: Option<u32>,
    /// The first size of the whole buffer [default: 8]
    #[arg(short = 'b', long = "minbytes", value_name = "SIZE")]
    min_bytes: Option<Size>,
    /// The last size [default: 64M]
    #[arg(short = 'e', long = "maxbytes", value_name = "SIZE")]
    max_bytes: Option<Size>,
    /// Multiply the size by this for each row
    #[arg(short = 'f', long = "stepfactor", value_name = "N", default_value_t = 2, value_parser = value_parser!(u32).range(2..))]
    factor: u32,
    /// Add this to the size for each row, in place of multiplying
    #[arg(short = 'i', long = "stepbytes", value_name = "SIZE", conflicts_with = "factor")]
    step_bytes: Option<Size>,
    /// Timed calls for each row [default: as many as take 30 ms, and at least 5]
    #[arg(short = 'n', long = "iters", value_name = "N", value_parser = value_parser!(u32).range(1..))]
    calls: Option<u32>,
    /// Untimed calls before those
    #[arg(short = 'w', long = "warmup_iters", alias = "warmup-iters", value_name = "N", default_value_t = 1)]
    warmup_calls: u32,
    /// f16, bf16, f32, f64, i8, u8, i32, u32, i64 or u64, or nccl-tests' name for one
    #[arg(short = 'd', long, default_value = "f32")]
    pub datatype: DataType,
    /// sum, prod, min, max or avg
    #[arg(short = 'o', long, default_value = "sum")]
    pub op: ReduceOp,
    /// The root of a Broadcast or Reduce
    #[arg(short = 'r', long, value_name = "RANK", default_value_t = 0)]
    pub root: u32,
    /// Fail a call that makes no progress for this long [env: RINGTUNE_TIMEOUT_SECONDS] [default: 600]
    #[arg(short = 'T', long, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..=31_536_000))]
    pub timeout: Option<u32>,
    /// Accepted for nccl-tests' sake. Results are always checked
    #[arg(short = 'c', long = "check", value_name = "N")]
    _check: Option<u32>,
    /// Accepted for nccl-tests' sake. Each process is one rank
    #[arg(short = 'g', long = "ngpus", value_name = "1")]
    ranks_per_process: Option<u32>,
    /// auto, shm or tcp [env: RINGTUNE_TRANSPORT] [default: auto]
    #[arg(long)]
    pub transport: Option<Transport>,
    /// Use this algorithm at every size
    #[arg(long)]
    algorithm: Option<Algorithm>,
    /// Use this protocol at every size: Simple; on GPUs, LL; for Nccl, LL128
    #[arg(long)]
    protocol: Option<Protocol>,
    /// Use at most this many channels
    #[arg(long, value_name = "N")]
    channels: Option<u32>,
    /// Send messages of at most this size
    #[arg(long, value_name = "SIZE")]
    chunk_bytes: Option<Size>,
    /// Rewrite the input before each call, as a job does, and time each call alone
    #[arg(long)]
    pub fresh: bool,
    /// Use buffers that the communicator allocated, which a host's ranks reach without a copy
    #[arg(long)]
    pub shared_buffers: bool,
    /// A profile, or a list of them, to choose settings by [env: RINGTUNE_PROFILE]
    #[arg(long, value_name = "FILE")]
    pub profile: Option<PathBuf>,
    /// What to measure: Cpu, Cuda or Nccl
    #[arg(long, default_value = "Cpu")]
    pub backend: Backend,
    /// Print the rows as JSON, in place of the table
    #[arg(long)]
    pub json: bool,
}

impl Arguments {
    /// Checks the flags for a job of `ranks` ranks, and returns one request for each row.
    pub fn requests(&self, ranks: u32) -> Result<Vec<RowRequest>, Invalid> {
        let Self {
            collective,
            datatype,
            op,
            root,
            algorithm,
            protocol,
            backend,
            channels,
            chunk_bytes,
            warmup_calls,
            calls,
            fresh,
            shared_buffers,
            ..
        } = *self;
        backend.check_collective("COLLECTIVE", collective)?;
        if backend.capabilities().uses_plugin {
            self.check_for_nccl(ranks)?;
        }
        if shared_buffers && backend.capabilities().uses_gpus {
            return Err(Invalid::new("--shared-buffers", format!("are host memory, so {backend} has none")));
        }
        let any_algorithm = backend.algorithms(collective)[0];
        Candidate { protocol, channels, chunk_bytes, ..Candidate::new(algorithm.unwrap_or(any_algorithm)) }
            .check(backend, collective)
            .map_err(|invalid| {
                Invalid::new(format!("--{}", invalid.field.replace("Bytes", "-bytes")), invalid.problem)
            })?;
        if root >= ranks {
            return Err(Invalid::new(
                "--root",
                format!("{root} is out of range; choose from 0 to {}", ranks - 1),
            ));
        }
        if self.ranks_per_process.is_some_and(|count| count != 1) {
            return Err(Invalid::new(
                "--ngpus",
                "must be 1, since each process is one rank; --ranks starts several",
            ));
        }
        let request = |bytes| {
            let bytes = Size(collective.whole_bytes(bytes, ranks, datatype));
            RowRequest {
                collective,
                datatype,
                op,
                root,
                bytes,
                algorithm,
                protocol,
                channels,
                chunk_bytes,
                warmup_calls,
                calls,
                fresh,
                shared_buffers,
            }
        };
        Ok(self.sizes()?.into_iter().map(request).collect())
    }

    fn check_for_nccl(&self, ranks: u32) -> Result<(), Invalid> {
        if ranks == 1 {
            return Err(Invalid::new("--ranks", "must be 2 or more for Nccl, where one rank only copies"));
        }
        if self.transport.is_some() {
            return Err(Invalid::new("--transport", "is the engine's; NCCL's variables choose its own"));
        }
        // NCCL divides before it adds, so the rounding depends on the order.
        if self.op == ReduceOp::Average && self.collective.reduces() && !ranks.is_power_of_two() {
            return Err(Invalid::new("--op", "avg can be checked on Nccl only for a power of two of ranks"));
        }
        Ok(())
    }

    fn sizes(&self) -> Result<Vec<u64>, Invalid> {
        let min = self.min_bytes.unwrap_or(Size(8).min(self.max_bytes.unwrap_or(Size(8))));
        let max = self.max_bytes.unwrap_or(Size(64 << 20).max(min));
        if min > max {
            return Err(Invalid::new("--minbytes", format!("{min} is above --maxbytes, {max}")));
        }
        if self.collective == Collective::Barrier {
            return Ok(vec![0]);
        }
        let next = |size: &u64| match self.step_bytes {
            Some(step) => size.checked_add(step.0),
            // Multiplying a size of 0 would never reach the last size.
            None => size.checked_mul(self.factor.into()).map(|size| size.max(self.datatype.bytes() as u64)),
        };
        let series = std::iter::successors(Some(min.0), next).take_while(|size| *size <= max.0);
        let sizes: Vec<_> = series.take(MAX_ROWS + 1).collect();
        if sizes.len() > MAX_ROWS {
            return Err(Invalid::new(
                "--stepbytes",
                format!("gives more than {MAX_ROWS} rows; choose a larger step"),
            ));
        }
        Ok(sizes)
    }
}
