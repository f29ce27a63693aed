//! A job's profiles, chosen by the same code as in `ringtune fetch` and `ringtune exec`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::time::Duration;

use pyo3::prelude::*;
use ringtune_api::JobRole;
use ringtune_client::{Client, ConfigRequest};
use ringtune_core::{Backend, Export, Format, Invalid, JobTraits, Profile, Revision, Workloads, check_name};
use ringtune_job::{JobFacts, NcclVariables, NodeFacts, Participant, PinHandle, Resolution, activate, agree};

use crate::error::fail;

/// How long `load` keeps trying the tuner, where only the tuner can settle its choice.
const LOAD_TIMEOUT: Duration = Duration::from_secs(120);

/// Python's `_job.JobDescription`: what the job states, and what Python has found.
#[derive(FromPyObject)]
pub(crate) struct JobDescription {
    backend: String,
    workload: Option<String>,
    shape: Option<(u32, u32)>,
    gpu: Option<String>,
    nccl_version: Option<String>,
    found_gpu: Option<String>,
    found_nccl_version: Option<String>,
}

/// Python's `_job.FetchRequest`.
#[derive(FromPyObject)]
pub(crate) struct FetchRequest {
    url: String,
    cluster: String,
    job: String,
    run: Option<String>,
    revision: Option<String>,
    timeout: Duration,
}

fn parse<T: std::str::FromStr<Err: std::fmt::Display>>(
    field: &str,
    text: &Option<String>,
) -> PyResult<Option<T>> {
    text.as_ref().map(|text| text.parse().map_err(|problem| fail(Invalid::new(field, problem)))).transpose()
}

impl JobDescription {
    fn read(self) -> PyResult<(Backend, JobFacts)> {
        let facts = JobFacts {
            stated: JobTraits {
                version: parse("nccl_version", &self.nccl_version)?,
                gpu: self.gpu,
                shape: self.shape,
            },
            workloads: parse("workload", &self.workload)?.or(Some(Workloads(Default::default()))),
            found: NodeFacts {
                gpu: self.found_gpu,
                version: parse("nccl_version", &self.found_nccl_version)?,
            },
            nccl: NcclVariables::read(),
        };
        Ok((self.backend.parse().map_err(|problem| fail(Invalid::new("backend", problem)))?, facts))
    }
}

/// Runs `work` on a thread of its own, so that this one can see Ctrl-C and set the flag that `work` is given.
fn interruptibly<T: Send + 'static>(
    python: Python<'_>,
    work: impl FnOnce(&'static AtomicBool) -> anyhow::Result<T> + Send + 'static,
) -> PyResult<T> {
    let (stop, (done, mut outcome)) = (&*Box::leak(Box::<AtomicBool>::default()), mpsc::channel());
    std::thread::Builder::new().spawn(move || done.send(work(stop)).is_ok())?;
    loop {
        let outcome = &mut outcome;
        match python.detach(move || outcome.recv_timeout(Duration::from_millis(100))) {
            Err(mpsc::RecvTimeoutError::Timeout) => {
                python.check_signals().inspect_err(|_| stop.store(true, Relaxed))?
            }
            ended => return ended.map_err(fail)?.map_err(|error| fail(format_args!("{error:#}"))),
        }
    }
}

/// All that a process's settings are made from.
#[derive(Clone)]
struct SettingsInput {
    revision: Revision,
    backend: Backend,
    facts: JobFacts,
    pin: Option<PinHandle>,
    timeout: Duration,
}

/// What one process of a Python job runs with. Python's `Tuned` wraps it.
#[pyclass(frozen)]
pub(crate) struct JobSettings {
    #[pyo3(get)]
    revision: Option<u64>,
    #[pyo3(get)]
    warnings: Vec<String>,
    resolution: Resolution,
    input: SettingsInput,
}

impl JobSettings {
    fn new(input: SettingsInput, stop: &'static AtomicBool) -> anyhow::Result<Self> {
        let SettingsInput { ref revision, backend, ref facts, ref pin, timeout } = input;
        let role = if facts.found.gpu.is_some() { JobRole::Python } else { JobRole::PythonWithoutGpu };
        let participant = Participant { pin: pin.as_ref(), role, directory: None, timeout, stop };
        let resolution = agree(revision, facts, &participant)?;
        let job = &resolution.traits;
        let is_own = |profile: &&Profile| profile.backend == backend && job.fits(profile);
        let shape = job
            .shape
            .map_or(String::new(), |(nodes, ranks)| format!(" with {ranks} rank(s) on {nodes} node(s)"));
        let untuned =
            facts.workloads.iter().flat_map(|named| named.untuned(revision.profiles.iter().filter(is_own)));
        let warnings = untuned
            .map(|name| {
                format!(
                    "workload {name} is not tuned for {backend}{shape}, so it keeps its framework's buckets"
                )
            })
            .chain(resolution.warnings.clone())
            .collect();
        Ok(Self { revision: Some(revision.number), warnings, resolution, input })
    }
}

#[pymethods]
impl JobSettings {
    #[staticmethod]
    fn fetch(python: Python<'_>, request: FetchRequest, job: JobDescription) -> PyResult<Self> {
        // All is checked first, so that a mistake pins no job.
        check_name("cluster", &request.cluster).map_err(fail)?;
        let ((backend, mut facts), revision) = (job.read()?, parse("revision", &request.revision)?);
        let FetchRequest { url, cluster, job, run, timeout, .. } = request;
        let request = ConfigRequest { cluster, job: Some(job), run, revision, traits: facts.traits() };
        interruptibly(python, move |stop| {
            let (fetched, pin) = PinHandle::fetch(&Client::reader(&url)?.retrying(timeout, stop), request)?;
            facts.stated.gpu = fetched.traits.gpu.or(facts.stated.gpu);
            facts.found.version = facts.found.version.or(fetched.traits.version);
            let mut settings =
                Self::new(SettingsInput { revision: fetched.revision, backend, facts, pin, timeout }, stop)?;
            settings.warnings.extend(fetched.notes.into_iter().chain(fetched.stale));
            Ok(settings)
        })
    }

    #[staticmethod]
    fn load(python: Python<'_>, path: PathBuf, pin: Option<PathBuf>, job: JobDescription) -> PyResult<Self> {
        let ((backend, facts), profiles) = (job.read()?, ringtune_engine::read_profiles(path).map_err(fail)?);
        let number = profiles.first().and_then(|profile| profile.revision);
        let revision = Revision { number: number.unwrap_or_default(), profiles };
        let settings = interruptibly(python, move |stop| {
            let pin = pin.as_deref().map(PinHandle::read).transpose()?;
            Self::new(SettingsInput { revision, backend, facts, pin, timeout: LOAD_TIMEOUT }, stop)
        })?;
        Ok(Self { revision: number, ..settings })
    }

    /// New settings, if the script has changed NCCL's variables since these were chosen.
    fn updated(&self, python: Python<'_>) -> PyResult<Option<Self>> {
        let mut input = self.input.clone();
        input.facts.nccl = NcclVariables::read();
        if input.facts.nccl == self.input.facts.nccl {
            return Ok(None);
        }
        Ok(Some(Self { revision: self.revision, ..interruptibly(python, |stop| Self::new(input, stop))? }))
    }

    fn export(&self, format: &str) -> PyResult<String> {
        let format: Format = format.parse().map_err(fail)?;
        let mut profiles = self.resolution.profiles.clone();
        profiles.retain(|profile| format.framework().is_none() || profile.backend == self.input.backend);
        Export { profiles: &profiles, job: self.resolution.traits.clone(), directory: "" }
            .render(format)
            .map_err(fail)
    }

    /// NCCL's variables, with those that load `plugin` if a rule needs it. One without a value is to be unset.
    fn variables(&self, plugin: PathBuf) -> PyResult<BTreeMap<String, Option<String>>> {
        activate(&self.resolution, &self.input.facts, || Ok(plugin)).map_err(|error| {
            fail(format_args!(
                "{error:#}. Install a released wheel, or name the plugin's file in RINGTUNE_NCCL_PLUGIN"
            ))
        })
    }
}
