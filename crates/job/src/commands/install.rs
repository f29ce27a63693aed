//! `ringtune install`.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Context;
use ringtune_core::PLUGIN_FILE;

use crate::activate::find_plugin;
use crate::files;
use crate::program::own_file;

/// The small program, which is installed beside the whole one.
const SMALL_PROGRAM: &str = "ringtune-job";
/// A link beside the small program's copy, to the program that made the copy.
pub(super) const WHOLE_PROGRAM_LINK: &str = ".ringtune-whole";

#[derive(clap::Args)]
pub struct Arguments {
    /// The directory
    directory: PathBuf,
    /// Copy the whole program, for commands such as bench and agent
    #[arg(long)]
    whole: bool,
}

pub(super) fn run(Arguments { directory, whole }: Arguments) -> anyhow::Result<()> {
    copy_programs(&directory, whole)
}

/// Copies the program as `ringtune`, and the plugin if there is one. A build for `Cpu` alone may lack the plugin.
pub(super) fn copy_programs(directory: &Path, whole: bool) -> anyhow::Result<()> {
    let copy = |path: &Path, name| {
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        files::write(directory, name, file, 0o755)
    };
    let own = own_file()?;
    let small = Some(own.with_file_name(SMALL_PROGRAM)).filter(|small| !whole && small.is_file());
    // In the program's own directory, the small one must not take the place of the whole.
    if directory.canonicalize().ok().as_deref() != own.parent() {
        copy(small.as_ref().unwrap_or(&own), "ringtune")?;
        if small.is_some() {
            let link = directory.join(WHOLE_PROGRAM_LINK);
            // Several nodes may be writing this directory, and some file systems have no links. A job needs none.
            let _ = std::fs::remove_file(&link);
            let _ = std::os::unix::fs::symlink(own.with_file_name("ringtune"), link);
        }
    }
    find_plugin().map_or(Ok(()), |plugin| copy(&plugin, PLUGIN_FILE))
}
