//! What the command line chose.

use std::sync::OnceLock;

use ringtune_core::{Candidate, Collective};

use crate::library::Library;
use crate::race::Effort;

/// What it leaves open is each case's to choose.
pub struct Plan {
    pub sizes: Option<Vec<usize>>,
    pub collectives: Option<Vec<Collective>>,
    /// Only MPI libraries whose names hold this.
    pub peer: String,
    pub effort: Effort,
    /// Further contenders.
    pub tries: Vec<Candidate>,
}

impl Plan {
    pub fn sizes(&self, usual: &[usize]) -> Vec<usize> {
        self.sizes.clone().unwrap_or(usual.into())
    }

    pub fn collectives(&self, usual: &[Collective]) -> Vec<Collective> {
        self.collectives.clone().unwrap_or(usual.into())
    }

    pub fn peers(&self, ranks: u32) -> Vec<&'static Library> {
        static PEERS: OnceLock<Vec<Library>> = OnceLock::new();
        let all = PEERS.get_or_init(Library::peers).iter();
        let peers =
            Vec::from_iter(all.filter(|peer| peer.can_race(ranks) && peer.name().contains(&self.peer)));
        assert!(
            !peers.is_empty(),
            "--peer: no library that can run {ranks} ranks has {:?} in its name",
            self.peer
        );
        peers
    }
}
