//! What the author of a Sweep or a FabricCheck may say about its pods.

use std::collections::BTreeMap;

use ringtune_api::{EnvVar, PullPolicy, Resources, SecretName, SweepSpec, Toleration};
use ringtune_core::Size;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The chart's `authors.yaml` lists those of these that only an author who may create pods can set.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PodOptions {
    /// The image to measure in, such as the one that jobs run. Without it, ringtune's own.
    pub image: Option<String>,
    /// When nodes pull that image.
    pub image_pull_policy: Option<PullPolicy>,
    /// The Secrets to pull it with.
    pub image_pull_secrets: Vec<SecretName>,
    /// One of the chart's sweeps.templates, which gives the pods what their cloud needs.
    pub pod_template: Option<String>,
    /// Words to put before the agent's command, such as a script that sets variables and then runs its arguments.
    pub command_prefix: Vec<String>,
    /// Environment variables for the ranks.
    pub env: Vec<EnvVar>,
    /// The labels that a node must have.
    pub node_selector: BTreeMap<String, String>,
    /// The taints that a node may have.
    pub tolerations: Vec<Toleration>,
    /// What each pod asks for beside its node's GPUs, such as RDMA devices.
    pub resources: Resources,
    /// Annotations for the pods.
    pub annotations: BTreeMap<String, String>,
    /// The size of each pod's /dev/shm. Without it, 1Gi for each rank.
    pub shm_size: Option<Size>,
}

impl From<&SweepSpec> for PodOptions {
    fn from(spec: &SweepSpec) -> Self {
        Self {
            image: spec.image.clone(),
            image_pull_policy: spec.image_pull_policy,
            image_pull_secrets: spec.image_pull_secrets.clone(),
            pod_template: spec.pod_template.clone(),
            command_prefix: spec.command_prefix.clone(),
            env: spec.env.clone(),
            node_selector: spec.node_selector.clone(),
            tolerations: spec.tolerations.clone(),
            resources: spec.resources.clone(),
            annotations: spec.annotations.clone(),
            shm_size: spec.shm_size,
        }
    }
}
