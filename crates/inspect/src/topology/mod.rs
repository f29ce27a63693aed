//! Reads topology files, and shows a topology as text, JSON or a picture.

mod matrix;
mod overview;
mod svg;
mod tree;

use std::io::Read;

use ringtune_core::Invalid;
use ringtune_topology::{MAX_FILE_BYTES, Topology};

use crate::input::{Input, read_whole};

pub use overview::{NearestNic, TopologyOverview};

const EXPECTED: &str = "NCCL's topology XML or the output of `nvidia-smi topo -m`";

/// Reads NCCL's XML, or the matrix of `nvidia-smi topo -m`.
pub fn read_topology(reader: impl Read) -> Result<Topology, Invalid> {
    let Input { head, text } = Input::open(reader, EXPECTED)?;
    let text = read_whole(text, MAX_FILE_BYTES, "a topology")?;
    match Topology::from_xml(&text)? {
        Some(topology) => Ok(topology),
        None => matrix::read(&text)?.ok_or_else(|| head.wrong_kind()),
    }
}
