//! NCCL's versions, and which of a revision's profiles one NCCL job gets.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Algorithm, Backend, Collective, Fingerprint, Profile, Protocol, describe_variables};

/// The tuner plugin's file.
pub const PLUGIN_FILE: &str = "libnccl-tuner-ringtune.so";

/// The collectives that a tuner is asked about, each at the index that is NCCL's number for it.
pub const NCCL_COLLECTIVES: [Collective; 5] = {
    use Collective::*;
    [Broadcast, Reduce, AllGather, ReduceScatter, AllReduce]
};
/// The algorithms, each at the index that is NCCL's number for it.
pub const NCCL_ALGORITHMS: [Algorithm; 7] = {
    use Algorithm::*;
    [Tree, Ring, CollNetDirect, CollNetChain, NVLS, NVLSTree, PAT]
};
/// The protocols, each at the index that is NCCL's number for it.
pub const NCCL_PROTOCOLS: [Protocol; 3] = [Protocol::LL, Protocol::LL128, Protocol::Simple];

/// A release of NCCL: its major, minor and patch numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NcclVersion(pub u32, pub u32, pub u32);

impl NcclVersion {
    /// The first that loads the plugin.
    pub const FIRST_WITH_PLUGIN: Self = Self(2, 21, 5);
    /// The first that tells a profiler which setting ran, in a form that later ones still accept.
    pub const FIRST_TO_MEASURE: Self = Self(2, 24, 3);

    /// The version that `ncclGetVersion` means by `code`.
    pub const fn from_code(code: u32) -> Self {
        let scale = if code < 10_000 { 1000 } else { 10_000 };
        Self(code / scale, code % scale / 100, code % 100)
    }

    /// Whether it takes a plugin's path. A few releases take only a name, to find on the library path.
    pub fn opens_paths(self) -> bool {
        !(Self(2, 27, 0)..Self(2, 27, 5)).contains(&self)
    }
}

impl FromStr for NcclVersion {
    type Err = String;

    /// Reads `2.27.5`, also as tags, packages and logs spell it: `v2.27.5-1`, `2.27.5+cuda12.9`.
    fn from_str(text: &str) -> Result<Self, String> {
        let release = text.trim().trim_start_matches(['v', 'V']).split(['-', '+', ' ']).next();
        let numbers: Result<Vec<u32>, _> = release.unwrap_or_default().split('.').map(str::parse).collect();
        match numbers.as_deref() {
            Ok(&[major, minor, patch]) => Ok(Self(major, minor, patch)),
            _ => Err(format!("{text:?} is not an NCCL version; expected three numbers, as in 2.27.5")),
        }
    }
}

impl fmt::Display for NcclVersion {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}.{}", self.0, self.1, self.2)
    }
}

/// What is known of a job. All of its ranks must know the same.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobTraits {
    /// Its NCCL.
    pub version: Option<NcclVersion>,
    /// Its GPUs' model.
    pub gpu: Option<String>,
    /// The nodes and ranks of the communicator that matters most to it.
    pub shape: Option<(u32, u32)>,
}

impl JobTraits {
    /// Why `profile` does not hold for this job, if it was measured on another GPU model or NCCL.
    pub fn staleness(&self, profile: &Profile) -> Option<String> {
        misfit(profile, self).map(|why| left_out(profile, &why))
    }
}

/// The `Nccl` profiles that one job can use together.
#[derive(Debug, Clone, Default)]
pub struct Selection<'a> {
    /// The variables that all of them were confirmed under.
    pub env: BTreeMap<String, String>,
    /// The profiles, newest first.
    pub profiles: Vec<&'a Profile>,
    /// Why others were left out.
    pub warnings: Vec<String>,
}

impl<'a> Selection<'a> {
    /// Chooses from `profiles`, which are newest first.
    pub fn new(profiles: &'a [Profile], job: &JobTraits) -> Self {
        let (mut fitting, mut warnings) = (Vec::<&Profile>::new(), Vec::new());
        let all = profiles.iter().filter(|profile| profile.backend == Backend::Nccl);
        for profile in all.clone().filter(|profile| misfit(profile, job).is_none()) {
            // With the version unknown, the plugin still has to choose between versions.
            let is_replaced = |newer: &&Profile| {
                newer.shape() == profile.shape()
                    && (job.version.is_some() || newer.nccl_version() == profile.nccl_version())
            };
            if !fitting.iter().any(is_replaced) {
                fitting.push(profile);
            }
        }
        for profile in all.filter(|profile| !fitting.iter().any(|other| other.shape() == profile.shape())) {
            warnings.extend(job.staleness(profile));
        }
        let env = shared_env(&fitting, job);
        let (profiles, others): (Vec<_>, Vec<_>) =
            fitting.into_iter().partition(|profile| profile.env == env);
        warnings.extend(others.into_iter().map(|profile| left_out(profile, &other_env(profile, job))));
        Self { env, profiles, warnings }
    }

    /// Whether any has a rule. If none has, the job is better off without the plugin.
    pub fn needs_plugin(&self) -> bool {
        self.profiles.iter().any(|profile| !profile.rules.is_empty())
    }

    /// The value of `RINGTUNE_SELECT`, which keeps the plugin to these profiles.
    pub fn digests(&self) -> String {
        self.profiles.iter().map(|profile| profile.content_digest()).collect::<Vec<_>>().join(",")
    }
}

fn left_out(profile: &Profile, why: &str) -> String {
    format!("the profile for {} is not applied: {why}", profile.shape())
}

fn misfit(profile: &Profile, job: &JobTraits) -> Option<String> {
    match (profile.nccl_version().zip(job.version), profile.fact(Fingerprint::GPU).zip(job.gpu.as_deref())) {
        (Some((measured, own)), _) if measured != own => {
            Some(format!("it was measured on NCCL {measured}, not {own}"))
        }
        (_, Some((measured, own))) if measured != own => {
            Some(format!("it was measured on {measured:?}, not {own:?}"))
        }
        _ => None,
    }
}

/// Variables touch every communicator, so they are set only where all profiles agree on them, or
/// where the job says which shape decides.
fn shared_env(fitting: &[&Profile], job: &JobTraits) -> BTreeMap<String, String> {
    let named = fitting.iter().find(|profile| Some((profile.nodes, profile.ranks)) == job.shape);
    // An import has tried no variables, so it has no say against a sweep that has.
    let mut voters = fitting.iter().filter(|profile| !profile.is_imported());
    let agreed = voters.next().filter(|first| voters.all(|profile| profile.env == first.env));
    let holds = |profile: &&&Profile| job.version.is_some() || profile.nccl_version().is_none();
    named.or(agreed).filter(holds).map(|profile| profile.env.clone()).unwrap_or_default()
}

fn other_env(profile: &Profile, job: &JobTraits) -> String {
    if profile.env.is_empty() {
        return "it was measured without the variables that this job gets".into();
    }
    let why = match job.version {
        None => "the job's NCCL version is not known; state it",
        Some(_) => "other profiles do not; name the nodes and ranks of the shape that should decide",
    };
    format!("it needs {}, and {why}", describe_variables(&profile.env))
}
