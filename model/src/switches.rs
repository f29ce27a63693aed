//! The choices that depend on the processor, which a rule holds as its `settings`.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Backend, Invalid};

/// How the `Cpu` backend writes to memory. The engine chooses whatever is left out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Switches {
    /// Whether results bypass the cache on their way to the output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub streaming_stores: Option<bool>,
    /// Whether long messages bypass the cache on their way to a shared-memory queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub streaming_sends: Option<bool>,
}

impl Switches {
    /// Leaves everything to the engine.
    pub const NONE: Self = Self { streaming_stores: None, streaming_sends: None };

    /// Whether it leaves everything to the engine.
    pub fn is_empty(&self) -> bool {
        *self == Self::NONE
    }

    pub(crate) fn check(self, backend: Backend) -> Result<(), Invalid> {
        if backend == Backend::Cpu || self.is_empty() {
            return Ok(());
        }
        Err(Invalid::new("settings", format!("must be empty for {backend}")))
    }
}

/// Each choice follows a comma, to continue the description of a setting.
impl fmt::Display for Switches {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (what, choice) in [("stores", self.streaming_stores), ("sends", self.streaming_sends)] {
            if let Some(streams) = choice {
                write!(formatter, ", {} {what}", if streams { "streaming" } else { "cached" })?;
            }
        }
        Ok(())
    }
}
