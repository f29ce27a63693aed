//! Reads a Sweep file, and checks that the sweep can run.

use ringtune_core::document::Document;
use ringtune_core::invalid::{check_list, check_range};
use ringtune_core::limits::{
    MAX_NAME_BYTES, MAX_TEXT_BYTES, check_each, check_map, check_names, check_printable, check_text,
};
use ringtune_core::words::list;
use ringtune_core::{Collective, Invalid, MAX_RANKS, Size, Transport, check_name};

use crate::sweep::{API_VERSION, KIND};
use crate::{
    EnvSource, EnvVar, MAX_CALLS, Metadata, RESERVED_VARIABLES, Search, Sizes, Sweep, SweepSpec,
    WORKLOAD_SHARE,
};

/// The most workloads in one sweep.
pub const MAX_WORKLOADS: usize = 8;
/// With fewer steps than this, no gain could be both found and confirmed.
const MIN_STEPS: f64 = 40.0;
/// The most labels, annotations or resources in one map.
const MAX_LABELS: usize = 256;
/// What Kubernetes allows for all of an object's annotations together.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;
/// The search weighs every setting at every size before each trial.
const MAX_SETTINGS: usize = 100_000;
/// What a list of channel counts or chunk sizes that is left out counts as.
const DEFAULT_CHOICES: usize = 4;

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

impl Sweep {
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
        check_map("labels", &self.labels, MAX_LABELS, MAX_NAME_BYTES)?;
        check_map("annotations", &self.annotations, MAX_LABELS, MAX_ANNOTATION_BYTES)
    }
}

impl SweepSpec {
    /// Checks that the sweep can run. Fields are named without `spec.`.
    pub fn check(&self) -> Result<(), Invalid> {
        check_name("cluster", &self.cluster)?;
        check_range("nodes", self.nodes, 1..=MAX_RANKS)?;
        let fewest = if self.nodes == 1 { 2 } else { 1 };
        check_range("ranksPerNode", self.ranks_per_node, fewest..=(MAX_RANKS / self.nodes).min(256))?;
        check_range("budgetSeconds", self.budget(), 1..=86_400)?;
        check_range("maxNoisePercent", self.max_noise_percent, 1..=1_000_000)?;
        if self.transport == Transport::Shm && self.nodes > 1 {
            return Err(Invalid::new("transport", "Shm cannot cross nodes; choose from Auto, Tcp, Rdma"));
        }
        if !self.backend.capabilities().uses_transports && self.transport != Transport::Auto {
            return Err(Invalid::new("transport", "is the engine's; NCCL's variables in env choose its own"));
        }
        if let Some(groups) = &self.groups {
            if !self.backend.capabilities().tunes_groups {
                return Err(Invalid::new("groups", "is for Nccl only; leave it out"));
            }
            groups
                .check(self.shape().ranks, self.ranks_per_node)
                .map_err(|invalid| invalid.within("groups"))?;
        }
        self.sizes.check().map_err(|invalid| invalid.within("sizes"))?;
        self.search.check(self.backend).map_err(|invalid| invalid.within("search"))?;
        self.check_workloads()?;
        self.check_calls()?;
        if self.from_jobs.is_some() {
            // What it will tune is not known yet. It is checked again once it is.
            return self.check_pods();
        }
        if (self.workloads.is_empty() && self.calls.is_empty()) || !self.collectives.is_empty() {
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

    fn check_calls(&self) -> Result<(), Invalid> {
        if let Some(from_jobs) = &self.from_jobs {
            from_jobs.check().map_err(|invalid| invalid.within("fromJobs"))?;
            if self.groups.is_some() || !self.calls.is_empty() {
                return Err(Invalid::new("fromJobs", "chooses the groups and calls itself; leave those out"));
            }
        }
        check_each("calls", &self.calls, MAX_CALLS, |call| {
            self.backend.check_collective("collective", call.collective)?;
            if self.algorithms_for(call.collective).is_empty() {
                return Err(Invalid::new("collective", "has no algorithm in search.algorithms; add one"));
            }
            let sizes = if call.collective == Collective::Barrier { 0..=0 } else { 1..=1 << 40 };
            check_range("size", call.size, Size(*sizes.start())..=Size(*sizes.end()))?;
            check_range("weight", call.weight, 1..=1_000_000)?;
            match call.group(self.nodes, self.ranks_per_node) {
                None => Err(Invalid::new(
                    "ranks",
                    "with its nodes, must give communicators of two ranks or more that divide the sweep's evenly",
                )),
                Some(group)
                    if group.ranks != self.shape().ranks && !self.backend.capabilities().tunes_groups =>
                {
                    Err(Invalid::new("ranks", "and nodes are for Nccl only; leave them out"))
                }
                Some(_) => Ok(()),
            }
        })
    }

    fn check_search_space(&self) -> Result<(), Invalid> {
        let Search { channels, chunk_sizes, .. } = &self.search;
        let default_chunks = if self.backend.capabilities().runs_schedules { DEFAULT_CHOICES } else { 1 };
        let variants = channels.as_ref().map_or(DEFAULT_CHOICES, Vec::len)
            * chunk_sizes.as_ref().map_or(default_chunks, Vec::len);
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

    fn check_workloads(&self) -> Result<(), Invalid> {
        if self.workloads.len() > MAX_WORKLOADS {
            return Err(Invalid::new("workloads", format!("must list at most {MAX_WORKLOADS}")));
        }
        for (index, workload) in self.workloads.iter().enumerate() {
            let place = format!("workloads[{index}]");
            workload.check(self.backend).map_err(|invalid| invalid.within(&place))?;
            if self.group_of(workload).is_none() {
                let problem = format!("groups has no group of ranks for {}", workload.parallelism);
                return Err(Invalid::new(format!("{place}.parallelism"), problem));
            }
            if self.workloads[..index].iter().any(|earlier| earlier.name == workload.name) {
                return Err(Invalid::new(
                    format!("{place}.name"),
                    format!("{} is listed twice", workload.name),
                ));
            }
            let training = self.training(workload);
            if training.message_sizes(self.search.bucket_sizes.as_deref()).any(|(_, bytes)| bytes > 1 << 40) {
                return Err(Invalid::new(place, "would send more than 1Ti in one call"));
            }
            let seconds = training.compute_time().as_secs_f64();
            let needed = (seconds * MIN_STEPS * self.workloads.len() as f64 / WORKLOAD_SHARE).ceil();
            if needed > self.budget().into() {
                let problem = format!(
                    "{} is too short for {}, whose step computes for {seconds:.2}s; choose {needed} or more",
                    self.budget(),
                    workload.name
                );
                return Err(Invalid::new("budgetSeconds", problem));
            }
        }
        let has_buckets = self.workloads.iter().any(|workload| workload.parallelism.has_buckets());
        if self.search.bucket_sizes.is_some() && !has_buckets {
            return Err(Invalid::new("search.bucketSizes", "needs a Data or Sharded workload; leave it out"));
        }
        Ok(())
    }

    /// What only Kubernetes can judge is left to it.
    fn check_pods(&self) -> Result<(), Invalid> {
        check_each("env", &self.env, 256, EnvVar::check)?;
        check_each("tolerations", &self.tolerations, 64, |one| {
            check_names("key", &one.key).and(check_names("value", &one.value))
        })?;
        check_each("imagePullSecrets", &self.image_pull_secrets, 32, |one| check_names("name", [&one.name]))?;
        self.pod_template.as_ref().map_or(Ok(()), |name| check_name("podTemplate", name))?;
        check_each("commandPrefix", &self.command_prefix, 64, |word| check_text("", word, 4096))?;
        check_map("nodeSelector", &self.node_selector, MAX_LABELS, MAX_NAME_BYTES)?;
        check_map("annotations", &self.annotations, MAX_LABELS, MAX_ANNOTATION_BYTES)?;
        check_map("resources.requests", &self.resources.requests, MAX_LABELS, MAX_NAME_BYTES)?;
        check_map("resources.limits", &self.resources.limits, MAX_LABELS, MAX_NAME_BYTES)?;
        check_printable("image", self.image.as_deref().unwrap_or_default(), 1024)?;
        for (index, variable) in self.env.iter().enumerate() {
            let place = format!("env[{index}]");
            if self.env[..index].iter().any(|earlier| earlier.name == variable.name) {
                return Err(Invalid::new(place, format!("{} is listed twice", variable.name)));
            }
        }
        if self.image.as_ref().is_some_and(|image| image.is_empty() || image.contains(char::is_whitespace)) {
            return Err(Invalid::new("image", "is empty or holds a space; leave it out for ringtune's own"));
        }
        self.queue_name.as_ref().map_or(Ok(()), |name| check_name("queueName", name))?;
        self.shm_size.map_or(Ok(()), |size| check_range("shmSize", size, Size(1 << 20)..=Size(1 << 40)))?;
        check_range("startTimeoutSeconds", self.start_timeout_seconds, 1..=86_400)?;
        check_range("backoffLimit", self.backoff_limit, 0..=1000)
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

impl EnvVar {
    fn check(&self) -> Result<(), Invalid> {
        let name = &self.name;
        check_text("name", name, 256)?;
        if name.is_empty() || !name.chars().all(|letter| letter.is_ascii_graphic() && letter != '=') {
            return Err(Invalid::new(
                "name",
                format!("{name:?} is not printable ASCII without spaces or '='"),
            ));
        }
        if RESERVED_VARIABLES.contains(&name.as_str()) {
            return Err(Invalid::new("name", format!("{name} is set by ringtune; leave it out")));
        }
        match (&self.value, &self.value_from) {
            (Some(_), Some(_)) => {
                Err(Invalid::new("valueFrom", "cannot stand beside value; give one of them"))
            }
            (Some(value), None) => check_text("value", value, MAX_TEXT_BYTES),
            (None, Some(EnvSource { secret_key_ref, config_map_key_ref, field_ref })) => {
                let keys = secret_key_ref.iter().chain(config_map_key_ref);
                let paths = field_ref.iter().map(|field| &field.field_path);
                check_names("valueFrom", keys.flat_map(|one| [&one.name, &one.key]).chain(paths))
            }
            (None, None) => Ok(()),
        }
    }
}
