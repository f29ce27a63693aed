//! The choices that depend on the processor and the network, which a rule holds as its `settings`.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::invalid::check_range;
use crate::{Backend, Invalid};

/// The most queue pairs that one channel has to a peer.
pub const MAX_QUEUE_PAIRS: u8 = 4;
/// The longest message that can go inline. With its header, that is all that a work request holds.
pub const MAX_INLINE_BYTES: u16 = 480;
/// With its header, such a message fits one write to the doorbell of a ConnectX adapter.
pub const DEFAULT_INLINE_BYTES: u16 = 128;
/// A message is split over queue pairs only into parts of at least this length.
pub const MIN_QUEUE_PAIR_BYTES: usize = 16 << 10;

/// How the engine places ranks and uses RDMA, and how the `Cpu` backend writes to memory. The engine chooses whatever is
/// left out.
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
    /// Over RDMA, the queue pairs that each channel splits a long message over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue_pairs: Option<u8>,
    /// Over RDMA, the longest message that goes inline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inline_bytes: Option<u16>,
}

impl Switches {
    /// Leaves everything to the engine.
    pub const NONE: Self = Self {
        streaming_stores: None,
        streaming_sends: None,
        node_order: false,
        queue_pairs: None,
        inline_bytes: None,
    };

    /// Whether it leaves everything to the engine.
    pub fn is_empty(&self) -> bool {
        *self == Self::NONE
    }

    /// Without the choices about streaming.
    #[doc(hidden)]
    pub const fn without_streaming(self) -> Self {
        Self { streaming_stores: None, streaming_sends: None, ..self }
    }

    pub(crate) fn check(self, backend: Backend) -> Result<(), Invalid> {
        let can = backend.capabilities();
        if !can.orders_nodes && !self.is_empty() {
            return Err(Invalid::new("settings", format!("must be empty for {backend}")));
        }
        if !can.streams_stores && self != self.without_streaming() {
            return Err(Invalid::new(
                "settings",
                format!("can hold only nodeOrder, queuePairs and inlineBytes for {backend}"),
            ));
        }
        check_range("settings.queuePairs", self.queue_pairs.unwrap_or(1), 1..=MAX_QUEUE_PAIRS)?;
        check_range("settings.inlineBytes", self.inline_bytes.unwrap_or(0), 0..=MAX_INLINE_BYTES)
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
        if let Some(count) = self.queue_pairs {
            write!(formatter, ", {count} queue pair{}", if count == 1 { "" } else { "s" })?;
        }
        if let Some(bytes) = self.inline_bytes {
            write!(formatter, ", inline up to {bytes} bytes")?;
        }
        formatter.write_str(if self.node_order { ", node order" } else { "" })
    }
}
