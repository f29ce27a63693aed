//! The environment file.
//!
//! It never sets `NCCL_ALGO` or `NCCL_PROTO`. Those know no sizes, their syntax changes meaning
//! between releases, and they can starve a collective or turn LL128 on where it is unsafe.

use super::plugin::EFFICIENCY_NOTE;
use crate::invalid::Invalid;
use crate::nccl::{NcclVersion, PLUGIN_FILE};
use crate::revision::PROFILE_FILE;
use crate::selection::Selection;
use crate::variables::{export_line, quoted};

/// Sourcing the file twice must not make the plugin its own successor.
const KEEP_DISPLACED_TUNER: &str =
    "export RINGTUNE_NEXT_TUNER=\"${RINGTUNE_NEXT_TUNER-${NCCL_TUNER_PLUGIN-}}\"\n";

/// A function that prints a variable as NCCL would see it: from the environment, or else from its two files.
const READ_VARIABLE: &str = r#"ringtune_nccl_variable() {
  printenv "$1" || { grep -hs "^$1=" "${NCCL_CONF_FILE:-${HOME-}/.nccl.conf}" /etc/nccl.conf || :; } | sed -n '1s/^[^=]*=//p' | tr -d '\r'
}
"#;
/// The shell's form of the test that `ringtune exec` makes: the number 1, or `EFFICIENCY` without `ZERO`.
const IF_EFFICIENCY: &str = r#"if ringtune_nccl_variable NCCL_CTA_POLICY | grep -Eiv '(^|[|])ZERO([|]|$)' | grep -Eiq '^[ +0X]*1|(^|[|])EFFICIENCY([|]|$)'; then
"#;
const KEEP_OWN_PROTOCOLS: &str = "export RINGTUNE_USER_NCCL_PROTO=\"$(ringtune_nccl_variable NCCL_PROTO)\"\n";

/// The file's text, after its heading.
pub(super) fn render(
    selection: &Selection<'_>,
    version: Option<NcclVersion>,
    directory: &str,
) -> Result<String, Invalid> {
    let mut text = String::new();
    for warning in &selection.warnings {
        text += &format!("# Note: {}.\n", warning.replace(char::is_control, " "));
    }
    let exports = exports(selection, version, directory)?;
    if exports.is_empty() {
        return Ok(text + "# No rule applies, so NCCL keeps its own choices.\n");
    }
    text += READ_VARIABLE;
    if version.is_some_and(|version| version < NcclVersion::FIRST_WITH_CTA_POLICY) {
        return Ok(text + &exports);
    }
    Ok(format!("{text}{IF_EFFICIENCY}echo \"ringtune: {EFFICIENCY_NOTE}.\" >&2\nelse\n{exports}fi\n"))
}

fn exports(
    selection: &Selection<'_>,
    version: Option<NcclVersion>,
    directory: &str,
) -> Result<String, Invalid> {
    let mut text = String::new();
    for (name, value) in &selection.env {
        crate::variables::check(name, value)?;
        text += &export_line(name, value)?;
    }
    if !selection.needs_plugin() {
        return Ok(text);
    }
    let directory = directory.trim_end_matches('/');
    text += &export_line("RINGTUNE_PROFILE", &format!("{directory}/{PROFILE_FILE}"))?;
    text += &export_line("RINGTUNE_SELECT", &selection.digests())?;
    text += KEEP_DISPLACED_TUNER;
    text += KEEP_OWN_PROTOCOLS;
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
