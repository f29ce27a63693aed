//! Sweeps: requests to tune one shape within a time budget.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::pods::{ANNOTATION_BYTES, EnvVar, MAX_LABELS, PullPolicy, Resources, SecretName, Toleration};
use crate::{Group, Groups, Search, Workload};
use ringtune_core::document::Document;
use ringtune_core::invalid::{check_list, check_range};
use ringtune_core::limits::{NAME_BYTES, check_map, check_names};
use ringtune_core::words::list;
use ringtune_core::{
    Algorithm, Backend, Collective, DataType, Invalid, MAX_RANKS, Protocol, Shape, Size, Transport,
    check_name,
};

/// The search weighs every setting at every size before each trial.
const MAX_SETTINGS: usize = 100_000;
/// What a list of channel counts or chunk sizes that is left out counts as.
const DEFAULT_CHOICES: usize = 4;

const API_VERSION: &str = "ringtune.dev/v1alpha1";
const KIND: &str = "Sweep";
const SERVER_METADATA: &[&str] = &[
    "creationTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "uid",
];

/// A Sweep file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Sweep {
    /// `ringtune.dev/v1alpha1`.
    pub api_version: String,
    /// `Sweep`.
    pub kind: String,
    /// The sweep's name.
    #[serde(default)]
    pub metadata: Metadata,
    /// What to tune.
    pub spec: SweepSpec,
}

/// Kubernetes object metadata. Only the name is used.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Metadata {
    /// A name to find the sweep by. It need not be unique.
    pub name: Option<String>,
    /// Not used.
    pub namespace: Option<String>,
    /// Not used.
    pub labels: BTreeMap<String, String>,
    /// Not used.
    pub annotations: BTreeMap<String, String>,
}

/// What to tune.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "crd", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct SweepSpec {
    /// The name that profiles are published under.
    pub cluster: String,
    /// What is measured.
    pub backend: Backend,
    /// The number of nodes.
    pub nodes: u32,
    /// The number of ranks on each node.
    pub ranks_per_node: u32,
    /// The collectives to tune at every size. With workloads, it may be empty.
    pub collectives: Vec<Collective>,
    /// The buffer sizes to tune.
    pub sizes: Sizes,
    /// How long measuring may take.
    pub budget_seconds: u32,
    /// The element type. Without it, F32 for Cpu and Bf16 on GPUs.
    pub datatype: Option<DataType>,
    /// The engine's transport.
    pub transport: Transport,
    /// How a job divides its ranks. Each group's shape is tuned in place of the whole. For Nccl only.
    pub groups: Option<Groups>,
    /// Training steps to tune buckets and channels for. The sizes that they send are tuned too.
    pub workloads: Vec<Workload>,
    /// The settings to try.
    pub search: Search,
    /// How far samples taken side by side may typically differ, before the sweep fails as too noisy to judge.
    pub max_noise_percent: u32,
    /// Keeps the sweep's revision from jobs until someone approves it.
    pub require_approval: bool,
    /// Environment variables for the ranks.
    pub env: Vec<EnvVar>,

    // The rest is for Kubernetes only.
    /// Frees the sweep's pods and keeps its trials. The only field that can be changed.
    pub suspend: bool,
    /// The image to measure in, such as the one that jobs run. Without it, ringtune's own.
    pub image: Option<String>,
    /// When nodes pull that image.
    pub image_pull_policy: Option<PullPolicy>,
    /// The Secrets to pull it with.
    pub image_pull_secrets: Vec<SecretName>,
    /// The labels that a node must have.
    pub node_selector: BTreeMap<String, String>,
    /// The taints that a node may have.
    pub tolerations: Vec<Toleration>,
    /// What each pod asks for, such as RDMA devices. A GPU backend adds a GPU for each rank.
    pub resources: Resources,
    /// Annotations for the pods.
    pub annotations: BTreeMap<String, String>,
    /// A Kueue LocalQueue that admits the pods.
    pub queue_name: Option<String>,
    /// The size of each pod's /dev/shm. Without it, 1Gi for each rank.
    pub shm_size: Option<Size>,
    /// How long the pods may take to start together, before they are freed.
    pub start_timeout_seconds: u32,
    /// How many times to try again, without a trial finishing in between, before the sweep fails.
    pub backoff_limit: u32,
}

impl Default for SweepSpec {
    fn default() -> Self {
        Self {
            cluster: "local".into(),
            backend: Backend::Cpu,
            nodes: 1,
            ranks_per_node: 2,
            collectives: vec![Collective::AllReduce, Collective::AllGather, Collective::ReduceScatter],
            sizes: Sizes::default(),
            budget_seconds: 60,
            datatype: None,
            transport: Transport::Auto,
            groups: None,
            workloads: Vec::new(),
            search: Search::default(),
            // With samples this scattered, only a gain of a third or more could be proved.
            max_noise_percent: 65,
            require_approval: false,
            env: Vec::new(),
            suspend: false,
            image: None,
            image_pull_policy: None,
            image_pull_secrets: Vec::new(),
            node_selector: BTreeMap::new(),
            tolerations: Vec::new(),
            resources: Resources::default(),
            annotations: BTreeMap::new(),
            queue_name: None,
            shm_size: None,
            start_timeout_seconds: 600,
            backoff_limit: 20,
        }
    }
}

/// A geometric series of whole-buffer sizes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "crd", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Sizes {
    /// The first size.
    pub min: Size,
    /// The last size, which is measured even when the series steps over it.
    pub max: Size,
    /// Each size over the one before.
    pub factor: u32,
}

impl Default for Sizes {
    fn default() -> Self {
        Self { min: Size(1 << 10), max: Size(16 << 20), factor: 4 }
    }
}

impl Sweep {
    /// An unnamed sweep.
    pub fn new(spec: SweepSpec) -> Self {
        Self { api_version: API_VERSION.into(), kind: KIND.into(), metadata: Metadata::default(), spec }
    }

    /// Reads and checks a Sweep file, in YAML or JSON.
    pub fn read(bytes: &[u8]) -> Result<Self, Invalid> {
        let mut document = Document::parse(bytes)?;
        // What `kubectl get` adds says nothing about what to measure.
        document.discard(None, &["status"]);
        document.discard(Some("metadata"), SERVER_METADATA);
        let sweep: Self = document.read()?;
        sweep.check()?;
        Ok(sweep)
    }

    /// Checks that the sweep can run.
    pub fn check(&self) -> Result<(), Invalid> {
        for (field, given, valid) in
            [("apiVersion", &self.api_version, API_VERSION), ("kind", &self.kind, KIND)]
        {
            if !given.eq_ignore_ascii_case(valid) {
                return Err(Invalid::new(field, format!("{given:?} is unknown; expected {valid}")));
            }
        }
        self.metadata.check().map_err(|invalid| invalid.within("metadata"))?;
        self.spec.check().map_err(|invalid| invalid.within("spec"))
    }
}

impl Metadata {
    fn check(&self) -> Result<(), Invalid> {
        self.name.as_ref().map_or(Ok(()), |name| check_name("name", name))?;
        check_names("namespace", &self.namespace)?;
        check_map("labels", &self.labels, MAX_LABELS, NAME_BYTES)?;
        check_map("annotations", &self.annotations, MAX_LABELS, ANNOTATION_BYTES)
    }
}

impl SweepSpec {
    /// The whole job.
    pub fn shape(&self) -> Shape {
        Shape {
            backend: self.backend,
            nodes: self.nodes,
            ranks: self.nodes.saturating_mul(self.ranks_per_node),
        }
    }

    /// The communicators to tune, each of another shape.
    pub fn tuned_groups(&self) -> Vec<Group> {
        match &self.groups {
            Some(groups) => groups.distinct(self.ranks_per_node),
            None => vec![Group::whole(self.nodes, self.shape().ranks)],
        }
    }

    /// The element type to measure with.
    pub fn element_type(&self) -> DataType {
        self.datatype.unwrap_or(if self.backend == Backend::Cpu { DataType::F32 } else { DataType::Bf16 })
    }

    /// The size nearest below `bytes` that `collective` can be measured at.
    pub fn measurable(&self, group: Group, collective: Collective, bytes: u64) -> u64 {
        collective.whole_bytes(bytes, group.ranks, self.element_type())
    }

    /// The listed collectives, and then those of the workloads that there are settings to try for.
    pub fn tuned_collectives(&self) -> Vec<Collective> {
        let mut collectives = self.collectives.clone();
        for &collective in self.workloads.iter().flat_map(|workload| workload.parallelism.collectives()) {
            if !collectives.contains(&collective) && !self.algorithms_for(collective).is_empty() {
                collectives.push(collective);
            }
        }
        collectives
    }

    /// The sizes to tune `collective` at, in rising order: the series if it is listed, and what workloads send.
    pub fn sizes_for(&self, group: Group, collective: Collective) -> Vec<u64> {
        let is_caller = |one: &&Workload| one.parallelism.collectives().contains(&collective);
        let trainings = self.workloads.iter().filter(is_caller).map(|workload| workload.training(self));
        let sent = trainings.filter(|one| one.group == group).flat_map(|one| one.message_sizes(&self.search));
        let sent: BTreeSet<_> = sent
            .filter(|(own, _)| *own == collective)
            .map(|(_, bytes)| bytes.next_multiple_of(collective.unit_bytes(group.ranks, self.element_type())))
            .collect();
        let mut sizes = BTreeSet::new();
        if self.collectives.contains(&collective) {
            sizes.extend(self.series(group, collective));
        }
        // Rules reach from one size to the next, but not past the first and the last.
        let are_apart = |lower: u64, upper: u64| 7 * lower <= 5 * upper;
        let ends = [sent.last(), sent.first()];
        for &bytes in ends.into_iter().flatten().chain(&sent) {
            let neighbours = sizes.range(..=bytes).next_back().zip(sizes.range(bytes..).next());
            if neighbours.is_none_or(|(lower, upper)| are_apart(*lower, bytes) && are_apart(bytes, *upper)) {
                sizes.insert(bytes);
            }
        }
        // Nor may one reach over a wider gap than the series has, since it would replace rules that nothing refuted.
        let factor = u64::from(self.sizes.factor);
        for &[lower, upper] in Vec::from_iter(sizes.iter().copied()).array_windows() {
            if lower > 0 && (sent.contains(&lower) || sent.contains(&upper)) {
                let between = std::iter::successors(Some(lower), |size| size.checked_mul(factor)).skip(1);
                sizes.extend(between.take_while(|size| *size < upper && are_apart(*size, upper)));
            }
        }
        sizes.into_iter().collect()
    }

    /// The largest buffer that it measures, and the field that asks for that.
    pub fn largest_buffer(&self) -> (Size, &'static str) {
        let sent = self.trainings().into_iter().flat_map(|training| training.message_sizes(&self.search));
        let listed = (!self.collectives.is_empty()).then_some((self.sizes.max, "spec.sizes.max"));
        let all = sent.map(|(_, bytes)| (Size(bytes), "spec.workloads")).chain(listed);
        all.max().unwrap_or((self.sizes.max, "spec.sizes.max"))
    }

    fn series(&self, group: Group, collective: Collective) -> Vec<u64> {
        if collective == Collective::Barrier {
            return vec![0];
        }
        let Sizes { min, max, factor } = self.sizes;
        let mut sizes: Vec<_> = std::iter::successors(Some(min.0), |size| size.checked_mul(factor.into()))
            .take_while(|size| *size < max.0)
            .chain([max.0])
            .map(|size| self.measurable(group, collective, size))
            .filter(|size| *size > 0)
            .collect();
        sizes.dedup();
        sizes
    }

    /// The algorithms to try for `collective`.
    pub fn algorithms_for(&self, collective: Collective) -> Vec<Algorithm> {
        let wanted = self.search.algorithms.as_deref().unwrap_or(Algorithm::ALL);
        let is_wanted =
            |algorithm: &Algorithm| wanted.contains(algorithm) && !self.protocols_for(*algorithm).is_empty();
        self.backend.algorithms(collective).iter().copied().filter(is_wanted).collect()
    }

    /// The protocols to try with `algorithm`.
    pub fn protocols_for(&self, algorithm: Algorithm) -> Vec<Protocol> {
        let wanted = self.search.protocols.as_deref().unwrap_or(Protocol::ALL);
        self.backend
            .protocols(algorithm)
            .iter()
            .copied()
            .filter(|protocol| wanted.contains(protocol))
            .collect()
    }

    /// Checks that the sweep can run. Fields are named without `spec.`.
    pub fn check(&self) -> Result<(), Invalid> {
        check_name("cluster", &self.cluster)?;
        check_range("nodes", self.nodes, 1..=MAX_RANKS)?;
        let fewest = if self.nodes == 1 { 2 } else { 1 };
        check_range("ranksPerNode", self.ranks_per_node, fewest..=(MAX_RANKS / self.nodes).min(256))?;
        check_range("budgetSeconds", self.budget_seconds, 1..=86_400)?;
        check_range("maxNoisePercent", self.max_noise_percent, 1..=1_000_000)?;
        if self.transport == Transport::Shm && self.nodes > 1 {
            return Err(Invalid::new("transport", "Shm cannot cross nodes; choose from Auto, Tcp"));
        }
        if self.backend == Backend::Nccl && self.transport != Transport::Auto {
            return Err(Invalid::new("transport", "is the engine's; NCCL's variables in env choose its own"));
        }
        if let Some(groups) = &self.groups {
            groups.check(self).map_err(|invalid| invalid.within("groups"))?;
        }
        self.sizes.check().map_err(|invalid| invalid.within("sizes"))?;
        self.search.check(self.backend).map_err(|invalid| invalid.within("search"))?;
        self.check_workloads()?;
        if self.workloads.is_empty() || !self.collectives.is_empty() {
            check_list("collectives", &self.collectives, |place, one| {
                self.backend.check_collective(place, *one)
            })?;
        }
        self.collectives.iter().try_for_each(|collective| self.check_has_work(*collective))?;
        if self.tuned_collectives().iter().all(|collective| self.algorithms_for(*collective).is_empty()) {
            let problem = format!(
                "is empty, and {} has no setting to try for the workloads' calls, so there would be no profile \
                 to publish; list a collective such as AllReduce, and their steps are timed too",
                self.backend
            );
            return Err(Invalid::new("collectives", problem));
        }
        self.check_algorithms_are_used()?;
        self.check_search_space()?;
        self.check_pods()
    }

    fn check_search_space(&self) -> Result<(), Invalid> {
        let Search { channels, chunk_sizes, .. } = &self.search;
        let usual_chunks = if self.backend == Backend::Nccl { 1 } else { DEFAULT_CHOICES };
        let variants = channels.as_ref().map_or(DEFAULT_CHOICES, Vec::len)
            * chunk_sizes.as_ref().map_or(usual_chunks, Vec::len);
        let settings_for = |collective| {
            let families =
                self.algorithms_for(collective).into_iter().flat_map(|one| self.protocols_for(one));
            let sizes = self.tuned_groups().into_iter().flat_map(|group| self.sizes_for(group, collective));
            sizes.count() * families.count() * variants
        };
        let settings: usize = self.tuned_collectives().into_iter().map(settings_for).sum();
        if settings > MAX_SETTINGS {
            let problem = format!(
                "comes to {settings} settings over all sizes and collectives; the limit is {MAX_SETTINGS}. \
                 Shorten its lists, or raise sizes.factor"
            );
            return Err(Invalid::new("search", problem));
        }
        Ok(())
    }

    fn check_has_work(&self, collective: Collective) -> Result<(), Invalid> {
        if self.tuned_groups().into_iter().any(|group| self.series(group, collective).is_empty()) {
            let need = if collective.has_shares() { "16 bytes for each rank" } else { "one element" };
            let problem = format!("{} is too small for {collective}, which needs {need}", self.sizes.max);
            return Err(Invalid::new("sizes.max", problem));
        }
        if self.algorithms_for(collective).is_empty() {
            let choices = list(self.backend.algorithms(collective));
            let with = if self.search.protocols.is_some() { " with these protocols" } else { "" };
            let problem = format!(
                "names none for {collective}{with}; add one of {choices}, or leave it out of collectives"
            );
            return Err(Invalid::new("search.algorithms", problem));
        }
        Ok(())
    }

    fn check_algorithms_are_used(&self) -> Result<(), Invalid> {
        let mut offered: Vec<_> = self
            .tuned_collectives()
            .into_iter()
            .flat_map(|collective| self.backend.algorithms(collective))
            .collect();
        offered.sort();
        offered.dedup();
        match self.search.algorithms.iter().flatten().find(|algorithm| !offered.contains(algorithm)) {
            Some(unused) => Err(Invalid::new(
                "search.algorithms",
                format!("{unused} fits none of the collectives; choose from {}", list(&offered)),
            )),
            None => Ok(()),
        }
    }
}

impl Sizes {
    fn check(&self) -> Result<(), Invalid> {
        check_range("max", self.max, Size(1)..=Size(1 << 40))?;
        if self.min > self.max {
            return Err(Invalid::new("min", format!("{} is above max, {}", self.min, self.max)));
        }
        check_range("min", self.min, Size(1)..=self.max)?;
        check_range("factor", self.factor, 2..=1024)
    }
}
