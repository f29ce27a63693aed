//! Small sets of ranks, and what a selftest asks of them.

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use ringtune_api::{
    CallSpec, CollectiveTask, Group, Offer, Outcome, Purpose, Step, StepTask, Task, Tensor, Training,
};
use ringtune_core::{
    Algorithm, Backend, Candidate, Collective, DataType, Fingerprint, Parallelism, Profile, Protocol,
    ReduceOp, Rule, Setting, Shape, Size, Transport,
};
use ringtune_engine::UniqueId;

use crate::gpu_features::GpuFeature;
use crate::protocol::RankRequest;
use crate::{BackendSetup, Error, NcclSetup, PoolSetup, RankCommand, RankPool, Rendezvous, RowRequest};

const STALL: Duration = Duration::from_secs(30);
const SHORT_STALL: Duration = Duration::from_secs(5);
/// Above the 8 MiB that outputs are read back in, and no power of two.
const LARGE: u64 = 9 << 20;

pub(super) type CheckResult = Result<String, Error>;

fn failure<T>(problem: String) -> Result<T, Error> {
    Err(Error::Rank(problem))
}

pub(super) struct Checks<'a> {
    pub(super) backend: Backend,
    pub(super) command: &'a RankCommand,
    pub(super) stop: &'a AtomicBool,
    pub(super) ranks: u32,
    pub(super) shares_gpu: bool,
}

impl<'a> Checks<'a> {
    pub(super) fn collectives(&self) -> impl Iterator<Item = Collective> {
        Collective::ALL.iter().copied().filter(|one| !self.backend.algorithms(*one).is_empty())
    }

    fn start(
        &self,
        subject: BackendSetup,
        transport: Transport,
        stall: Duration,
    ) -> Result<RankPool<'a>, Error> {
        let setup = PoolSetup {
            rendezvous: Rendezvous::Local(UniqueId::local()?),
            local_ranks: 0..self.ranks,
            ranks: self.ranks,
            transport,
            profiles: Vec::new(),
            subject,
            peer_timeout: STALL,
            stall,
            trains: false,
        };
        Ok(RankPool::start(self.command, setup, self.stop)?.0)
    }

    pub(super) fn connect(
        &self,
        setup: BackendSetup,
        transport: Transport,
    ) -> Result<(RankPool<'a>, Offer), Error> {
        let mut pool = self.start(setup, transport, STALL)?;
        self.survey(&mut pool, Collective::AllReduce).map(|offer| (pool, offer))
    }

    pub(super) fn describe(&self, offer: &Offer) -> String {
        let sharing = if self.shares_gpu { " on one GPU" } else { "" };
        let paths = offer.facts.get(Fingerprint::PATHS).or(offer.facts.get(Fingerprint::TRANSPORT));
        format!(
            "{} ranks{sharing}, {} channels, over {}",
            self.ranks,
            offer.channels,
            paths.unwrap_or("unknown paths")
        )
    }

    pub(super) fn check_path(&self, setup: BackendSetup, transport: Transport) -> CheckResult {
        let (mut pool, offer) = self.connect(setup, transport)?;
        self.check_sizes(&mut pool, Collective::AllReduce)?;
        for feature in GpuFeature::ALL {
            pool.check_gpu_feature(feature).or_else(|error| failure(format!("{feature:?}: {error}")))?;
        }
        Ok(self.describe(&offer))
    }

    fn call(&self, collective: Collective, bytes: u64) -> CallSpec {
        let bytes = collective.whole_bytes(bytes, self.ranks, DataType::Bf16);
        CallSpec { group: Group::whole(1, self.ranks), collective, bytes }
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
            fresh: false,
            shared_buffers: false,
        }
    }

    fn survey(&self, pool: &mut RankPool<'_>, collective: Collective) -> Result<Offer, Error> {
        match pool.run_task(&RankRequest::Survey(self.call(collective, 4096), DataType::Bf16))? {
            Outcome::Offered { offer } if !offer.choices.is_empty() => Ok(offer),
            other => failure(format!("the survey of {collective} gave {other:?}")),
        }
    }

    pub(super) fn check_sizes(&self, pool: &mut RankPool<'_>, collective: Collective) -> CheckResult {
        let mut ran = Vec::new();
        for bytes in [1024, 100_002, LARGE] {
            ran.push(
                check_row(pool, &self.row(collective, DataType::Bf16, ReduceOp::Sum, bytes))?.to_string(),
            );
        }
        Ok(ran.join("; "))
    }

    pub(super) fn check_types(&self, pool: &mut RankPool<'_>) -> CheckResult {
        // NCCL divides before it adds, so its average depends on the order.
        let ops: Vec<_> = ReduceOp::ALL
            .iter()
            .filter(|op| self.backend.capabilities().has_exact_average || **op != ReduceOp::Average)
            .collect();
        for (datatype, op) in
            DataType::ALL.iter().flat_map(|datatype| ops.iter().map(move |op| (*datatype, **op)))
        {
            check_row(
                pool,
                &RowRequest { calls: Some(1), ..self.row(Collective::AllReduce, datatype, op, 4000) },
            )?;
        }
        Ok(format!("{} types, {} operations", DataType::ALL.len(), ops.len()))
    }

    pub(super) fn check_settings(&self, pool: &mut RankPool<'_>) -> CheckResult {
        let mut count = 0;
        for collective in self.collectives() {
            for choice in self.survey(pool, collective)?.choices {
                let asked = Candidate { channels: choice.algorithm.takes_channels(1).then_some(1), ..choice };
                let task =
                    CollectiveTask::new(Purpose::Screen, self.call(collective, 256 << 10), Some(asked), 1);
                let [ran, _] =
                    settings(task, pool.run_task(&RankRequest::Collective(task, DataType::Bf16))?)?;
                if !ran.honours(asked) {
                    return failure(format!("{} ran as {ran}", Task::Collective(task)));
                }
                count += 1;
            }
        }
        Ok(format!("{count} settings"))
    }

    /// A small workload of each kind, with compute beside its calls.
    pub(super) fn check_steps(&self, pool: &mut RankPool<'_>) -> CheckResult {
        let tensor = Tensor { bytes: Size(48 << 10), forward_micros: 300, backward_micros: 600 };
        let mut times = Vec::new();
        for &parallelism in Parallelism::ALL {
            let training = Training {
                name: parallelism.name().into(),
                parallelism,
                framework: None,
                group: Group::whole(1, self.ranks),
                datatype: DataType::Bf16,
                threads: 1,
                tensors: vec![tensor; 3],
            };
            let (flows, least) = (training.default_flows(), training.compute_time().as_secs_f64() * 1e6);
            let typical_call = self.call(flows[0].collective, tensor.bytes.0);
            let step = Step { workload: training.name.clone(), flows };
            let task = StepTask {
                purpose: Purpose::ScreenStep,
                round: 0,
                step: step.clone(),
                typical_call,
                repeats: 1,
            };
            match pool.run_task(&RankRequest::Steps { number: 0, task, training })? {
                // A step that is far shorter than its compute has not waited for that.
                Outcome::Stepped { candidate_us, .. } if candidate_us[0] > least / 2.0 => {
                    times.push(format!("{parallelism} {:.1} ms", candidate_us[0] / 1e3))
                }
                outcome => return failure(format!("{step}, which computes for {least:.0} us: {outcome:?}")),
            }
        }
        Ok(times.join(", "))
    }

    pub(super) fn check_profile(&self, setup: &NcclSetup, offer: &Offer) -> CheckResult {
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
        let profile = Profile {
            fingerprint: Some(setup.node.fingerprint()),
            ..Profile::new(shape, vec![rule.clone()])
        };
        let start = |setup: NcclSetup| self.start(setup.into(), Transport::Auto, STALL);
        let mut tuned = start(NcclSetup { profiles: vec![profile], ..setup.clone() })?;
        let mut untouched = start(NcclSetup { is_untouched: true, ..setup.clone() })?;
        let (min, max, step) = (rule.min_bytes.0, rule.max_bytes.0, 16 * u64::from(self.ranks));
        for bytes in [min - step, min, max, max + step, LARGE] {
            let call = self.call(rule.collective, bytes);
            let task = CollectiveTask::new(Purpose::Verify, call, None, 1);
            let [ran, default] = settings(task, tuned.run_against(&mut untouched, &task, DataType::Bf16)?)?;
            if !(if rule.covers(rule.collective, bytes) { ran.honours(asked) } else { ran == default }) {
                return failure(format!(
                    "with a rule for {asked} from {min} to {max} bytes, {call} ran as {ran}, and untouched as {default}"
                ));
            }
        }
        Ok(format!("{asked} from {min} to {max} bytes"))
    }

    /// The rank whose call hangs must say `sign`.
    pub(super) fn check_hang(&self, setup: BackendSetup, sign: &str) -> CheckResult {
        let mut pool = self.start(setup, Transport::Auto, SHORT_STALL)?;
        let request = self.row(Collective::AllReduce, DataType::F32, ReduceOp::Sum, 4096);
        check_row(&mut pool, &request)?;
        match pool.inject_hang(&request) {
            Err(Error::Rank(said)) if said.contains(sign) => Ok(said),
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
fn settings(task: CollectiveTask, outcome: Outcome) -> Result<[Setting; 2], Error> {
    match outcome {
        Outcome::Measured { candidate, default } => Ok([candidate.observed, default.observed]),
        other => failure(format!("{} gave {other:?}", Task::Collective(task))),
    }
}
