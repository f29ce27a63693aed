//! The HTTP API. Writing needs a token, and reading can be made to need one.

mod access;
mod agents;
mod analysis;
mod answers;
mod check_pages;
mod checks;
mod config;
mod config_query;
mod connections;
mod fetches;
mod imports;
mod job_pages;
mod jobs;
mod metrics;
mod pages;
mod parameters;
mod problem;
mod readiness;
mod revisions;
mod router;
mod server;
mod settings;
mod short_ids;
mod state;
mod sweeps;
mod tls;
mod token;
mod upkeep;
mod workers;

pub use server::serve;
pub use settings::ServerSettings;
pub use tls::Tls;
pub use token::Token;
pub use workers::WorkerNodes;
