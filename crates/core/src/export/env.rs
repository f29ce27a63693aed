//! The environment file.
//!
//! It never sets `NCCL_ALGO` or `NCCL_PROTO`. Those know no sizes, their syntax changes meaning
//! between releases, and they can starve a collective or turn LL128 on where it is unsafe.

use crate::variables::{export_line, quoted};
use crate::{Invalid, NcclVersion, PLUGIN_FILE, PROFILE_FILE, Selection};

/// Sourcing the file twice must not make the plugin its own successor.
const KEEP_DISPLACED_TUNER: &str =
    "export RINGTUNE_NEXT_TUNER=\"${RINGTUNE_NEXT_TUNER-${NCCL_TUNER_PLUGIN-}}\"\n";

pub(super) fn render(
    selection: &Selection<'_>,
    version: Option<NcclVersion>,
    directory: &str,
) -> Result<String, Invalid> {
    let mut text = super::heading(selection, version);
    for warning in &selection.warnings {
        text += &format!("# Note: {}.\n", warning.replace(char::is_control, " "));
    }
    for (name, value) in &selection.env {
        crate::variables::check(name, value)?;
        text += &export_line(name, value)?;
    }
    if !selection.needs_plugin() {
        return Ok(text + "# No rule applies, so NCCL keeps its own choices.\n");
    }
    let directory = directory.trim_end_matches('/');
    text += &export_line("RINGTUNE_PROFILE", &format!("{directory}/{PROFILE_FILE}"))?;
    text += &export_line("RINGTUNE_SELECT", &selection.digests())?;
    text += KEEP_DISPLACED_TUNER;
    if version.is_some_and(NcclVersion::opens_paths) {
        return Ok(text + &export_line("NCCL_TUNER_PLUGIN", &format!("{directory}/{PLUGIN_FILE}"))?);
    }
    if directory.contains([':', ';', '$']) {
        return Err(Invalid::new(
            "directory",
            "cannot be on the library path, since it holds ':', ';' or '$'",
        ));
    }
    let directory = quoted("directory", directory)?;
    text += &format!("export LD_LIBRARY_PATH=\"${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}\"{directory}\n");
    Ok(text + &export_line("NCCL_TUNER_PLUGIN", "ringtune")?)
}
