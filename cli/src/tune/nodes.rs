//! A sweep of several nodes, started once on each. Node 0 is the tuner, and the others are its workers.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::time::Duration;

use anyhow::{Context, bail};
use ringtune_agent::{AgentEvent, AgentSettings, run_agent};
use ringtune_api::{Invitation, Phase, SweepSpec};
use ringtune_client::Client;
use ringtune_core::Invalid;

use super::progress::describe_trouble;
use crate::console;
use crate::process::{self, STOP};

/// The ranks meet at `MASTER_PORT`, and NCCL's second set at the next port.
const TUNER_PORT_OFFSET: u16 = 2;
/// Node 0's tuner cannot restart, so this only has to outlast a hiccup of the network.
const RETRY_TIME: Duration = Duration::from_secs(20);

/// This process's node in a sweep, and where it finds node 0.
pub(super) struct SweepNode {
    pub(super) node: u32,
    /// Node 0's name or address, and `MASTER_PORT`.
    master: Option<(String, u16)>,
}

fn variable<T: std::str::FromStr>(name: &str, expected: &str) -> Result<T, Invalid> {
    let text = std::env::var(name).unwrap_or_default();
    match text.trim() {
        "" => Err(Invalid::new(name, format!("is not set; a sweep of several nodes needs {expected}"))),
        text => text
            .parse()
            .map_err(|_| Invalid::new(name, format!("{text:?} is not valid; expected {expected}"))),
    }
}

impl SweepNode {
    /// A launcher may set these variables for other purposes, so a sweep of one node ignores them.
    pub(super) fn find(has_several_nodes: bool) -> Result<Self, Invalid> {
        if !has_several_nodes {
            return Ok(Self { node: 0, master: None });
        }
        let node = variable("NODE_RANK", "this node's number, from 0")?;
        let host: String = variable("MASTER_ADDR", "node 0's name or address")?;
        let port: u16 = variable("MASTER_PORT", "a port on node 0 that is free, with the two after it")?;
        if !(1..=u16::MAX - TUNER_PORT_OFFSET).contains(&port) {
            return Err(Invalid::new(
                "MASTER_PORT",
                format!("{port} is out of range; choose from 1 to 65533"),
            ));
        }
        let host = host.trim_matches(['[', ']']);
        let is_loopback = host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        if !is_loopback && process::token()?.is_none() {
            let problem = "is not set, so any host could join this sweep as a node; give every node the same secret in it";
            return Err(Invalid::new("RINGTUNE_TOKEN", problem));
        }
        Ok(Self { node, master: Some((host.into(), port)) })
    }

    pub(super) fn is_one_of_several(&self) -> bool {
        self.master.is_some()
    }

    /// Where node 0's tuner listens, and where its own agent reaches that.
    pub(super) fn listen(&self) -> anyhow::Result<(TcpListener, String)> {
        let (address, port) = match &self.master {
            Some((host, port)) if host.eq_ignore_ascii_case("localhost") => {
                (Some(Ipv4Addr::LOCALHOST.into()), *port)
            }
            Some((host, port)) => (host.parse::<IpAddr>().ok(), *port),
            None => (Some(Ipv4Addr::LOCALHOST.into()), 0),
        };
        let port = if port == 0 { 0 } else { port + TUNER_PORT_OFFSET };
        // A name can resolve to a loopback address here and to another elsewhere, so it means every address.
        let everywhere = || {
            TcpListener::bind((Ipv6Addr::UNSPECIFIED, port))
                .or_else(|_| TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)))
        };
        let listener = match address.map(|address| TcpListener::bind((address, port))) {
            Some(Err(error)) if error.kind() == ErrorKind::AddrNotAvailable => everywhere(),
            bound => bound.unwrap_or_else(everywhere),
        };
        let listener =
            listener.with_context(|| format!("cannot listen on port {port}; choose another MASTER_PORT"))?;
        listener.set_nonblocking(true)?;
        let bound = listener.local_addr()?;
        let own =
            if bound.ip().is_unspecified() { SocketAddr::from((Ipv4Addr::LOCALHOST, port)) } else { bound };
        Ok((listener, format!("http://{own}")))
    }

    /// The agent's client and settings, for the tuner at `url`.
    pub(super) fn agent(
        &self,
        url: &str,
        invitation: &Invitation,
    ) -> anyhow::Result<(Client, AgentSettings)> {
        let tuner = Client::without_proxy(url)?.with_token(&invitation.token)?.retrying(RETRY_TIME, &STOP);
        let spec = tuner.sweep(&invitation.sweep)?.spec;
        let rank_command = process::rank_command(spec.literal_env())?;
        let settings = AgentSettings {
            sweep: invitation.sweep.clone(),
            attempt: Some(invitation.attempt),
            secret: invitation.token.clone(),
            stop: &STOP,
            node: self.node,
            master: self.master.clone(),
            stall: process::trial_stall(&spec, &rank_command)?,
            rank_command,
        };
        Ok((tuner, settings))
    }

    /// Measures for node 0 until its sweep ends. `own` is what this node was asked to tune, unless it resumes.
    pub(super) fn follow(&self, own: Option<&SweepSpec>) -> anyhow::Result<()> {
        let (host, port) = self.master.as_ref().context("only a sweep of several nodes has workers")?;
        let host = if host.contains(':') { format!("[{host}]") } else { host.clone() };
        let url = format!("http://{host}:{}", port + TUNER_PORT_OFFSET);
        let mut first_node = Client::without_proxy(&url)
            .map_err(|_| Invalid::new("MASTER_ADDR", format!("{host:?} is not a name or an address")))?;
        if let Some(token) = process::token()? {
            first_node = first_node.with_token(token.as_str())?;
        }
        let timeout = Duration::from_secs(own.unwrap_or(&SweepSpec::default()).start_timeout_seconds.into());
        let invitation = first_node.clone().retrying(timeout, &STOP).arrive(self.node)?;
        let ended = self.agent(&url, &invitation).and_then(|(tuner, settings)| {
            if own.is_some_and(|own| tuner.sweep(&invitation.sweep).is_ok_and(|theirs| theirs.spec != *own)) {
                bail!("node 0 runs another Sweep; give every node the same file and flags");
            }
            console::note(format_args!("Measuring as node {}. Node 0 shows the result.", self.node));
            Ok(run_agent(&tuner, &settings, |event| {
                if let AgentEvent::Reported(trial, outcome) = event {
                    describe_trouble(trial, outcome).inspect(|trouble| tracing::warn!("{trouble}"));
                }
            })?)
        });
        // Node 0 waits only briefly for this, so it matters little if it is lost.
        let _ = first_node.leave(self.node);
        match ended? {
            sweep if sweep.phase == Phase::Succeeded => Ok(()),
            sweep if sweep.phase == Phase::Failed => {
                bail!("the sweep failed: {}", sweep.message.unwrap_or_default())
            }
            _ => bail!("node 0 suspended the sweep"),
        }
    }
}
