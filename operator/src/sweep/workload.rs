//! The Job, Service and Secret that run a sweep.

use k8s_openapi::ByteString;
use k8s_openapi::api::batch::v1::{Job, JobSpec};
use k8s_openapi::api::core::v1::{PodSpec, Secret, Service};
use kube::ResourceExt;
use ringtune_api::{Amount, Resources, SweepSpec};
use ringtune_core::Size;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::Error;
use crate::names::{self, SWEEP_ID_LABEL};
use crate::resources::Sweep;
use crate::settings::PodSettings;

/// On the host's network, torchrun's 29500 may be taken. An agent also uses the next port.
const RENDEZVOUS_PORT: u16 = 29617;
const METRICS_PORT: u16 = 29619;
const TOKEN_KEY: &str = "token";
const CA_KEY: &str = "ca.crt";
const OWN_PROGRAM: &str = "/usr/local/bin/ringtune";
/// Where the agent is copied to in another image. No image is likely to have this path.
const COPY_DIRECTORY: &str = "/.ringtune";
/// An agent stops at once. This bounds how long a frozen one keeps a GPU from training.
const GRACE_SECONDS: i64 = 5;
/// How long pods stay on a node that has stopped answering. Kubernetes' default is five minutes.
const LOST_NODE_SECONDS: i64 = 15;
/// For the last trial, and for outages of the tuner, which the budget does not always count.
const DEADLINE_MARGIN_SECONDS: u64 = 600;

/// How agents reach the tuner.
#[derive(Clone, Copy)]
pub(super) struct TunerEndpoint<'a> {
    pub(super) url: &'a str,
    /// The PEM text of its certificate's issuer.
    pub(super) ca: Option<&'a str>,
}

pub(super) fn secret(sweep: &Sweep, token: &str, tuner: TunerEndpoint) -> Secret {
    let texts = [(TOKEN_KEY, token)].into_iter().chain(tuner.ca.map(|ca| (CA_KEY, ca)));
    let data = texts.map(|(key, text)| (key.into(), ByteString(text.into()))).collect();
    Secret { metadata: names::child(sweep, names::base(sweep)), data: Some(data), ..Default::default() }
}

/// Gives node 0's pod a name for the rendezvous, and lets Prometheus find the agents.
pub(super) fn service(sweep: &Sweep) -> Result<Service, Error> {
    typed(json!({
        "metadata": names::child(sweep, names::base(sweep)),
        "spec": {
            "clusterIP": "None",
            "publishNotReadyAddresses": true,
            "selector": {SWEEP_ID_LABEL: names::id(sweep)},
            "ports": [{"name": "rendezvous", "port": RENDEZVOUS_PORT}, {"name": "metrics", "port": METRICS_PORT}],
        },
    }))
}

/// One try at running a sweep. Each attempt has a Job of its own, with one agent pod on each node.
pub(super) struct Attempt<'a> {
    pub(super) sweep: &'a Sweep,
    pub(super) spec: &'a SweepSpec,
    pub(super) number: u32,
    pub(super) spent_seconds: f64,
}

impl Attempt<'_> {
    /// Even with no operator, the Job frees all of its pods when one fails or its deadline passes.
    pub(super) fn job(&self, settings: &PodSettings, tuner: TunerEndpoint) -> Result<Job, Error> {
        let Self { sweep, spec, .. } = self;
        let mut metadata = names::child(sweep, names::job(sweep, self.number));
        let pod_metadata = json!({"labels": metadata.labels, "annotations": spec.annotations});
        let queue = spec.queue_name.clone().map(|queue| ("kueue.x-k8s.io/queue-name".into(), queue));
        metadata.labels.get_or_insert_default().extend(queue);
        let budget_left = u64::from(spec.budget()).saturating_sub(self.spent_seconds as u64);
        let deadline = u64::from(spec.start_timeout_seconds) + budget_left + DEADLINE_MARGIN_SECONDS;
        let job = JobSpec {
            completion_mode: Some("Indexed".into()),
            completions: Some(spec.nodes as i32),
            parallelism: Some(spec.nodes as i32),
            suspend: Some(spec.queue_name.is_some()),
            active_deadline_seconds: Some(deadline as i64),
            backoff_limit: Some(0),
            // This leaves the cause in the Job after an evicted pod is gone.
            pod_failure_policy: typed(json!({"rules": [
                {"action": "FailJob", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
            ]}))?,
            template: typed(json!({"metadata": pod_metadata, "spec": self.pod(settings, tuner)?}))?,
            ..Default::default()
        };
        Ok(Job { metadata, spec: Some(job), status: None })
    }

    fn pod(&self, settings: &PodSettings, tuner: TunerEndpoint) -> Result<PodSpec, Error> {
        let (spec, resources) = (self.spec, self.resources(settings));
        let (agent, installers) = self.containers(settings, tuner, &resources);
        let shm = spec.shm_size.unwrap_or(Size(u64::from(spec.ranks_per_node) << 30));
        let pull_secrets = Vec::from_iter(settings.image_pull_secrets.iter().chain(&spec.image_pull_secrets));
        Ok(PodSpec {
            restart_policy: Some("Never".into()),
            subdomain: Some(names::base(self.sweep)),
            priority_class_name: Some(settings.priority_class_name.clone()),
            termination_grace_period_seconds: Some(GRACE_SECONDS),
            service_account_name: settings.service_account_name.clone(),
            automount_service_account_token: Some(false),
            enable_service_links: Some(false),
            host_network: Some(settings.host_network),
            dns_policy: Some(
                if settings.host_network { "ClusterFirstWithHostNet" } else { "ClusterFirst" }.into(),
            ),
            security_context: settings.pod_security_context.clone(),
            image_pull_secrets: typed(json!(pull_secrets))?,
            node_selector: Some(spec.node_selector.clone()),
            tolerations: typed(
                self.tolerations(resources.limits.contains_key(&settings.gpu_resource)).into(),
            )?,
            // One agent on a node, of whichever sweep.
            affinity: typed(json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{
                "labelSelector": {"matchExpressions": [{"key": SWEEP_ID_LABEL, "operator": "Exists"}]},
                "namespaceSelector": {},
                "topologyKey": "kubernetes.io/hostname",
            }]}}))?,
            init_containers: typed(installers.into())?,
            containers: vec![typed(agent)?],
            volumes: typed(json!([
                {"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": shm.to_string()}},
                {"name": "tmp", "emptyDir": {}},
                {"name": "ringtune", "emptyDir": {}},
            ]))?,
            ..Default::default()
        })
    }

    /// The agent, and for a Sweep with its own image, the init container that copies the agent into that.
    fn containers(
        &self,
        settings: &PodSettings,
        tuner: TunerEndpoint,
        resources: &Resources,
    ) -> (Value, Vec<Value>) {
        let spec = self.spec;
        let copy = json!({"name": "ringtune", "mountPath": COPY_DIRECTORY});
        let container = |name: &str, command: Value, resources: &Resources, mounts: Value| {
            let amounts = |list: &std::collections::BTreeMap<String, Amount>| {
                Value::from_iter(list.iter().map(|(name, amount)| (name.clone(), amount.to_string())))
            };
            json!({
                "name": name,
                "image": settings.image,
                "imagePullPolicy": settings.image_pull_policy,
                "command": command,
                "resources": {"requests": amounts(&resources.requests), "limits": amounts(&resources.limits)},
                "volumeMounts": mounts,
                "securityContext": settings.security_context,
                "terminationMessagePolicy": "FallbackToLogsOnError",
            })
        };
        let mounts =
            json!([{"name": "shm", "mountPath": "/dev/shm"}, {"name": "tmp", "mountPath": "/tmp"}, copy]);
        let mut agent = container("agent", self.command(tuner.url), resources, mounts);
        let secret = |name, key| json!({"name": name, "valueFrom": {"secretKeyRef": {"name": names::base(self.sweep), "key": key}}});
        let (token, ca) =
            (secret("RINGTUNE_TOKEN", TOKEN_KEY), tuner.ca.map(|_| secret("RINGTUNE_CA_CERT", CA_KEY)));
        let node =
            json!({"name": "RINGTUNE_NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}});
        agent["env"] =
            spec.env.iter().map(|variable| json!(variable)).chain([node, token]).chain(ca).collect();
        agent["ports"] = json!([
            {"containerPort": RENDEZVOUS_PORT},
            {"containerPort": RENDEZVOUS_PORT + 1},
            {"containerPort": METRICS_PORT, "name": "metrics"},
        ]);
        let mut installers = Vec::new();
        if let Some(image) = &spec.image {
            (agent["image"], agent["imagePullPolicy"]) = (json!(image), json!(spec.image_pull_policy));
            // A quota may demand these two of every container.
            let mut plain = resources.clone();
            for list in [&mut plain.requests, &mut plain.limits] {
                list.retain(|name, _| name == "cpu" || name == "memory");
            }
            installers.push(container(
                "install",
                json!([OWN_PROGRAM, "install", "--whole", COPY_DIRECTORY]),
                &plain,
                json!([copy]),
            ));
        }
        (agent, installers)
    }

    fn command(&self, tuner_url: &str) -> Value {
        let Self { sweep, number, .. } = *self;
        let namespace = sweep.namespace().unwrap_or_default();
        json!([
            if self.spec.image.is_some() { format!("{COPY_DIRECTORY}/ringtune") } else { OWN_PROGRAM.into() },
            "agent",
            format!("--url={tuner_url}"),
            format!("--sweep={}", names::id(sweep)),
            format!("--attempt={number}"),
            "--node=$(JOB_COMPLETION_INDEX)",
            format!("--master-addr={}-0.{}.{namespace}.svc", names::job(sweep, number), names::base(sweep)),
            format!("--master-port={RENDEZVOUS_PORT}"),
            format!("--listen=:{METRICS_PORT}"),
        ])
    }

    fn resources(&self, settings: &PodSettings) -> Resources {
        let mut resources = self.spec.resources.clone();
        if self.spec.backend.capabilities().uses_gpus {
            resources
                .limits
                .entry(settings.gpu_resource.clone())
                .or_insert(Amount::Whole(self.spec.ranks_per_node.into()));
        }
        resources
    }

    /// The Sweep's own, and ours for the keys that it does not mention.
    fn tolerations(&self, has_gpus: bool) -> Vec<Value> {
        let lost = |key| json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": LOST_NODE_SECONDS});
        let mut ours = vec![lost("node.kubernetes.io/unreachable"), lost("node.kubernetes.io/not-ready")];
        ours.extend(
            has_gpus.then(|| json!({"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"})),
        );
        let own: Vec<_> = self.spec.tolerations.iter().map(|toleration| json!(toleration)).collect();
        ours.retain(|toleration| own.iter().all(|given| given["key"] != toleration["key"]));
        // The first match counts, and a wildcard of the Sweep's must not keep pods on a lost node.
        [ours, own].concat()
    }
}

/// Deeply nested parts are far shorter as JSON than as Kubernetes' types, so they are written so and converted.
fn typed<T: DeserializeOwned>(value: Value) -> Result<T, Error> {
    Ok(serde_json::from_value(value)?)
}
