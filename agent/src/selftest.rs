//! Checks of the GPU backends on this node. They prove results and decisions, and time nothing.

use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use ringtune_engine::UniqueId;
use ringtune_model::{
    Algorithm, Backend, Candidate, Collective, DataType, Fingerprint, Group, NCCL_COLLECTIVES, Offer,
    Outcome, Profile, Protocol, Purpose, ReduceOp, Rule, Setting, Shape, Size, Transport, Trial,
};
use serde::Serialize;

use crate::{Error, Meeting, NcclNode, NcclSetup, Probe, RankCommand, RankPool, RowRequest, Setup};

const MOST_RANKS: u32 = 8;
const STALL: Duration = Duration::from_secs(30);
const SHORT_STALL: Duration = Duration::from_secs(8);
/// Above the 8 MiB that outputs are read back in, and no power of two.
const LARGE: u64 = 9 << 20;

/// One check and how it ended.
#[derive(Debug, Clone, Serialize)]
pub struct Check {
    /// The backend that it belongs to.
    pub backend: Backend,
    /// What must hold.
    pub name: String,
    /// Whether it does.
    pub passed: bool,
    /// What was found, or what went wrong.
    pub detail: String,
    /// How long it took.
    pub seconds: f64,
}

type Finding = Result<String, Error>;

fn failure<T>(problem: String) -> Result<T, Error> {
    Err(Error::Rank(problem))
}

/// Runs the checks and gives each to `report`. It stops at one that later ones depend on.
pub fn run_selftest(
    command: &RankCommand,
    stop: &AtomicBool,
    mut report: impl FnMut(Check),
) -> Result<(), Error> {
    let mut last_end = Instant::now();
    let mut record = |name: &str, finding: Finding| {
        let (passed, seconds) =
            (finding.is_ok(), std::mem::replace(&mut last_end, Instant::now()).elapsed().as_secs_f64());
        let detail = finding.unwrap_or_else(|error| error.to_string());
        report(Check { backend: Backend::Nccl, name: name.into(), passed, detail, seconds });
        passed
    };
    let probe = Probe::run(command, stop)?;
    let Probe { gpus, library, plugin } = probe.clone();
    let library = library.and_then(|found| {
        found.check_measurable().map(|()| format!("{} at {}", found.version, found.path.display()))
    });
    let gpus = gpus.map(|gpus| format!("{} x {}, driver {}", gpus.count, gpus.model, gpus.driver));
    record("A GPU and its driver work", gpus.map_err(Error::Gpu));
    record("NCCL loads", library.map_err(Error::Gpu));
    record("The plugin loads", plugin.map(|path| path.display().to_string()).map_err(Error::Gpu));
    let Ok(node) = probe.complete() else {
        return Ok(());
    };
    let bench = Bench { command, stop, ranks: node.gpus.count.clamp(2, MOST_RANKS), node };
    let connected = bench.start(NcclSetup { surveys: true, ..bench.setup() }, STALL).and_then(|mut pool| {
        let offer = bench.survey(&mut pool, Collective::AllReduce)?;
        Ok((pool, offer))
    });
    let (mut pool, offer) = match connected {
        Ok(connected) => connected,
        Err(error) => {
            record("Ranks connect", Err(error));
            return Ok(());
        }
    };
    record("Ranks connect", Ok(bench.describe(&offer)));
    // A pool is of no use after a failure.
    let _ = NCCL_COLLECTIVES
        .iter()
        .all(|&one| record(&format!("{one} is right"), bench.check_sizes(&mut pool, one)))
        && record("Every type and operation is right", bench.check_types(&mut pool))
        && record("Every offered setting runs when asked for, and is right", bench.check_steering(&mut pool));
    drop(pool);
    record("A rule applies up to its edges and no further", bench.check_profile(&offer));
    record("A hung call is noticed and ended", bench.check_hang());
    Ok(())
}

struct Bench<'a> {
    command: &'a RankCommand,
    stop: &'a AtomicBool,
    node: NcclNode,
    ranks: u32,
}

impl<'a> Bench<'a> {
    fn setup(&self) -> NcclSetup {
        NcclSetup { shares_gpu: self.node.gpus.count < self.ranks, ..NcclSetup::new(self.node.clone()) }
    }

    fn start(&self, nccl: NcclSetup, stall: Duration) -> Result<RankPool<'a>, Error> {
        let setup = Setup {
            meeting: Meeting::Local(UniqueId::local()?),
            local_ranks: 0..self.ranks,
            ranks: self.ranks,
            transport: Transport::Auto,
            profiles: Vec::new(),
            nccl: Some(nccl),
            patience: STALL,
            stall,
        };
        Ok(RankPool::start(self.command, setup, self.stop)?.0)
    }

    fn describe(&self, offer: &Offer) -> String {
        let sharing = if self.setup().shares_gpu { " on one GPU" } else { "" };
        let transport = offer.facts.get(Fingerprint::TRANSPORT).unwrap_or("unknown paths");
        format!("{} ranks{sharing}, {} channels, over {transport}", self.ranks, offer.channels)
    }

    fn trial(&self, purpose: Purpose, collective: Collective, bytes: u64) -> Trial {
        Trial {
            number: 0,
            launch: 0,
            purpose,
            group: Group::whole(1, self.ranks),
            collective,
            bytes: Size(collective.whole_bytes(bytes, self.ranks, DataType::Bf16)),
            candidate: None,
            env: Default::default(),
            profiles: Vec::new(),
            repeats: 1,
            sample_micros: 1,
        }
    }

    fn row(&self, collective: Collective, datatype: DataType, op: ReduceOp, bytes: u64) -> RowRequest {
        RowRequest {
            collective,
            datatype,
            op,
            root: self.ranks - 1,
            bytes: Size(collective.whole_bytes(bytes, self.ranks, datatype)),
            algorithm: None,
            protocol: None,
            channels: None,
            chunk_bytes: None,
            warmup_calls: 0,
            calls: Some(2),
        }
    }

    fn survey(&self, pool: &mut RankPool<'_>, collective: Collective) -> Result<Offer, Error> {
        match pool.run_trial(&self.trial(Purpose::Survey, collective, 4096), DataType::Bf16)? {
            Outcome::Offered { offer } if !offer.choices.is_empty() => Ok(offer),
            other => failure(format!("the survey of {collective} gave {other:?}")),
        }
    }

    fn check_sizes(&self, pool: &mut RankPool<'_>, collective: Collective) -> Finding {
        let mut ran = Vec::new();
        for bytes in [1024, 100_002, LARGE] {
            ran.push(
                check_row(pool, &self.row(collective, DataType::Bf16, ReduceOp::Sum, bytes))?.to_string(),
            );
        }
        Ok(ran.join("; "))
    }

    fn check_types(&self, pool: &mut RankPool<'_>) -> Finding {
        let types = DataType::ALL.iter().map(|datatype| (*datatype, ReduceOp::Sum));
        let ops = [ReduceOp::Product, ReduceOp::Min, ReduceOp::Max].map(|op| (DataType::F32, op));
        for (datatype, op) in types.chain(ops) {
            check_row(pool, &self.row(Collective::AllReduce, datatype, op, 40_000))?;
        }
        Ok(format!("{} types, {} operations", DataType::ALL.len(), ops.len() + 1))
    }

    fn check_steering(&self, pool: &mut RankPool<'_>) -> Finding {
        let mut count = 0;
        for collective in NCCL_COLLECTIVES {
            for choice in self.survey(pool, collective)?.choices {
                let asked = Candidate { channels: choice.algorithm.takes_channels(1).then_some(1), ..choice };
                let trial =
                    Trial { candidate: Some(asked), ..self.trial(Purpose::Screen, collective, 1 << 20) };
                let [ran, _] = settings(&trial, pool.run_trial(&trial, DataType::Bf16)?)?;
                if !ran.honours(asked) {
                    return failure(format!("{trial} ran as {ran}"));
                }
                count += 1;
            }
        }
        Ok(format!("{count} settings"))
    }

    fn check_profile(&self, offer: &Offer) -> Finding {
        // NCCL itself would use a low-latency protocol at these sizes.
        let asked = Candidate {
            protocol: Some(Protocol::Simple),
            channels: Some(1),
            ..Candidate::new(Algorithm::Ring)
        };
        let rule = Rule::new(
            Collective::AllGather,
            Size(1024 * u64::from(self.ranks)),
            Size(2048 * u64::from(self.ranks)),
            asked,
        );
        let shape = Shape { backend: Backend::Nccl, nodes: offer.nodes, ranks: self.ranks };
        let profile =
            Profile { fingerprint: Some(self.node.fingerprint()), ..Profile::new(shape, vec![rule.clone()]) };
        let mut tuned = self.start(NcclSetup { profiles: vec![profile], ..self.setup() }, STALL)?;
        let mut untouched = self.start(NcclSetup { is_untouched: true, ..self.setup() }, STALL)?;
        let (min, max, step) = (rule.min_bytes.0, rule.max_bytes.0, 16 * u64::from(self.ranks));
        for bytes in [min - step, min, max, max + step, LARGE] {
            let trial = self.trial(Purpose::Verify, rule.collective, bytes);
            let [ran, default] =
                settings(&trial, tuned.run_against(&mut untouched, &trial, DataType::Bf16)?)?;
            if !(if rule.covers(rule.collective, bytes) { ran.honours(asked) } else { ran == default }) {
                return failure(format!(
                    "with a rule for {asked} from {min} to {max} bytes, {trial} ran as {ran}, and untouched as {default}"
                ));
            }
        }
        Ok(format!("{asked} from {min} to {max} bytes"))
    }

    fn check_hang(&self) -> Finding {
        let mut pool = self.start(self.setup(), SHORT_STALL)?;
        let request = self.row(Collective::AllReduce, DataType::F32, ReduceOp::Sum, 4096);
        check_row(&mut pool, &request)?;
        match pool.desert(&request) {
            // Aborting may wait for the rank that stayed out. Ending the process frees the GPU then.
            Err(Error::Rank(said)) if said.contains("did not end in") => Ok(said),
            Err(error) => Err(error),
            Ok(_) => failure("a call ended without one of its ranks".into()),
        }
    }
}

fn check_row(pool: &mut RankPool<'_>, request: &RowRequest) -> Result<Setting, Error> {
    let row = pool.run_row(request)?;
    let RowRequest { datatype, op, bytes, .. } = request;
    match row.wrong() {
        0 => Ok(row.setting),
        wrong => {
            failure(format!("{wrong} wrong elements for {op} of {datatype} at {bytes}, by {}", row.setting))
        }
    }
}

/// What the candidate and the default ran as.
fn settings(trial: &Trial, outcome: Outcome) -> Result<[Setting; 2], Error> {
    match outcome {
        Outcome::Measured { candidate, default } => Ok([candidate.observed, default.observed]),
        other => failure(format!("{trial} gave {other:?}")),
    }
}
