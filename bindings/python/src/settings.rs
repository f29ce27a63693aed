//! A job's profiles, chosen by the same code as in `ringtune fetch` and `ringtune exec`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::time::Duration;

use pyo3::prelude::*;
use ringtune_client::Client;
use ringtune_core::{
    Backend, Export, Format, Invalid, JobTraits, Profile, Selection, Workloads, check_name, plugin_variables,
};

use crate::fail;

/// What Python states of the job.
#[derive(FromPyObject)]
pub(crate) struct Stated {
    backend: String,
    workload: Option<String>,
    shape: Option<(u32, u32)>,
    gpu: Option<String>,
    nccl_version: Option<String>,
}

fn parse<T: std::str::FromStr<Err: std::fmt::Display>>(field: &str, text: &str) -> PyResult<T> {
    text.parse().map_err(|problem| fail(Invalid::new(field, problem)))
}

#[pyclass(frozen)]
pub(crate) struct Settings {
    #[pyo3(get)]
    revision: Option<u64>,
    #[pyo3(get)]
    warnings: Vec<String>,
    profiles: Vec<Profile>,
    backend: Backend,
    job: JobTraits,
}

impl Settings {
    /// Reads what is stated, so that a mistake there pins no job.
    fn new(stated: &Stated) -> PyResult<(Self, Option<Workloads>)> {
        let version = stated.nccl_version.as_ref().map(|text| parse("nccl_version", text)).transpose()?;
        let job = JobTraits { version, gpu: stated.gpu.clone(), shape: stated.shape };
        let settings = Self {
            revision: None,
            warnings: Vec::new(),
            profiles: Vec::new(),
            backend: parse("backend", &stated.backend)?,
            job,
        };
        Ok((settings, stated.workload.as_ref().map(|text| parse("workload", text)).transpose()?))
    }

    fn with(mut self, mut profiles: Vec<Profile>, workloads: Option<Workloads>) -> Self {
        let workloads = workloads.unwrap_or(Workloads(Default::default()));
        let is_own = |profile: &&Profile| {
            profile.backend == self.backend
                && self.job.staleness(profile).is_none()
                && self.job.shape.is_none_or(|shape| shape == (profile.nodes, profile.ranks))
        };
        let shape = self
            .job
            .shape
            .map_or(String::new(), |(nodes, ranks)| format!(" with {ranks} rank(s) on {nodes} node(s)"));
        let untuned = workloads.untuned(profiles.iter().filter(is_own)).into_iter();
        let backend = self.backend;
        self.warnings.extend(untuned.map(|name| {
            format!("workload {name} is not tuned for {backend}{shape}, so it keeps its framework's buckets")
        }));
        profiles.iter_mut().for_each(|profile| profile.fit_workloads(&workloads));
        self.warnings.extend(Selection::new(&profiles, &self.job).warnings);
        Self { profiles, ..self }
    }
}

#[pymethods]
impl Settings {
    #[staticmethod]
    fn fetch(
        python: Python<'_>,
        url: &str,
        cluster: String,
        job: String,
        revision: Option<u64>,
        timeout: Duration,
        stated: Stated,
    ) -> PyResult<Self> {
        check_name("cluster", &cluster).map_err(fail)?;
        let (mut settings, workloads) = Self::new(&stated)?;
        // It retries on a thread of its own, so that this one can see Ctrl-C.
        let (stop, (done, mut outcome)) = (&*Box::leak(Box::<AtomicBool>::default()), mpsc::channel());
        let (tuner, traits) =
            (Client::reader(url).map_err(fail)?.retrying(timeout, stop), settings.job.clone());
        std::thread::Builder::new()
            .spawn(move || done.send(tuner.revision_for(&cluster, Some(&job), revision, &traits)).is_ok())?;
        let (revision, fit) = loop {
            let outcome = &mut outcome;
            match python.detach(move || outcome.recv_timeout(Duration::from_millis(100))) {
                Err(mpsc::RecvTimeoutError::Timeout) => {
                    python.check_signals().inspect_err(|_| stop.store(true, Relaxed))?
                }
                fetched => break fetched.map_err(fail)?.map_err(fail)?,
            }
        };
        // What the job's first fetch stated holds for all of its ranks.
        (settings.job.gpu, settings.job.version) =
            (fit.traits.gpu, fit.traits.version.or(settings.job.version));
        (settings.revision, settings.warnings) = (Some(revision.number), fit.stale);
        Ok(settings.with(revision.profiles, workloads))
    }

    #[staticmethod]
    fn load(path: PathBuf, stated: Stated) -> PyResult<Self> {
        let ((settings, workloads), profiles) =
            (Self::new(&stated)?, ringtune_engine::read_profiles(path).map_err(fail)?);
        Ok(Self { revision: profiles.first().and_then(|profile| profile.revision), ..settings }
            .with(profiles, workloads))
    }

    fn export(&self, format: &str) -> PyResult<String> {
        let format: Format = parse("format", format)?;
        let mut profiles = self.profiles.clone();
        profiles.retain(|profile| format.framework().is_none() || profile.backend == self.backend);
        Export { profiles: &profiles, job: self.job.clone(), directory: "" }.render(format).map_err(fail)
    }

    fn needs_plugin(&self) -> bool {
        Selection::new(&self.profiles, &self.job).needs_plugin()
    }

    /// NCCL's variables, with those that load `plugin` if there is one.
    fn variables(&self, plugin: Option<PathBuf>) -> PyResult<BTreeMap<String, String>> {
        let selection = Selection::new(&self.profiles, &self.job);
        let mut variables = selection.env.clone();
        if let Some(plugin) = plugin {
            variables.extend(
                plugin_variables(&plugin, self.job.version, |name| std::env::var(name).ok()).map_err(fail)?,
            );
            variables.insert("RINGTUNE_SELECT".into(), selection.digests());
        }
        Ok(variables)
    }
}
