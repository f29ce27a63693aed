//! Making sure that all nodes of a job run with the same choice. Ranks that differ would hang in their first call.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::bail;
use ringtune_api::{Agreement, JobChoice, JobRole, Proposal};
use ringtune_client::{Client, Error};
use ringtune_core::{Backend, Fingerprint, Revision, file_hash, read_document};

use crate::facts::{JobFacts, variable};
use crate::files;
use crate::pin::PinHandle;
use crate::resolve::{Resolution, offers_choices, resolve};

/// How long to try the tuner where the process can also start without it.
const SHORT_TIMEOUT: Duration = Duration::from_secs(5);
/// What tells one host's processes apart, under the common launchers.
const RANK_VARIABLES: [&str; 5] = ["RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "NCCL_HOSTID"];
const MAX_DESCRIPTION_CHARS: usize = 500;

/// One process of a job, as it takes part in [`agree`].
pub struct Participant<'a> {
    /// The job's pin. A mounted revision has none.
    pub pin: Option<&'a PinHandle>,
    /// The kind of process.
    pub role: JobRole,
    /// The directory that `fetch` writes, if the process uses one.
    pub directory: Option<PathBuf>,
    /// How long to keep trying the tuner where only the tuner can settle the choice.
    pub timeout: Duration,
    /// Ends that wait.
    pub stop: &'static AtomicBool,
}

/// Resolves `revision` for this process, and returns the result if the job's other nodes have the same.
///
/// The first process to propose its choice to the pin decides. A later one adopts its GPU model, and is refused
/// if it still differs. A running job never needs the tuner, so without one a process may start with what it has
/// agreed to before, or with the choice that follows from the job's flags alone.
pub fn agree(revision: &Revision, facts: &JobFacts, participant: &Participant) -> anyhow::Result<Resolution> {
    let own = resolve(revision, facts);
    if !offers_choices(revision) {
        return Ok(own);
    }
    let adopt = |choice: &JobChoice| {
        let mut facts = facts.clone();
        facts.stated.gpu = choice.gpu.clone();
        [own.clone(), resolve(revision, &facts)].into_iter().find(|one| one.digest == choice.digest)
    };
    let expected = resolve(revision, &as_measured(revision, facts));
    let is_expected = facts.found.gpu.is_none() || own.digest == expected.digest;
    let unchecked = |cause: &str| {
        anyhow::anyhow!(
            "this node may differ from the job's others, which would hang, and {cause}. This node has {}. A node like \
             those that were measured has {}. State the job's GPU model and NCCL on every node, with --gpu and \
             --nccl-version or RINGTUNE_GPU and RINGTUNE_NCCL_VERSION",
            own.description,
            expected.description
        )
    };
    let Some(pin) = participant.pin else {
        return if is_expected { Ok(own) } else { Err(unchecked("there is no pin to compare them through")) };
    };

    let saved = AgreementFile::of(pin, participant);
    let earlier = saved.read();
    let without_tuner = earlier.as_ref().and_then(|earlier| adopt(&earlier.choice));
    let without_tuner = without_tuner.or_else(|| is_expected.then(|| own.clone()));
    let timeout =
        if without_tuner.is_some() { participant.timeout.min(SHORT_TIMEOUT) } else { participant.timeout };
    let description = format!("{} has {}", host(), own.description).replace(char::is_control, " ");
    let proposal = Proposal {
        job: pin.job.clone(),
        run: pin.run.clone(),
        secret: pin.secret.clone(),
        revision_digest: pin.revision_digest.clone(),
        role: participant.role,
        last_round: earlier.map_or(0, |earlier| earlier.round),
        choice: JobChoice {
            digest: own.digest.clone(),
            gpu: own.traits.gpu.clone(),
            description: description.chars().take(MAX_DESCRIPTION_CHARS).collect(),
        },
    };
    let answer = Client::trusting(&pin.url, pin.ca_certificate.clone())
        .map_err(Error::from)
        .and_then(|tuner| tuner.retrying(timeout, participant.stop).propose(&pin.cluster, &proposal));
    let agreement = match answer {
        Ok(agreement) => agreement,
        Err(error @ (Error::Refused { status: 409, .. } | Error::Interrupted)) => return Err(error.into()),
        Err(error) => {
            let resolution = without_tuner.ok_or_else(|| unchecked(&error.to_string()))?;
            tracing::warn!("going on without comparing this node with the job's others: {error}");
            return Ok(resolution);
        }
    };
    let Some(mut agreed) = adopt(&agreement.choice) else {
        bail!(
            "the nodes of job {:?} differ, and would hang:\n  {}\n  {description}\nGive all of them one image, and the \
             same flags and NCCL variables. If this is a new run of the job, give it a new id or run",
            pin.job,
            agreement.choice.description
        );
    };
    if agreed.traits.gpu != own.traits.gpu {
        agreed.warnings.push(format!(
            "this node takes the GPU model of the job's first: {}",
            agreement.choice.description
        ));
    }
    saved.write(&agreement);
    Ok(agreed)
}

/// The facts of a node that is like those of the newest sweep that fits what is stated.
fn as_measured(revision: &Revision, facts: &JobFacts) -> JobFacts {
    let mut fitting = revision.profiles.iter().filter(|profile| facts.stated.staleness(profile).is_none());
    let mut facts = facts.clone();
    if let Some(newest) = fitting.find(|profile| profile.backend == Backend::Nccl) {
        facts.found.gpu = newest.fact(Fingerprint::GPU).map(String::from);
        if facts.stated.version.is_none() {
            facts.found.version = newest.nccl_version().or(facts.found.version);
        }
    }
    facts
}

fn host() -> String {
    variable("RINGTUNE_NODE").unwrap_or_else(|| rustix::system::uname().nodename().to_string_lossy().into())
}

/// The file in which a process keeps its last agreement, for its next start.
struct AgreementFile {
    name: String,
    /// It goes into the first of these that can be written. A pod's `/dev/shm` outlives its containers.
    directories: Vec<PathBuf>,
}

impl AgreementFile {
    fn of(pin: &PinHandle, participant: &Participant) -> Self {
        let ranks = RANK_VARIABLES.map(variable);
        let is_anonymous = participant.directory.is_none() && ranks.iter().all(Option::is_none);
        let process = is_anonymous.then(std::process::id);
        let identity =
            format!("{:?}", (&pin.secret, participant.role, host(), &participant.directory, ranks, process));
        let first = participant.directory.iter().flat_map(|directory| [directory.clone(), "/dev/shm".into()]);
        Self {
            name: format!(".ringtune-{:.32}", file_hash(identity.as_bytes())),
            directories: first.chain([std::env::temp_dir()]).collect(),
        }
    }

    fn read(&self) -> Option<Agreement> {
        self.directories
            .iter()
            .find_map(|directory| files::read(&directory.join(&self.name), read_document).ok())
    }

    /// A process that can keep none counts as a new one at its next start, which is safe.
    fn write(&self, agreement: &Agreement) {
        let text = serde_json::json!(agreement).to_string();
        self.directories
            .iter()
            .any(|directory| files::write(directory, &self.name, text.as_bytes(), 0o644).is_ok());
    }
}
