//! Profiles in the forms that other tools read.

mod csv;
mod env;
mod frameworks;
mod plugin;

pub use plugin::{EFFICIENCY_NOTE, plugin_variables};

use crate::{Backend, Framework, Invalid, JobTraits, NcclVersion, PROFILE_FILE, Profile, Selection, to_yaml};

named_enum! {
    /// A form that profiles are given in.
    #[derive(Default)]
    pub enum Format as "format" {
        /// What the plugin and the engine read.
        #[default]
        Json | "plugin",
        /// The same, for people. The plugin and the engine read this too.
        Yaml | "yml",
        /// The variables that make NCCL apply the profiles, for a shell to source.
        Env,
        /// The table of NVIDIA's example tuner.
        Csv,
        /// Keyword arguments for PyTorch's `DistributedDataParallel`, as JSON.
        Ddp | "pytorch",
        /// Part of DeepSpeed's configuration.
        DeepSpeed,
        /// Flags for Megatron-LM.
        Megatron,
        /// Horovod's variable, for a shell to source.
        Horovod,
    }
}

impl Format {
    /// The name that `ringtune fetch` gives the file.
    pub const fn file_name(self) -> &'static str {
        match self {
            Self::Json => PROFILE_FILE,
            Self::Yaml => "profile.yaml",
            Self::Env => "nccl.env",
            Self::Csv => "nccl_tuner.conf",
            Self::Ddp => "ddp.json",
            Self::DeepSpeed => "deepspeed.json",
            Self::Megatron => "megatron.args",
            Self::Horovod => "horovod.env",
        }
    }

    /// The framework whose bucket sizes it holds, if it is one of those.
    pub const fn framework(self) -> Option<Framework> {
        match self {
            Self::Ddp => Some(Framework::Ddp),
            Self::DeepSpeed => Some(Framework::DeepSpeed),
            Self::Megatron => Some(Framework::Megatron),
            Self::Horovod => Some(Framework::Horovod),
            Self::Json | Self::Yaml | Self::Env | Self::Csv => None,
        }
    }

    /// Its HTTP `Content-Type`.
    pub const fn media_type(self) -> &'static str {
        match self {
            Self::Json | Self::Ddp | Self::DeepSpeed => "application/json",
            Self::Yaml => "application/yaml",
            Self::Env | Self::Megatron | Self::Horovod => "text/plain; charset=utf-8",
            Self::Csv => "text/csv; charset=utf-8",
        }
    }
}

/// Profiles, and the job that they are exported for.
pub struct Export<'a> {
    /// The profiles, newest first. For a framework, they must be fitted to the job's workloads.
    pub profiles: &'a [Profile],
    /// The job. All formats but `Json` and `Yaml` hold only what fits it.
    pub job: JobTraits,
    /// Where the job has the plugin and the profile file.
    pub directory: &'a str,
}

impl Export<'_> {
    /// The text of the file.
    pub fn render(&self, format: Format) -> Result<String, Invalid> {
        if let Some(framework) = format.framework() {
            let fitting = self.profiles.iter().filter(|profile| self.job.fits(profile));
            return Ok(frameworks::render(frameworks::choose(fitting, framework)?, framework));
        }
        match format {
            Format::Yaml => to_yaml(&self.profiles),
            Format::Env | Format::Csv => {
                let version = self.version()?;
                let selection = Selection::new(self.profiles, &JobTraits { version, ..self.job.clone() });
                let body = match format {
                    Format::Env => env::render(&selection, version, self.directory)?,
                    _ => csv::render(&selection),
                };
                Ok(heading(&selection, version) + &body)
            }
            _ => Ok(serde_json::json!(self.profiles).to_string() + "\n"),
        }
    }

    /// The stated version, or else the one that all profiles were measured on.
    fn version(&self) -> Result<Option<NcclVersion>, Invalid> {
        let nccl = self.profiles.iter().filter(|profile| profile.backend == Backend::Nccl);
        let mut measured: Vec<_> = nccl.filter_map(Profile::nccl_version).collect();
        measured.sort_unstable();
        measured.dedup();
        let refuse = |problem: String| Err(Invalid::new("ncclVersion", problem));
        match (self.job.version, &measured[..]) {
            (Some(stated), _) if stated < NcclVersion::FIRST_WITH_PLUGIN => refuse(format!(
                "NCCL {stated} cannot load the plugin, which needs {} or later",
                NcclVersion::FIRST_WITH_PLUGIN
            )),
            (Some(stated), _) => Ok(Some(stated)),
            (None, [] | [_]) => Ok(measured.first().copied()),
            (None, _) => refuse(format!(
                "is needed, since an export holds for one version; measured: {}",
                crate::words::list(&measured)
            )),
        }
    }
}

fn heading(selection: &Selection<'_>, version: Option<NcclVersion>) -> String {
    let revision = selection.profiles.first().and_then(|profile| profile.revision);
    let source = revision.map_or(String::new(), |number| format!(", from revision {number}"));
    match version {
        Some(version) => format!("# ringtune's settings for NCCL {version} only{source}.\n"),
        None => format!("# ringtune's settings for NCCL{source}.\n"),
    }
}
