//! How a tuner serves.

use super::tls::Tls;
use super::token::Token;
use crate::Retention;

/// What [`serve`](crate::serve) is told: who may read and write, and what is kept.
pub struct ServerSettings {
    /// What writes need. Without it, nothing can be written but pins.
    pub token: Option<Token>,
    /// With it, reads need a token too.
    pub read_token: Option<Token>,
    /// With it, only HTTPS is served.
    pub tls: Option<Tls>,
    /// The names besides `localhost` that a tuner on loopback answers to without a token.
    pub allowed_hosts: Vec<String>,
    /// The most connections at once.
    pub max_connections: usize,
    /// What is kept, and for how long.
    pub retention: Retention,
}

impl Default for ServerSettings {
    fn default() -> Self {
        Self {
            token: None,
            read_token: None,
            tls: None,
            allowed_hosts: Vec::new(),
            // All ranks of the largest job may fetch at once.
            max_connections: 20_000,
            retention: Retention::default(),
        }
    }
}
