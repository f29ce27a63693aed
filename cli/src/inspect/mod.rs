//! The commands that read what users already have.

pub mod doctor;
pub mod import;
pub mod topo;

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use ringtune_core::Invalid;
use ringtune_core::text::excerpt;

const STANDARD_INPUT: &str = "-";

/// Without any files, a pipe is read. A terminal would only seem to hang.
fn or_standard_input(files: Vec<PathBuf>) -> Result<Vec<PathBuf>, Invalid> {
    match files.is_empty() {
        true if io::stdin().is_terminal() => {
            Err(Invalid::new("FILE", "is needed; give - to paste into the terminal"))
        }
        true => Ok(vec![STANDARD_INPUT.into()]),
        false => Ok(files),
    }
}

fn name_of(path: &Path) -> String {
    if path == STANDARD_INPUT { "standard input".into() } else { excerpt(&path.to_string_lossy()) }
}

/// Streams a file or standard input to `parse`, and names it in any error.
pub fn read<T>(path: &Path, parse: impl FnOnce(&mut dyn Read) -> Result<T, Invalid>) -> Result<T, Invalid> {
    let parsed = if path == STANDARD_INPUT {
        parse(&mut io::stdin().lock())
    } else if path.is_dir() {
        Err(Invalid::new("", "is a directory; name the files in it"))
    } else {
        File::open(path).map_err(|error| Invalid::new("", error)).and_then(|mut file| parse(&mut file))
    };
    parsed.map_err(|invalid| Invalid::new(name_of(path), invalid))
}
