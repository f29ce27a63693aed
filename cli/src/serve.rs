//! `ringtune serve`.

use std::net::ToSocketAddrs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Context;
use clap::value_parser;
use ringtune_core::Invalid;
use ringtune_tuner::{Database, Error, Retention, Settings, Store, Tls};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;

use crate::{process, storage};

#[derive(clap::Args)]
#[command(
    after_help = "Writes need the token in RINGTUNE_TOKEN. Without that variable, the tuner is read-only.\n\
                        With RINGTUNE_READ_TOKEN set, reads need one of the two tokens."
)]
pub struct Arguments {
    /// The address and port to listen on. :8080 means every address
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
    /// Serve HTTPS with this PEM certificate chain. It is read again when it changes
    #[arg(long, env = "RINGTUNE_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// That certificate's PEM private key
    #[arg(long, env = "RINGTUNE_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Delete an ended sweep's samples after this long, unless a live revision rests on them. 0 keeps all
    #[arg(long, env = "RINGTUNE_KEEP_SAMPLES_DAYS", value_name = "DAYS", default_value_t = Retention::default().sample_days,
          value_parser = value_parser!(u32).range(..=36_500))]
    keep_samples_days: u32,
    /// Keep a job's pin this long after its latest fetch
    #[arg(long, env = "RINGTUNE_KEEP_PINS_DAYS", value_name = "DAYS", default_value_t = Retention::default().pin_days,
          value_parser = value_parser!(u32).range(1..=36_500))]
    keep_pins_days: u32,
    /// Refuse new jobs while all clusters together have this many pins
    #[arg(long, env = "RINGTUNE_MAX_PINS", value_name = "N", default_value_t = Retention::default().max_pins,
          value_parser = value_parser!(u64).range(1..))]
    max_pins: u64,
    /// Keep trying this long to open a database that is still starting
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    database_wait: u32,
    #[command(flatten)]
    storage: storage::Arguments,
}

impl Arguments {
    fn settings(&self) -> Result<Settings, Invalid> {
        let files = self.tls_cert.clone().zip(self.tls_key.clone());
        let settings = Settings {
            token: process::token()?,
            read_token: process::token_in("RINGTUNE_READ_TOKEN")?,
            tls: files.map(|(certificate, key)| Tls::from_files(certificate, key)).transpose()?,
            retention: Retention {
                sample_days: self.keep_samples_days,
                pin_days: self.keep_pins_days,
                max_pins: self.max_pins,
            },
        };
        match (&settings.token, &settings.read_token) {
            (Some(write), Some(read)) if write.as_str() == read.as_str() => Err(Invalid::new(
                "RINGTUNE_READ_TOKEN",
                "is the same as RINGTUNE_TOKEN, so every job could write",
            )),
            _ => Ok(settings),
        }
    }
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let (database, settings) = (arguments.storage.database()?, arguments.settings()?);
    let (runtime, mut stopped) = process::start_runtime()?;
    runtime.block_on(async {
        let listener = bind(&arguments.listen).await?;
        make_room_for_crowds(&listener);
        let store = tokio::select! {
            store = open(&database, Duration::from_secs(arguments.database_wait.into())) => store?,
            _ = &mut stopped => return Ok(()),
        };
        let writes =
            if settings.token.is_some() { "" } else { ", read-only since RINGTUNE_TOKEN is not set," };
        let reads = if settings.read_token.is_some() { " to holders of a token" } else { "" };
        let scheme = if settings.tls.is_some() { "https" } else { "http" };
        tracing::info!("serving {database}{writes}{reads} at {scheme}://{}", listener.local_addr()?);
        ringtune_tuner::serve(listener, store.clone(), settings, async { drop(stopped.await) }).await?;
        store.close().await;
        Ok(())
    })
}

/// All ranks of a job connect at once. The usual limits, of about a thousand, would make most of them try again.
fn make_room_for_crowds(listener: &TcpListener) {
    let files = getrlimit(Resource::Nofile).maximum;
    let raised = setrlimit(Resource::Nofile, Rlimit { current: files, maximum: files });
    if let Err(error) = raised.and(rustix::net::listen(listener, i32::MAX)) {
        tracing::warn!("cannot raise the limits on connections: {error}");
    }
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
            Err(error) if start.elapsed() < patience && !matches!(error, Error::Incompatible(_)) => {
                tracing::warn!("{error}; trying again")
            }
            result => return Ok(result?),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
