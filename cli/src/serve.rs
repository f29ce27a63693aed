//! `ringtune serve`.

use std::net::ToSocketAddrs;
use std::time::{Duration, Instant};

use anyhow::Context;
use ringtune_model::Invalid;
use ringtune_tuner::{Database, Store};
use tokio::net::TcpListener;

use crate::{process, storage};

#[derive(clap::Args)]
#[command(
    after_help = "Writes need the token in RINGTUNE_TOKEN. Without that variable, the tuner is read-only."
)]
pub struct Arguments {
    /// The address and port to listen on. :8080 means every address
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
    /// Keep trying this long to open a database that is still starting
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    database_wait: u32,
    #[command(flatten)]
    storage: storage::Arguments,
}

pub fn run(Arguments { listen, database_wait, storage }: Arguments) -> anyhow::Result<()> {
    let (database, token) = (storage.database()?, process::token()?);
    let (runtime, mut stopped) = process::start_runtime()?;
    runtime.block_on(async {
        let listener = bind(&listen).await?;
        let store = tokio::select! {
            store = open(&database, Duration::from_secs(database_wait.into())) => store?,
            _ = &mut stopped => return Ok(()),
        };
        let access = if token.is_some() { "" } else { ", read-only since RINGTUNE_TOKEN is not set," };
        tracing::info!("serving {database}{access} at http://{}", listener.local_addr()?);
        ringtune_tuner::serve(listener, store.clone(), token, async { drop(stopped.await) }).await?;
        store.close().await;
        Ok(())
    })
}

pub async fn bind(listen: &str) -> anyhow::Result<TcpListener> {
    // IPv6's wildcard takes IPv4 too, but a host may have IPv6 turned off.
    let forms = match listen.strip_prefix(':') {
        Some(port) if !port.contains(':') => vec![format!("[::]:{port}"), format!("0.0.0.0:{port}")],
        _ => vec![listen.to_owned()],
    };
    let mut addresses = Vec::new();
    for form in forms {
        addresses.extend(form.to_socket_addrs().map_err(|error| {
            Invalid::new("--listen", format!("{listen:?} is not HOST:PORT, as in 127.0.0.1:8080: {error}"))
        })?);
    }
    TcpListener::bind(&addresses[..]).await.with_context(|| format!("cannot listen on {listen}"))
}

async fn open(database: &Database, patience: Duration) -> anyhow::Result<Store> {
    let start = Instant::now();
    loop {
        match Store::open(database).await {
            Err(error) if start.elapsed() < patience => tracing::warn!("{error}; trying again"),
            result => return Ok(result?),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
