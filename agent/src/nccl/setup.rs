//! How NCCL's rank processes start: their variables, and the files that those point to.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use ringtune_api::Group;
use ringtune_core::{PLUGIN_FILE, PROFILE_FILE, PROFILER_FILE, Profile, plugin_variables};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::NcclNode;
use super::findings::log_name;
use crate::{Error, RankCommand};

pub(super) const LOG_VARIABLE: &str = "NCCL_DEBUG_FILE";

/// What NCCL's ranks on one node run with.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NcclSetup {
    /// The node.
    pub node: NcclNode,
    /// The communicators to create. Without any, one of all ranks.
    pub groups: Vec<Group>,
    /// The GPU of the node's first rank. The others follow it.
    pub first_gpu: u32,
    /// Variables to set.
    pub env: BTreeMap<String, String>,
    /// The profiles that the plugin reads.
    pub profiles: Vec<Profile>,
    /// Leaves the image's own tuner in place, so that nothing can be steered.
    pub(crate) is_untouched: bool,
    /// Logs what NCCL finds as it connects.
    pub(crate) surveys: bool,
    /// Where a survey's logs go, if they are to outlive the ranks.
    pub(crate) log_directory: Option<PathBuf>,
    /// Puts all ranks on the first GPU, which can prove them right but not time them.
    pub(crate) shares_gpu: bool,
}

impl NcclSetup {
    /// The plugin loaded, with no profile.
    pub fn new(node: NcclNode) -> Self {
        Self {
            node,
            groups: Vec::new(),
            first_gpu: 0,
            env: BTreeMap::new(),
            profiles: Vec::new(),
            is_untouched: false,
            surveys: false,
            log_directory: None,
            shares_gpu: false,
        }
    }

    /// A directory with the plugin and the profiles, which must outlive the ranks.
    pub(crate) fn write_files(&self) -> Result<TempDir, Error> {
        let write = || {
            let directory = tempfile::Builder::new().prefix("ringtune-").tempdir()?;
            symlink(&self.node.plugin, directory.path().join(PLUGIN_FILE))?;
            symlink(&self.node.plugin, directory.path().join(PROFILER_FILE))?;
            std::fs::write(directory.path().join(PROFILE_FILE), serde_json::to_vec(&self.profiles)?)?;
            Ok(directory)
        };
        write().map_err(|error: std::io::Error| {
            Error::Rank(format!("cannot write the ranks' files; set TMPDIR: {error}"))
        })
    }

    pub(crate) fn variables(
        &self,
        command: &RankCommand,
        files: &TempDir,
        rank: u32,
    ) -> Result<Vec<(String, String)>, Error> {
        let current = |name: &str| command.variable(name);
        let mut variables =
            plugin_variables(&files.path().join(PLUGIN_FILE), Some(self.node.library.version), current)?;
        let file = |name: &str| files.path().join(name).to_string_lossy().into_owned();
        let is_by_name = variables.iter().any(|(name, _)| name == "LD_LIBRARY_PATH");
        variables.retain(|(name, _)| !self.is_untouched || name == "LD_LIBRARY_PATH");
        let mut set = |name: &str, value: &str| variables.push((name.into(), value.into()));
        set("NCCL_PROFILER_PLUGIN", &if is_by_name { "ringtune".into() } else { file(PROFILER_FILE) });
        set("RINGTUNE_PROFILE", &file(PROFILE_FILE));
        set("RINGTUNE_SELECT", "");
        // From 2.29 a lone Broadcast takes a detour that ends in the same call, but hides it from profilers.
        set("NCCL_ALLGATHERV_ENABLE", "0");
        self.env.iter().for_each(|(name, value)| set(name, value));
        if self.surveys {
            set("NCCL_DEBUG", "INFO");
            set("NCCL_DEBUG_SUBSYS", "INIT,ENV,BOOTSTRAP");
            let directory = self.log_directory.as_deref().unwrap_or(files.path());
            set(LOG_VARIABLE, &directory.join(log_name(rank)).to_string_lossy());
        }
        if self.shares_gpu {
            // NCCL refuses two ranks on one GPU, unless it takes them to be on different hosts.
            set("NCCL_HOSTID", &format!("ringtune-{rank}"));
            set("NCCL_SOCKET_IFNAME", "lo");
            set("NCCL_MNNVL_ENABLE", "0");
            set("NCCL_NET", "Socket");
            set("NCCL_MAX_CTAS", "4");
        }
        Ok(variables)
    }
}
