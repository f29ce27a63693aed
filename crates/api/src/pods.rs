//! The parts of a Sweep that describe its pods, spelled as Kubernetes spells them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::SweepSpec;
use ringtune_core::invalid::check_range;
use ringtune_core::limits::{
    NAME_BYTES, TEXT_BYTES, check_each, check_map, check_names, check_printable, check_text,
};
use ringtune_core::{Invalid, Size, check_name};

/// The variables that an agent's pod needs for itself.
pub const RESERVED_VARIABLES: [&str; 3] = ["RINGTUNE_TOKEN", "RINGTUNE_NODE", "JOB_COMPLETION_INDEX"];

/// The most labels, annotations or resources in one map.
pub(crate) const MAX_LABELS: usize = 256;
/// What Kubernetes allows for all of an object's annotations together.
pub(crate) const ANNOTATION_BYTES: usize = 256 << 10;

macro_rules! sections {
    ($($section:item)+) => {$(
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        #[cfg_attr(feature = "crd", derive(schemars::JsonSchema))]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        $section
    )+};
}

sections! {
    /// An environment variable.
    pub struct EnvVar {
        /// Its name.
        pub name: String,
        /// Its value. Anyone who can read from the tuner can see this, so keep secrets in valueFrom.
        pub value: Option<String>,
        /// Where its value comes from, on Kubernetes.
        pub value_from: Option<EnvSource>,
    }

    /// Where a variable's value comes from. Give one of these.
    pub struct EnvSource {
        /// A key of a Secret.
        pub secret_key_ref: Option<KeyIn>,
        /// A key of a ConfigMap.
        pub config_map_key_ref: Option<KeyIn>,
        /// A field of the pod.
        pub field_ref: Option<FieldPath>,
    }

    /// A key of a Secret or ConfigMap.
    pub struct KeyIn {
        /// The object's name.
        pub name: String,
        /// The key.
        pub key: String,
        /// Whether it may be missing.
        pub optional: Option<bool>,
    }

    /// A field of the pod.
    pub struct FieldPath {
        /// Its path, such as status.podIP.
        pub field_path: String,
    }

    /// A Secret in the Sweep's namespace.
    pub struct SecretName {
        /// Its name.
        pub name: String,
    }

    /// Lets pods run on nodes with a matching taint.
    pub struct Toleration {
        /// The taint's key. Without it, any.
        pub key: Option<String>,
        /// How the value is compared. Without it, Equal.
        pub operator: Option<TolerationOperator>,
        /// The taint's value.
        pub value: Option<String>,
        /// The taint's effect. Without it, any.
        pub effect: Option<TaintEffect>,
        /// How long a NoExecute taint is put up with.
        pub toleration_seconds: Option<u32>,
    }

    /// Amounts of resources, by name.
    #[serde(default)]
    pub struct Resources {
        /// What the scheduler sets aside.
        pub requests: BTreeMap<String, Amount>,
        /// What a pod cannot exceed. Devices are asked for here.
        pub limits: BTreeMap<String, Amount>,
    }
}

ringtune_core::words! {
    /// How a toleration compares a taint's value.
    pub enum TolerationOperator as "operator" {
        /// It must be the same.
        Equal,
        /// It may be anything.
        Exists,
    }
}

ringtune_core::words! {
    /// What a taint does to pods that do not tolerate it.
    pub enum TaintEffect as "effect" {
        /// They are not placed there.
        NoSchedule,
        /// They are placed there last.
        PreferNoSchedule,
        /// They are evicted too.
        NoExecute,
    }
}

ringtune_core::words! {
    /// When a node pulls an image.
    pub enum PullPolicy as "pull policy" {
        /// For every pod.
        Always,
        /// When the node lacks it.
        IfNotPresent,
        /// Never.
        Never,
    }
}

/// A Kubernetes quantity, such as 8, 500m or 64Gi.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(untagged, expecting = "expected a quantity such as 8, 500m or 64Gi")]
pub enum Amount {
    /// A whole number.
    Whole(u64),
    /// A number with a unit.
    Text(String),
}

impl std::fmt::Display for Amount {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Whole(number) => number.fmt(formatter),
            Self::Text(text) => text.fmt(formatter),
        }
    }
}

#[cfg(feature = "crd")]
impl schemars::JsonSchema for Amount {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Amount".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let pattern = r"^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$";
        schemars::json_schema!({"x-kubernetes-int-or-string": true, "pattern": pattern, "maxLength": 24})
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
            (Some(value), None) => check_text("value", value, TEXT_BYTES),
            (None, Some(EnvSource { secret_key_ref, config_map_key_ref, field_ref })) => {
                let keys = secret_key_ref.iter().chain(config_map_key_ref);
                let paths = field_ref.iter().map(|field| &field.field_path);
                check_names("valueFrom", keys.flat_map(|one| [&one.name, &one.key]).chain(paths))
            }
            (None, None) => Ok(()),
        }
    }
}

impl SweepSpec {
    /// The variables whose values stand in the file itself.
    pub fn literal_env(&self) -> impl Iterator<Item = (&str, &str)> {
        let literal = self.env.iter().filter(|variable| variable.value_from.is_none());
        literal.map(|variable| (variable.name.as_str(), variable.value.as_deref().unwrap_or_default()))
    }

    /// What only Kubernetes can judge is left to it.
    pub(crate) fn check_pods(&self) -> Result<(), Invalid> {
        check_each("env", &self.env, 256, EnvVar::check)?;
        check_each("tolerations", &self.tolerations, 64, |one| {
            check_names("key", &one.key).and(check_names("value", &one.value))
        })?;
        check_each("imagePullSecrets", &self.image_pull_secrets, 32, |one| check_names("name", [&one.name]))?;
        check_map("nodeSelector", &self.node_selector, MAX_LABELS, NAME_BYTES)?;
        check_map("annotations", &self.annotations, MAX_LABELS, ANNOTATION_BYTES)?;
        check_map("resources.requests", &self.resources.requests, MAX_LABELS, NAME_BYTES)?;
        check_map("resources.limits", &self.resources.limits, MAX_LABELS, NAME_BYTES)?;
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
