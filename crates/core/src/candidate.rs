//! Settings for one call: those that are asked for, and those that ran.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::words::list;
use crate::{Algorithm, Backend, Collective, Invalid, Protocol, Size, Switches};

/// One setting to try or to apply.
///
/// A sweep times candidates against the default, a rule applies the one that won, and `bench` can force one. What it
/// leaves out stays at the algorithm's default. A backend may do less than is asked, and reports that as a [`Setting`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Candidate {
    /// The algorithm.
    pub algorithm: Algorithm,
    /// The protocol.
    pub protocol: Option<Protocol>,
    /// The most channels to use. A small buffer uses fewer.
    pub channels: Option<u32>,
    /// The largest message to send. The engine sends smaller ones where its queues require it.
    pub chunk_bytes: Option<Size>,
    /// Whatever else the backend offers.
    #[serde(default, skip_serializing_if = "Switches::is_empty")]
    pub settings: Switches,
}

impl Candidate {
    /// `algorithm` with its default protocol, channels and chunk size.
    pub const fn new(algorithm: Algorithm) -> Self {
        Self { algorithm, protocol: None, channels: None, chunk_bytes: None, settings: Switches::NONE }
    }

    /// Checks that `backend` can run `collective` this way.
    pub fn check(&self, backend: Backend, collective: Collective) -> Result<(), Invalid> {
        let (algorithm, algorithms) = (self.algorithm, backend.algorithms(collective));
        if !algorithms.contains(&algorithm) {
            backend.check_collective("collective", collective)?;
            let choices = list(algorithms);
            let problem = format!("{collective} has no {algorithm} algorithm; choose from {choices}");
            return Err(Invalid::new("algorithm", problem));
        }
        let protocols = backend.protocols(algorithm);
        if let Some(protocol) = self.protocol.filter(|protocol| !protocols.contains(protocol)) {
            let choices = list(protocols);
            let problem =
                format!("{backend}'s {algorithm} has no {protocol} protocol; choose from {choices}");
            return Err(Invalid::new("protocol", problem));
        }
        if self.channels.is_some() && !algorithm.takes_channels(1) {
            return Err(Invalid::new("channels", format!("cannot be set for {algorithm}; leave it out")));
        }
        self.settings.check(backend)?;
        self.channels.map_or(Ok(()), |channels| backend.check_channels("channels", channels))?;
        self.chunk_bytes.map_or(Ok(()), |chunk| backend.check_chunk("chunkBytes", chunk))
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self.algorithm.to_string();
        // Only the engine has chunks. Its default protocol is not shown.
        let is_implied = |protocol: &Protocol| *protocol == Protocol::Simple && self.chunk_bytes.is_some();
        if let Some(protocol) = self.protocol.filter(|protocol| !is_implied(protocol)) {
            text += &format!("/{protocol}");
        }
        if let Some(channels) = self.channels {
            text += &format!(", {channels} channel{}", if channels == 1 { "" } else { "s" });
        }
        if let Some(chunk) = self.chunk_bytes {
            text += &format!(", chunks of {chunk}{}", if chunk.0 % 1024 == 0 { "" } else { " bytes" });
        }
        formatter.pad(&format!("{text}{}", self.settings))
    }
}

/// What really ran, which can be less than a [`Candidate`] allows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Setting {
    /// The algorithm.
    pub algorithm: Algorithm,
    /// The protocol.
    pub protocol: Protocol,
    /// The channels that carried data, or 0 where NCCL does not tell.
    pub channels: u32,
    /// The largest message. NCCL does not tell its own.
    pub chunk_bytes: Option<Size>,
    /// The requested switches that changed what ran.
    #[serde(default, skip_serializing_if = "Switches::is_empty")]
    pub settings: Switches,
}

impl Setting {
    /// Whether this is what `candidate` asked for. NCCL can overrule a request.
    #[doc(hidden)]
    pub fn honours(&self, candidate: Candidate) -> bool {
        self.algorithm == candidate.algorithm
            && candidate.protocol.is_none_or(|protocol| protocol == self.protocol)
            && candidate.channels.is_none_or(|most| self.channels <= most)
            && self.settings.node_order == candidate.settings.node_order
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { algorithm, protocol, channels, chunk_bytes, settings } = *self;
        Candidate {
            algorithm,
            protocol: Some(protocol),
            channels: Some(channels).filter(|count| *count > 0),
            chunk_bytes,
            settings,
        }
        .fmt(formatter)
    }
}
