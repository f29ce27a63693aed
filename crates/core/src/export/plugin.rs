//! The variables that make NCCL load the plugin.

use std::path::Path;

use crate::{Invalid, NcclVersion, PLUGIN_FILE};

/// NCCL cuts a plugin's name off here.
const MAX_PATH: usize = 254;

/// Why a job that asks for NCCL's efficiency policy gets no profile.
pub const EFFICIENCY_NOTE: &str = "no profile is applied: NCCL_CTA_POLICY asks for the efficiency policy, which NCCL \
                                   follows only without a tuner. Unset it to use the profile";

/// The variables that make NCCL load `plugin`, and the plugin forward to the tuner that it displaces.
/// `current` gives a variable's value without them.
pub fn plugin_variables(
    plugin: &Path,
    version: Option<NcclVersion>,
    current: impl Fn(&str) -> Option<String>,
) -> Result<Vec<(String, String)>, Invalid> {
    let refuse = |problem: &str| Invalid::new(plugin.display().to_string(), problem);
    let path = plugin.to_str().ok_or_else(|| refuse("is not UTF-8 text"))?;
    let displaced =
        current("RINGTUNE_NEXT_TUNER").or_else(|| current("NCCL_TUNER_PLUGIN")).unwrap_or_default();
    // A network plugin may set NCCL_PROTO later, and the plugin must not take that for the job's doing.
    let own_protocols = current("NCCL_PROTO").unwrap_or_default();
    let mut variables =
        vec![("RINGTUNE_NEXT_TUNER".into(), displaced), ("RINGTUNE_USER_NCCL_PROTO".into(), own_protocols)];
    if version.is_some_and(NcclVersion::opens_paths) && path.len() <= MAX_PATH {
        variables.push(("NCCL_TUNER_PLUGIN".into(), path.into()));
        return Ok(variables);
    }
    let directory =
        path.strip_suffix(&format!("/{PLUGIN_FILE}")).filter(|found| !found.contains([':', ';', '$']));
    let directory = directory.ok_or_else(|| {
        refuse(&format!(
            "must go on the library path, so it needs the name {PLUGIN_FILE} and no ':', ';' or '$'"
        ))
    })?;
    let earlier = current("LD_LIBRARY_PATH").filter(|path| !path.is_empty());
    let library_path = earlier.map_or(directory.into(), |earlier| format!("{earlier}:{directory}"));
    variables
        .extend([("NCCL_TUNER_PLUGIN".into(), "ringtune".into()), ("LD_LIBRARY_PATH".into(), library_path)]);
    Ok(variables)
}
