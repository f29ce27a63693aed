//! From a workload and its buckets to what each rank does in one step.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::time::Duration;

use ringtune_core::{Candidate, Collective, DataType, Framework, Parallelism, Size};
use serde::{Deserialize, Serialize};

use crate::Group;

/// The default bucket sizes are 2 to the power of each of these.
const DEFAULT_BUCKETS: Range<u32> = 18..31;

/// Something that is sent, and the compute that goes with it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "crd", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Tensor {
    /// Its whole size.
    pub bytes: Size,
    /// Its compute in the forward pass.
    #[serde(default)]
    pub forward_micros: u32,
    /// Its compute in the backward pass, before it can be sent.
    #[serde(default)]
    pub backward_micros: u32,
}

/// A workload with every default filled in.
///
/// [`Workload::training`](crate::Workload::training) makes it. The search asks it which sizes a step sends under given
/// [`Flow`]s, and an agent replays its [actions](Self::actions) on each rank to time them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Training {
    /// The workload's name.
    pub name: String,
    /// How the model is spread over the ranks.
    pub parallelism: Parallelism,
    /// Whose buckets are the default, if it has buckets.
    pub framework: Option<Framework>,
    /// The communicators that make its calls, all at the same time.
    pub group: Group,
    /// The type of what is sent.
    pub datatype: DataType,
    /// The cores that a rank of `Cpu` computes on.
    pub threads: u32,
    /// In the order of the forward pass.
    pub tensors: Vec<Tensor>,
}

/// How a step's calls of one collective run. What it leaves out is as in an untuned job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Flow {
    /// The collective.
    pub collective: Collective,
    /// A bucket is sent once it holds this much.
    pub bucket_bytes: Option<Size>,
    /// The setting of all these calls, in place of the profile's rules.
    pub candidate: Option<Candidate>,
}

/// What a trial replays.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Step {
    /// The name of one of the sweep's workloads.
    pub workload: String,
    /// One for each of its collectives.
    pub flows: Vec<Flow>,
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} with {}", self.workload, Flow::describe(&self.flows))
    }
}

impl Flow {
    /// What `flows` change, in words.
    pub fn describe(flows: &[Self]) -> String {
        let changes = flows.iter().filter_map(|flow| {
            let bucket = flow.bucket_bytes.map(|bytes| format!(" in buckets of {bytes}"));
            let setting = flow.candidate.map(|candidate| format!(" by {candidate}"));
            let change: String = bucket.into_iter().chain(setting).collect();
            (!change.is_empty()).then(|| format!("{}{change}", flow.collective))
        });
        changes.reduce(|one, other| format!("{one} and {other}")).unwrap_or("the defaults".into())
    }
}

/// One call. Peers are places in the group.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    /// A collective on a whole buffer of so many bytes.
    Collective(Collective, u64),
    /// So many bytes to a peer.
    Send(u32, u64),
    /// So many bytes from a peer.
    Recv(u32, u64),
}

impl Transfer {
    /// Its collective and its size.
    pub const fn message(self) -> (Collective, u64) {
        match self {
            Self::Collective(collective, bytes) => (collective, bytes),
            Self::Send(_, bytes) | Self::Recv(_, bytes) => (Collective::SendRecv, bytes),
        }
    }
}

/// One thing that a rank does. A step ends once all its calls have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// Computes what takes this many microseconds when undisturbed.
    Compute(u64),
    /// Starts a call, and goes on.
    Start(Transfer),
    /// Waits for a call. They are numbered from 0, as they start.
    Wait(usize),
}

#[derive(Default)]
struct ActionList {
    actions: Vec<Action>,
    calls: usize,
}

impl ActionList {
    fn compute(&mut self, micros: u32) {
        match self.actions.last_mut() {
            Some(Action::Compute(earlier)) => *earlier += u64::from(micros),
            _ if micros > 0 => self.actions.push(Action::Compute(micros.into())),
            _ => {}
        }
    }

    fn start(&mut self, transfer: Transfer) -> usize {
        self.actions.push(Action::Start(transfer));
        self.calls += 1;
        self.calls - 1
    }

    fn call(&mut self, transfer: Transfer) {
        let call = self.start(transfer);
        self.actions.push(Action::Wait(call));
    }
}

/// A pass's tensors in the order that it meets them: the size of each, and its compute.
type Pass = Vec<(u64, u32)>;

/// The place of its last tensor in the pass, and its size.
type Bucket = (usize, u64);

impl Training {
    /// The flows of an untuned job.
    pub fn default_flows(&self) -> Vec<Flow> {
        let flow = |&collective| Flow { collective, bucket_bytes: None, candidate: None };
        self.parallelism.collectives().iter().map(flow).collect()
    }

    /// The framework's own size for the first bucket of `collective`, and for the later ones.
    pub fn default_buckets(&self, collective: Collective) -> Option<[Size; 2]> {
        let elements = |count: u64| [Size(count * self.datatype.bytes() as u64); 2];
        Some(match self.framework? {
            Framework::Ddp => [Size(1 << 20), Size(25 << 20)],
            Framework::DeepSpeed if collective == Collective::AllGather => elements(50_000_000),
            Framework::DeepSpeed => elements(500_000_000),
            Framework::Megatron => elements(1_000_000 * u64::from(self.group.ranks.max(40))),
            Framework::Horovod => [Size(128 << 20); 2],
        })
    }

    /// The bucket sizes to try for `collective`, in rising order: those `listed`, or else the defaults.
    /// Of several sizes that give the same buckets, only the smallest is kept.
    pub fn bucket_sizes(&self, collective: Collective, listed: Option<&[Size]>) -> Vec<Size> {
        let default = || DEFAULT_BUCKETS.map(|shift| Size(1 << shift)).collect();
        let mut sizes: Vec<_> = listed.map_or_else(default, <[Size]>::to_vec);
        sizes.retain(|_| self.parallelism.has_buckets());
        sizes.sort_unstable();
        sizes.dedup_by_key(|size| {
            self.messages(Flow { collective, bucket_bytes: Some(*size), candidate: None })
        });
        sizes
    }

    /// The size of each call that `flow` makes in one step.
    pub fn messages(&self, flow: Flow) -> Vec<u64> {
        let transfers = self.actions(&[flow], 0).into_iter().filter_map(|action| match action {
            Action::Start(transfer) => Some(transfer.message()),
            _ => None,
        });
        transfers.filter(|(collective, _)| *collective == flow.collective).map(|(_, bytes)| bytes).collect()
    }

    /// The median size of the calls of `flow`, weighted by their bytes.
    pub fn typical_message(&self, flow: Flow) -> u64 {
        let mut sizes = self.messages(flow);
        sizes.sort_unstable();
        let (half, mut sent) = (sizes.iter().sum::<u64>().div_ceil(2), 0);
        let is_middle = |size: &u64| {
            sent += size;
            sent >= half
        };
        sizes.into_iter().find(is_middle).unwrap_or_default()
    }

    /// The sizes that matter to it, under each of [`Self::bucket_sizes`]: the typical and the largest call.
    pub fn message_sizes(&self, listed: Option<&[Size]>) -> impl Iterator<Item = (Collective, u64)> + use<> {
        let mut sizes = BTreeSet::new();
        for flow in self.default_flows() {
            for bucket_bytes in self.bucket_sizes(flow.collective, listed).into_iter().map(Some).chain([None])
            {
                let flow = Flow { bucket_bytes, ..flow };
                let chosen =
                    self.messages(flow).into_iter().max().into_iter().chain([self.typical_message(flow)]);
                sizes.extend(chosen.map(|bytes| (flow.collective, bytes)));
            }
        }
        sizes.into_iter()
    }

    /// How long a step would take if sending took no time.
    pub fn compute_time(&self) -> Duration {
        let micros =
            self.tensors.iter().map(|one| u64::from(one.forward_micros) + u64::from(one.backward_micros));
        let stages = if self.parallelism == Parallelism::Pipeline { self.group.ranks } else { 1 };
        // A pipeline takes a while to fill and to drain.
        Duration::from_micros(micros.clone().sum::<u64>() + micros.max().unwrap_or(0) * u64::from(stages - 1))
    }

    /// What the rank at `place` in its group does in one step.
    pub fn actions(&self, flows: &[Flow], place: u32) -> Vec<Action> {
        use Collective::*;
        let forward: Pass = self.tensors.iter().map(|one| (one.bytes.0, one.forward_micros)).collect();
        let backward: Pass =
            self.tensors.iter().rev().map(|one| (one.bytes.0, one.backward_micros)).collect();
        let mut list = ActionList::default();
        for (pass, is_backward) in [(forward, false), (backward, true)] {
            let buckets = |collective, is_used| match is_used {
                true => self.buckets(&pass, collective, flows),
                false => Vec::new(),
            };
            match self.parallelism {
                Parallelism::Data => {
                    self.overlap(&mut list, &pass, &[], AllReduce, &buckets(AllReduce, is_backward))
                }
                Parallelism::Sharded => {
                    let (gathers, reductions) =
                        (buckets(AllGather, true), buckets(ReduceScatter, is_backward));
                    self.overlap(&mut list, &pass, &gathers, ReduceScatter, &reductions)
                }
                Parallelism::Tensor => pass.iter().for_each(|&(bytes, micros)| {
                    list.compute(micros);
                    list.call(self.transfer(AllReduce, bytes));
                }),
                Parallelism::Expert => pass.iter().for_each(|&(bytes, micros)| {
                    list.call(self.transfer(AllToAll, bytes));
                    list.compute(micros);
                    list.call(self.transfer(ReduceScatter, bytes));
                    list.call(self.transfer(AllToAll, bytes));
                }),
                Parallelism::Pipeline => self.pass_on(&mut list, &pass, place, is_backward),
            }
        }
        list.actions
    }

    /// Frameworks pad a buffer to what can be shared evenly.
    fn padded(&self, collective: Collective, bytes: u64) -> u64 {
        bytes.next_multiple_of(collective.unit_bytes(self.group.ranks, self.datatype))
    }

    fn transfer(&self, collective: Collective, bytes: u64) -> Transfer {
        Transfer::Collective(collective, self.padded(collective, bytes))
    }

    /// As in DDP, a bucket takes whole tensors, and closes with the one that fills it.
    fn buckets(&self, pass: &Pass, collective: Collective, flows: &[Flow]) -> Vec<Bucket> {
        let chosen =
            flows.iter().find(|flow| flow.collective == collective).and_then(|flow| flow.bucket_bytes);
        let limits =
            chosen.map(|size| [size; 2]).or(self.default_buckets(collective)).unwrap_or([Size(0); 2]);
        let (mut buckets, mut held) = (Vec::new(), 0);
        for (index, (bytes, _)) in pass.iter().enumerate() {
            held += bytes;
            if held >= limits[buckets.len().min(1)].0 || index + 1 == pass.len() {
                buckets.push((index, std::mem::take(&mut held)));
            }
        }
        buckets
    }

    /// Computes a pass. Each gather starts while the bucket before it is in use, and each reduction once it is full.
    fn overlap(
        &self,
        list: &mut ActionList,
        pass: &Pass,
        gathers: &[Bucket],
        reduces: Collective,
        reductions: &[Bucket],
    ) {
        let (mut gathers, mut reductions) = (gathers.iter(), reductions.iter().peekable());
        let mut prefetch = |list: &mut ActionList| {
            gathers
                .next()
                .map(|(last, bytes)| (*last, list.start(self.transfer(Collective::AllGather, *bytes))))
        };
        let (mut fetching, mut fetched) = (prefetch(list), 0);
        for (index, (_, micros)) in pass.iter().enumerate() {
            if let Some((last, call)) = fetching.filter(|_| index == fetched) {
                list.actions.push(Action::Wait(call));
                (fetching, fetched) = (prefetch(list), last + 1);
            }
            list.compute(*micros);
            if let Some((_, bytes)) = reductions.next_if(|(last, _)| *last == index) {
                list.start(self.transfer(reduces, *bytes));
            }
        }
    }

    /// One stage's part of a pass. As in GPipe, all microbatches go forward before any goes back.
    fn pass_on(&self, list: &mut ActionList, pass: &Pass, place: u32, is_backward: bool) {
        let mut neighbours = [place.checked_sub(1), Some(place + 1).filter(|next| *next < self.group.ranks)];
        neighbours.rotate_left(is_backward.into());
        for &(bytes, micros) in pass {
            let bytes = self.padded(Collective::SendRecv, bytes);
            neighbours[0].into_iter().for_each(|source| list.call(Transfer::Recv(source, bytes)));
            list.compute(micros);
            neighbours[1].map(|sink| list.start(Transfer::Send(sink, bytes)));
        }
    }
}
