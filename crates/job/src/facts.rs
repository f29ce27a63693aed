//! What one process of a job knows about itself.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ringtune_core::{JobTraits, NcclVersion, Profile, Workloads, conf_values};

/// The file that NCCL reads in every process, after the environment and the user's own.
pub(crate) const SYSTEM_CONF_FILE: &str = "/etc/nccl.conf";

/// All that a process's choice of profiles depends on, beside the revision.
///
/// The caller gathers these from flags, the pin and the machine, and gives them to [`resolve`](crate::resolve).
/// What is stated wins over what is found.
#[derive(Debug, Clone, Default)]
pub struct JobFacts {
    /// What flags or the pin say of the job.
    pub stated: JobTraits,
    /// The workloads that the job names. With `None`, profiles keep all of their buckets for a later choice.
    pub workloads: Option<Workloads>,
    /// What the process has found on its node.
    pub found: NodeFacts,
    /// The job's own settings of NCCL.
    pub nccl: NcclVariables,
}

impl JobFacts {
    /// What the job is taken to run on.
    pub fn traits(&self) -> JobTraits {
        let JobTraits { version, gpu, shape } = self.stated.clone();
        JobTraits { version: version.or(self.found.version), gpu: gpu.or(self.found.gpu.clone()), shape }
    }
}

/// A node's GPU model and NCCL, as far as it has them.
#[derive(Debug, Clone, Default)]
pub struct NodeFacts {
    /// The model of its first GPU.
    pub gpu: Option<String>,
    /// The NCCL that a job here would load.
    pub version: Option<NcclVersion>,
}

/// The variables of NCCL's that change what a profile does.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct NcclVariables {
    pub(crate) algo: Option<String>,
    pub(crate) proto: Option<String>,
    pub(crate) cta_policy: Option<String>,
    /// The job's values of the profiles' variables, where ringtune cannot replace them.
    pub(crate) fixed: BTreeMap<String, String>,
}

impl NcclVariables {
    /// As NCCL would see them in this process.
    pub fn read() -> Self {
        let [algo, proto, cta_policy] = ["NCCL_ALGO", "NCCL_PROTO", "NCCL_CTA_POLICY"].map(nccl_variable);
        Self { algo, proto, cta_policy, fixed: BTreeMap::new() }
    }

    /// As [`NcclVariables::read`], for a job that gets its variables from the system's file, which yields to its own.
    pub(crate) fn read_beside(profiles: &[Profile]) -> Self {
        let names = profiles.iter().flat_map(|profile| profile.env.keys());
        Self {
            fixed: names.filter_map(|name| Some((name.clone(), own_variable(name)?))).collect(),
            ..Self::read()
        }
    }

    /// A variable that the job keeps at another value than `profile` was confirmed under, and that value.
    pub(crate) fn contradiction(&self, profile: &Profile) -> Option<(&String, &String)> {
        self.fixed.iter().find(|(name, own)| profile.env.get(*name).is_some_and(|needed| needed != *own))
    }

    /// NCCL takes a number, or from 2.29 on names with `|` between. There `ZERO` cancels `EFFICIENCY`.
    pub(crate) fn asks_for_efficiency(&self) -> bool {
        let policy = self.cta_policy.as_deref().unwrap_or_default().to_ascii_uppercase();
        let has = |name| policy.split('|').any(|word| word == name);
        let is_one = policy.trim_start_matches([' ', '+', '0', 'X']).starts_with('1');
        is_one || (has("EFFICIENCY") && !has("ZERO"))
    }
}

/// NCCL takes the environment's value, or else the first in the user's file and then in the system's.
pub(crate) fn nccl_variable(name: &str) -> Option<String> {
    own_variable(name).or_else(|| in_conf_file(SYSTEM_CONF_FILE.as_ref(), name))
}

fn own_variable(name: &str) -> Option<String> {
    let named = std::env::var_os("NCCL_CONF_FILE").filter(|path| !path.is_empty()).map(PathBuf::from);
    let users = named.or_else(|| Some(PathBuf::from(std::env::var_os("HOME")?).join(".nccl.conf")));
    std::env::var(name).ok().or_else(|| in_conf_file(&users?, name))
}

fn in_conf_file(path: &Path, name: &str) -> Option<String> {
    let text = String::from_utf8_lossy(&std::fs::read(path).ok()?).into_owned();
    conf_values(&text, name).next().map(String::from)
}

/// An empty variable counts as unset, since templates often leave one so.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}
