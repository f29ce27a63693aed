//! Reads what nccl-tests and rccl-tests write.

mod draft;
mod inference;
mod json;
mod rccl;
mod rccl_csv;
mod recording;
mod run;
mod settings;
mod text;

use std::io::Read;

use ringtune_core::{Algorithm, Collective, Invalid, NcclVersion, Protocol};

use crate::input::Input;

pub use run::{Benchmark, Measure, Row, Run, Status};

const EXPECTED: &str = "the output of nccl-tests or rccl-tests, as text, JSON or CSV";

/// What the user says of runs. It fills in only what a file does not settle.
#[derive(Debug, Clone, Default)]
pub struct Given {
    /// The collective.
    pub collective: Option<Collective>,
    /// The ranks on all nodes together.
    pub ranks: Option<u32>,
    /// The nodes.
    pub nodes: Option<u32>,
    /// The GPU's model.
    pub gpu: Option<String>,
    /// The release of NCCL.
    pub nccl_version: Option<NcclVersion>,
    /// The algorithm that `NCCL_ALGO` forced.
    pub algorithm: Option<Algorithm>,
    /// The protocol that `NCCL_PROTO` forced.
    pub protocol: Option<Protocol>,
    /// The most channels that NCCL was allowed.
    pub channels: Option<u32>,
}

/// The runs in a file, in the order that they began. There is at least one.
pub fn read_runs(reader: impl Read, given: &Given) -> Result<Vec<Run>, Invalid> {
    let Input { head, text } = Input::open(reader, EXPECTED)?;
    let drafts = if json::is_json(&head.text) {
        json::read(text)?
    } else if let Some(delimiter) = rccl_csv::delimiter(&head.text) {
        rccl_csv::read(text, delimiter)?
    } else {
        text::read(text)?
    };
    if drafts.is_empty() && json::is_among_other_text(&head.text) {
        return Err(Invalid::new("", "has other text before nccl-tests' JSON; give the file as -J wrote it"));
    }
    if drafts.is_empty() {
        return Err(head.wrong_kind());
    }
    Ok(drafts.into_iter().map(|draft| draft.finish(given)).collect())
}
