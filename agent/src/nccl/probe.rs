//! Finding a node's GPUs, its NCCL and the plugin.

use std::path::PathBuf;

use ringtune_core::{Fingerprint, Invalid, NcclVersion};
use serde::{Deserialize, Serialize};

use super::library::{self, Nccl};
use super::plugin::Plugin;
use crate::{Error, Gpus};

const LIBRARY_VARIABLE: &str = "RINGTUNE_NCCL_LIBRARY";

/// The NCCL that a job here would load.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NcclLibrary {
    /// Its path, or its name if the loader finds it.
    pub path: PathBuf,
    /// Its version.
    pub version: NcclVersion,
}

impl NcclLibrary {
    fn find() -> Result<Self, String> {
        let open = |path: PathBuf| {
            let loaded = library::load(&path)?;
            let version = library::version(loaded)?;
            // An old one lacks functions, and is refused for its age where it is to be measured.
            if version >= NcclVersion::FIRST_TO_MEASURE {
                Nccl::bind(loaded)?;
            }
            Ok(Self { path, version })
        };
        open(ringtune_job::nccl_library()).map_err(|problem: String| {
            format!("there is no NCCL here ({problem}); use an image that has it, or name it in {LIBRARY_VARIABLE}")
        })
    }

    pub(crate) fn check_measurable(&self) -> Result<(), String> {
        let (version, least) = (self.version, NcclVersion::FIRST_TO_MEASURE);
        match version >= least {
            true => Ok(()),
            false => Err(format!(
                "NCCL {version} does not tell which setting ran; measuring needs {least} or later"
            )),
        }
    }
}

/// What a node has for NCCL, or why it lacks each.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Probe {
    /// Its GPUs.
    pub gpus: Result<Gpus, String>,
    /// Its NCCL.
    pub library: Result<NcclLibrary, String>,
    /// The plugin's file.
    pub plugin: Result<PathBuf, String>,
}

impl Probe {
    pub(crate) fn here() -> Self {
        let plugin = ringtune_job::find_plugin()
            .map_err(|error| format!("{error:#}"))
            .and_then(|path| Plugin::open(&path).map(|_| path));
        Self { gpus: Gpus::find(), library: NcclLibrary::find(), plugin }
    }

    /// All three, or the first that is missing. Another attempt may find a GPU, but not a library.
    pub fn complete(self) -> Result<NcclNode, Error> {
        let gpus = self.gpus.map_err(Error::Gpu)?;
        let library = self.library.and_then(|library| library.check_measurable().map(|()| library));
        let lacking = |problem| Invalid::new("", problem);
        Ok(NcclNode { gpus, library: library.map_err(lacking)?, plugin: self.plugin.map_err(lacking)? })
    }
}

/// A node that can measure NCCL.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NcclNode {
    /// Its GPUs.
    pub gpus: Gpus,
    /// Its NCCL.
    pub library: NcclLibrary,
    /// The plugin's file.
    pub plugin: PathBuf,
}

impl NcclNode {
    /// The facts that are known before ranks connect.
    pub(crate) fn fingerprint(&self) -> Fingerprint {
        let devices = std::fs::read_dir("/dev/infiniband").into_iter().flatten().flatten();
        let rdma_devices =
            devices.filter(|device| device.file_name().to_string_lossy().starts_with("uverbs")).count();
        let mut facts = Fingerprint::from_iter([
            (Fingerprint::GPU, self.gpus.model.clone()),
            ("driver", self.gpus.driver.clone()),
            (Fingerprint::NCCL_VERSION, self.library.version.to_string()),
            ("rdmaDevices", rdma_devices.to_string()),
        ]);
        facts.0.extend(self.gpus.wiring.0.clone());
        facts
    }
}
