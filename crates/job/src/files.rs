//! Reading people's files, and writing files that no reader sees half of.

use std::fs::{File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Context;
use ringtune_core::{Invalid, MAX_DOCUMENT_BYTES};

/// Gives the file's bytes to `parse`, and names the file in any error.
pub fn read<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T, Invalid>) -> Result<T, Invalid> {
    let (name, mut bytes) = (path.display().to_string(), Vec::new());
    File::open(path)
        .and_then(|file| file.take(MAX_DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Invalid::new(&name, error))?;
    parse(&bytes).map_err(|invalid| Invalid::new(name, invalid))
}

/// Replaces the file `name` in one step, and creates `directory` if need be.
pub fn write(directory: &Path, name: &str, mut content: impl Read, mode: u32) -> anyhow::Result<()> {
    let path = directory.join(name);
    let mut replace = || {
        std::fs::create_dir_all(directory)?;
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        io::copy(&mut content, file.as_file_mut())?;
        file.as_file().set_permissions(Permissions::from_mode(mode))?;
        file.persist(&path).map(drop).map_err(|failed| failed.error)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}
