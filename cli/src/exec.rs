//! `ringtune exec`. An init container cannot set another container's environment, so this does.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, bail, ensure};
use ringtune_agent::{Gpus, Probe, check_plugin, find_plugin};
use ringtune_core::{
    Backend, DEFAULT_DIRECTORY, ENV_FILE, JobTraits, PLUGIN_FILE, PROFILE_FILE, Profile, Selection,
    file_hash, plugin_variables, read_env_file,
};

use crate::process::{self, STOP};
use crate::{files, job};

#[derive(clap::Args)]
pub struct Arguments {
    /// What `fetch` wrote, or a mounted revision [default: this program's directory if it is such, or /ringtune]
    #[arg(long, env = "RINGTUNE_DIR", value_name = "DIR")]
    dir: Option<PathBuf>,
    #[command(flatten)]
    nccl: job::Arguments,
    /// The job's command and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(Arguments { dir, nccl, command }: Arguments) -> anyhow::Result<()> {
    let beside_self =
        || Some(process::own_file().ok()?.parent()?.to_owned()).filter(|own| own.join(ENV_FILE).exists());
    let directory = std::path::absolute(dir.or_else(beside_self).unwrap_or(DEFAULT_DIRECTORY.into()))?;
    // Running untuned is no way out: the job's other ranks may have their profile.
    let environment = environment(&directory, &nccl).map_err(|error| {
        anyhow::anyhow!("{error:#}; the command was not started. `ringtune fetch` writes this directory")
    })?;
    let error = Command::new(&command[0]).args(&command[1..]).envs(environment).exec();
    Err(error).with_context(|| format!("cannot start {:?}", command[0]))
}

fn environment(directory: &Path, arguments: &job::Arguments) -> anyhow::Result<BTreeMap<String, String>> {
    let job = arguments.traits();
    let mut variables = BTreeMap::from_iter(files::read(&directory.join(ENV_FILE), read_env_file)?);
    let mut path = directory.join(PROFILE_FILE);
    let (mut profiles, hash) = files::read(&path, |bytes| Ok((Profile::read_all(bytes)?, file_hash(bytes))))?;
    let given = |name: &str| variables.get(name).with_context(|| format!("{ENV_FILE} does not set {name}"));
    let revision = given("RINGTUNE_REVISION")?;
    ensure!(
        *given("RINGTUNE_PROFILE_SHA256")? == hash,
        "{} is not the file that revision {revision} was written as",
        path.display()
    );
    tracing::info!("starting with revision {revision}, which has {} profile(s)", profiles.len());
    let fetched = profiles.clone();
    arguments.fit_workloads(&mut profiles);
    // Even leaving out another workload's buckets changes the digest by which the plugin finds a profile.
    if profiles != fetched {
        // The directory may be a ConfigMap's, which cannot be written.
        let mut file = tempfile::NamedTempFile::with_prefix("ringtune-")
            .context("the workload's profile needs a temporary file; set TMPDIR")?;
        file.write_all(&serde_json::to_vec(&profiles)?)?;
        path = file.keep()?.1;
    }
    // The volume may be mounted at another path here than where it was written.
    let path = path.to_str().context("the directory's path is not UTF-8 text")?;
    variables.insert("RINGTUNE_PROFILE".into(), path.into());
    if profiles.iter().any(|profile| profile.backend == Backend::Nccl) {
        // The pin's model is the same on every node, which this node's own may not be.
        let job = JobTraits { gpu: variables.get("RINGTUNE_GPU").cloned().or(job.gpu), ..job };
        variables.extend(nccl_variables(directory, &profiles, job)?);
    }
    Ok(variables)
}

/// What makes NCCL apply the profiles that fit this container. With none, NCCL is left as it is.
fn nccl_variables(
    directory: &Path,
    profiles: &[Profile],
    stated: JobTraits,
) -> anyhow::Result<BTreeMap<String, String>> {
    let probe = Probe::run(&process::rank_command([])?, &STOP)?;
    let version = stated.version.or(probe.library.ok().map(|library| library.version));
    let gpu = match (stated.gpu, probe.gpus) {
        (Some(stated), _) => Some(stated),
        (None, Ok(gpus)) => Some(gpus.model),
        // A launcher has no GPU, and makes no call.
        (None, Err(problem)) if Gpus::are_absent(&problem) => None,
        (None, Err(problem)) => {
            bail!("{problem}. Other nodes may choose by their GPU model, so state it with --gpu")
        }
    };
    let job = JobTraits { version, gpu, shape: stated.shape };
    let selection = Selection::new(profiles, &job);
    selection.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let (mut variables, current) = (selection.env.clone(), |name: &str| std::env::var(name).ok());
    for (name, value) in &variables {
        match current(name).filter(|earlier| earlier != value) {
            Some(earlier) => tracing::warn!("setting {name}={value:?}, in place of {earlier:?}"),
            None => tracing::info!("setting {name}={value:?}"),
        }
    }
    if !selection.needs_plugin() {
        return Ok(variables);
    }
    let fetched = Some(directory.join(PLUGIN_FILE)).filter(|path| path.exists());
    let plugin = fetched.map_or_else(find_plugin, Ok).map_err(anyhow::Error::msg)?;
    check_plugin(&plugin).map_err(anyhow::Error::msg)?;
    variables.extend(plugin_variables(&plugin, version, current)?);
    variables.insert("RINGTUNE_SELECT".into(), selection.digests());
    variables.extend(stated.version.map(|version| ("RINGTUNE_NCCL_VERSION".into(), version.to_string())));
    tracing::info!("NCCL gets the plugin and {} profile(s)", selection.profiles.len());
    Ok(variables)
}
