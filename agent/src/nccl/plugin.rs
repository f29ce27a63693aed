//! Steering ringtune's plugin from inside a rank.

use std::path::Path;

use ringtune_core::{Candidate, NCCL_ALGORITHMS, NCCL_PROTOCOLS, Setting};

use super::library::{function, load};

/// The plugin's steering functions. Opening the file that NCCL opens gives the same copy of them.
pub(super) struct Plugin {
    steer: extern "C" fn(u32),
    pub(super) watch: extern "C" fn(bool),
    offered: extern "C" fn() -> u32,
    observed: extern "C" fn() -> u32,
    pub(super) nodes: extern "C" fn() -> u32,
}

impl Plugin {
    pub(super) fn open(path: &Path) -> Result<Self, String> {
        // SAFETY: the fields' types follow the plugin's `steering` module.
        let bind = |library| unsafe {
            Ok(Self {
                steer: function(library, "ringtuneSteer")?,
                watch: function(library, "ringtuneWatch")?,
                offered: function(library, "ringtuneOffered")?,
                observed: function(library, "ringtuneObserved")?,
                nodes: function(library, "ringtuneNodes")?,
            })
        };
        load(path).and_then(bind).map_err(|problem| format!("the plugin does not load: {problem}"))
    }

    pub(super) fn steer(&self, candidate: Option<Candidate>) {
        let word = |Candidate { algorithm, protocol, channels, .. }| {
            let algorithm = NCCL_ALGORITHMS.iter().position(|one| *one == algorithm)?;
            let protocol =
                NCCL_PROTOCOLS.iter().position(|one| Some(*one) == protocol).unwrap_or(u8::MAX.into());
            Some(u32::from_le_bytes([algorithm as u8, protocol as u8, channels.unwrap_or(0) as u8, 1]))
        };
        (self.steer)(candidate.and_then(word).unwrap_or(0));
    }

    pub(super) fn offered(&self) -> Vec<Candidate> {
        let all = NCCL_ALGORITHMS.into_iter().flat_map(|algorithm| {
            NCCL_PROTOCOLS.map(|protocol| Candidate { protocol: Some(protocol), ..Candidate::new(algorithm) })
        });
        let bits = (self.offered)();
        all.enumerate().filter(|(bit, _)| bits & (1 << bit) != 0).map(|(_, choice)| choice).collect()
    }

    /// The setting that ran, as a word that [`setting_in`] reads.
    pub(super) fn observed(&self) -> u32 {
        (self.observed)()
    }
}

pub(super) fn setting_in(word: u32) -> Option<Setting> {
    let [algorithm, protocol, channels, 1] = word.to_le_bytes() else {
        return None;
    };
    Some(Setting {
        algorithm: *NCCL_ALGORITHMS.get(usize::from(algorithm))?,
        protocol: *NCCL_PROTOCOLS.get(usize::from(protocol))?,
        channels: channels.into(),
        chunk_bytes: None,
        settings: Default::default(),
    })
}
