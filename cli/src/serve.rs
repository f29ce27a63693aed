//! `ringtune serve`.

use std::net::ToSocketAddrs;

use anyhow::Context;
use ringtune_model::Invalid;
use ringtune_tuner::Store;
use tokio::net::TcpListener;

use crate::{process, storage};

#[derive(clap::Args)]
#[command(
    after_help = "Writes need the token in RINGTUNE_TOKEN. Without that variable, the tuner is read-only."
)]
pub struct Arguments {
    /// The address and port to listen on. Use 0.0.0.0:8080 or [::]:8080 to serve other hosts
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
    #[command(flatten)]
    storage: storage::Arguments,
}

pub fn run(Arguments { listen, storage }: Arguments) -> anyhow::Result<()> {
    let (database, token) = (storage.database()?, process::token()?);
    let addresses: Vec<_> = listen
        .to_socket_addrs()
        .map_err(|error| {
            Invalid::new("--listen", format!("{listen:?} is not HOST:PORT, as in 127.0.0.1:8080: {error}"))
        })?
        .collect();
    let (runtime, mut stopped) = process::start_runtime()?;
    runtime.block_on(async {
        let listener =
            TcpListener::bind(&addresses[..]).await.with_context(|| format!("cannot listen on {listen}"))?;
        let store = tokio::select! {
            store = Store::open(&database) => store?,
            _ = &mut stopped => return Ok(()),
        };
        let access = if token.is_some() { "" } else { ", read-only since RINGTUNE_TOKEN is not set," };
        tracing::info!("serving {database}{access} at http://{}", listener.local_addr()?);
        ringtune_tuner::serve(listener, store.clone(), token, async { drop(stopped.await) }).await?;
        store.close().await;
        Ok(())
    })
}
