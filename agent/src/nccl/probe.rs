//! Finding a node's GPUs, its NCCL and the plugin.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ringtune_core::{Fingerprint, Invalid, NcclVersion};
use serde::{Deserialize, Serialize};

use super::library::{self, Nccl};
use super::{check_plugin, find_plugin};
use crate::{Error, Gpus};

const LIBRARY_FILE: &str = "libnccl.so.2";
const LIBRARY_VARIABLE: &str = "RINGTUNE_NCCL_LIBRARY";
/// It imports nothing of the wheel's, and nothing from the working directory.
const FIND_WHEEL: &str = "import sys; sys.path = [place for place in sys.path if place]
import importlib.util
print(*importlib.util.find_spec('nvidia.nccl').submodule_search_locations, sep='\\n')";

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
        if let Some(named) = std::env::var_os(LIBRARY_VARIABLE).filter(|path| !path.is_empty()) {
            return open(named.into())
                .map_err(|problem: String| format!("{LIBRARY_VARIABLE} is no NCCL: {problem}"));
        }
        // PyTorch takes its wheel's NCCL over the system's, unless one is preloaded.
        let is_preloaded = std::env::var("LD_PRELOAD").is_ok_and(|names| names.contains("libnccl.so"));
        let path = if is_preloaded { None } else { in_wheel() };
        open(path.unwrap_or(LIBRARY_FILE.into())).map_err(|problem| {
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

fn in_wheel() -> Option<PathBuf> {
    ["python3", "python"].into_iter().find_map(|python| {
        let output = Command::new(python).args(["-c", FIND_WHEEL]).stdin(Stdio::null()).output().ok()?;
        let places = String::from_utf8(output.stdout).ok()?;
        places
            .lines()
            .map(|place| Path::new(place).join("lib").join(LIBRARY_FILE))
            .find(|path| path.is_file())
    })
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
        let plugin = find_plugin().and_then(|path| check_plugin(&path).map(|()| path));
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
