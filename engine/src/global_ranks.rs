//! The numbers by which messages name ranks.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind};

/// For each rank of a communicator, its rank in the whole job. That is the number in a launcher's logs, so messages
/// use it. It is empty where the two numberings are the same.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct GlobalRanks(pub(crate) Vec<u32>);

impl GlobalRanks {
    pub(crate) fn of(&self, rank: u32) -> u32 {
        self.0.get(rank as usize).copied().unwrap_or(rank)
    }

    /// As in `ranks 1, 3`. A long list is cut short.
    pub(crate) fn list(&self, ranks: &[u32]) -> String {
        const MAX_SHOWN: usize = 16;
        let shown: Vec<_> = ranks.iter().take(MAX_SHOWN).map(|rank| self.of(*rank).to_string()).collect();
        match ranks.len() {
            1 => format!("rank {}", shown[0]),
            count if count > MAX_SHOWN => {
                format!("ranks {} and {} more", shown.join(", "), count - MAX_SHOWN)
            }
            _ => format!("ranks {}", shown.join(", ")),
        }
    }

    /// An error for which `culprit`, a rank of the communicator, is at fault.
    pub(crate) fn blame(&self, culprit: u32, kind: ErrorKind, message: impl Display) -> Error {
        Error::new(kind, message).with_culprit(culprit, self.of(culprit))
    }
}
