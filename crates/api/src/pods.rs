//! The parts of a Sweep that describe its pods, spelled as Kubernetes spells them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The variables that an agent's pod needs for itself.
pub const RESERVED_VARIABLES: [&str; 3] = ["RINGTUNE_TOKEN", "RINGTUNE_NODE", "JOB_COMPLETION_INDEX"];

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
        /// Its value. The tuner stores it, and shows it only to the sweep's agents and to holders of its token.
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

ringtune_core::named_enum! {
    /// How a toleration compares a taint's value.
    pub enum TolerationOperator as "operator" {
        /// It must be the same.
        Equal,
        /// It may be anything.
        Exists,
    }
}

ringtune_core::named_enum! {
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

ringtune_core::named_enum! {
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
