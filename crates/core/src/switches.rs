//! The choices that depend on the processor and the network, which a rule holds as its `settings`.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Backend, Invalid};

/// How the engine places ranks, and how the `Cpu` backend writes to memory. The engine chooses whatever is left out.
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
    /// Whether ranks are ordered by the profile's `nodeOrder`, and not by host.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub node_order: bool,
}

impl Switches {
    /// Leaves everything to the engine.
    pub const NONE: Self = Self { streaming_stores: None, streaming_sends: None, node_order: false };

    /// Whether it leaves everything to the engine.
    pub fn is_empty(&self) -> bool {
        *self == Self::NONE
    }

    /// Without the choices about streaming.
    #[doc(hidden)]
    pub const fn without_streaming(self) -> Self {
        Self { node_order: self.node_order, ..Self::NONE }
    }

    pub(crate) fn check(self, backend: Backend) -> Result<(), Invalid> {
        let can = backend.capabilities();
        if !can.orders_nodes && !self.is_empty() {
            return Err(Invalid::new("settings", format!("must be empty for {backend}")));
        }
        if !can.streams_stores && self != self.without_streaming() {
            return Err(Invalid::new("settings", format!("can hold only nodeOrder for {backend}")));
        }
        Ok(())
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
        formatter.write_str(if self.node_order { ", node order" } else { "" })
    }
}
