//! Gathers what the checks need from a log's lines. Every collection here has a bound.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use memchr::memmem::Finder;
use ringtune_core::text::excerpt;
use ringtune_core::{Algorithm, Collective, NcclVersion, Protocol, Setting};

use super::diagnosis::{Choice, Usage};
use super::hosts::Hosts;
use crate::log::{self, ALGO, Connection, Event, PROTO, Record, Route, Tuner};
use crate::text::after;

const MAX_KEPT: usize = 256;

/// Interfaces that only reach their own host: loopback, and the bridges of containers and VMs.
const PRIVATE_INTERFACES: [&str; 8] = ["lo:", "docker", "br-", "veth", "virbr", "cni0", "podman", "lxcbr"];

/// Phrases that matter outside NCCL's records too: PyTorch repeats NCCL's last error, and the
/// banner and our plugin's warnings can come bare.
static BARE_PHRASES: LazyLock<[Finder; 3]> =
    LazyLock::new(|| ["CCL version", "/dev/shm/nccl-", "ringtune: "].map(Finder::new));

#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub(super) file: &'a Arc<str>,
    pub(super) number: u64,
    pub(super) text: &'a str,
}

#[derive(Clone)]
pub(super) struct Evidence {
    /// Its place among all lines read.
    pub(super) order: u64,
    pub(super) file: Arc<str>,
    pub(super) number: u64,
    pub(super) text: String,
}

/// The first line of some kind.
pub(super) type Seen = Option<Evidence>;

#[derive(Clone, Copy)]
struct Witness<'a> {
    order: u64,
    line: Line<'a>,
}

impl Witness<'_> {
    fn evidence(self) -> Evidence {
        let Line { file, number, text } = self.line;
        Evidence { order: self.order, file: file.clone(), number, text: excerpt(text) }
    }

    fn note(self, seen: &mut Seen) {
        seen.get_or_insert_with(|| self.evidence());
    }
}

#[derive(Default)]
pub(super) struct Facts {
    lines: u64,
    /// The lines that are NCCL's, or tell of it.
    pub(super) known_lines: u64,
    pub(super) has_info: bool,
    pub(super) first_warning: Seen,
    pub(super) hosts: Hosts,

    pub(super) versions: BTreeSet<NcclVersion>,
    pub(super) second_version: Seen,
    pub(super) version_refused: Seen,
    pub(super) old_driver: Seen,
    has_destroyed: bool,

    pub(super) variables: BTreeMap<String, (String, Evidence)>,
    pub(super) set_by_plugin: BTreeSet<&'static str>,
    pub(super) variables_differ: Seen,
    pub(super) ll128_forced: Seen,

    pub(super) ranks: Option<u32>,
    pub(super) nodes: Option<u32>,
    pub(super) ranks_seen: BTreeSet<u32>,
    pub(super) transports: BTreeMap<String, u64>,
    transport_name: String,
    networks: BTreeSet<String>,
    channels: BTreeSet<u32>,
    choices: BTreeMap<(Option<Collective>, Algorithm, Protocol), Choice>,

    pub(super) socket_chosen: Seen,
    pub(super) socket_used: Seen,
    pub(super) tcp_provider: Seen,
    pub(super) no_rdma: Seen,
    pub(super) gdr_unsupported: Seen,
    pub(super) has_gdr_adapter: bool,
    pub(super) p2p_refused: Seen,
    pub(super) p2p_broken: Seen,

    pub(super) private_bootstrap: Seen,
    pub(super) private_socket: Seen,
    pub(super) uses_private_socket: bool,
    pub(super) has_bootstrap: bool,
    pub(super) no_interface: Seen,
    pub(super) connect_failed: Seen,
    pub(super) loopback_peer: Seen,

    pub(super) shm_full: Seen,
    cannot_open_shm: bool,

    pub(super) tuner: Option<String>,
    pub(super) tuner_missing: Seen,
    pub(super) profile_unreadable: Seen,
    pub(super) profile_misfit: Seen,
    pub(super) profile_overridden: Seen,
}

impl Facts {
    pub(super) fn read(&mut self, line: Line) {
        self.lines += 1;
        let order = self.lines;
        let mut has_records = false;
        for record in log::records(line.text) {
            has_records = true;
            self.record(&record, Witness { order, line: Line { text: record.text, ..line } });
        }
        let is_bare =
            !has_records && BARE_PHRASES.iter().any(|phrase| phrase.find(line.text.as_bytes()).is_some());
        self.known_lines += u64::from(has_records || is_bare);
        if is_bare {
            match log::version_in(line.text) {
                Some(version) => self.version(version, Witness { order, line }),
                None => self.complaint(line.text, Witness { order, line }),
            }
        }
    }

    pub(super) fn variable(&self, name: &str) -> Option<(&str, &Evidence)> {
        self.variables.get(name).map(|(value, evidence)| (value.as_str(), evidence))
    }

    pub(super) fn usage(&self) -> Usage {
        Usage {
            versions: self.versions.iter().map(NcclVersion::to_string).collect(),
            hosts: self.hosts.count(),
            ranks: self.ranks,
            nodes: self.nodes,
            networks: self.networks.iter().cloned().collect(),
            transports: self.transports.clone(),
            channels: self.channels.iter().copied().collect(),
            tuner: self.tuner.clone(),
            algorithms: self.choices.values().cloned().collect(),
            variables: self
                .variables
                .iter()
                .map(|(name, (value, _))| (name.clone(), value.clone()))
                .collect(),
        }
    }

    fn record(&mut self, record: &Record, witness: Witness) {
        self.has_info |= !record.is_warning;
        let event = Event::parse(record.message);
        if record.is_warning {
            witness.note(&mut self.first_warning);
        }
        // Failed attempts to connect are INFO lines until the last.
        if record.is_warning || (event.is_none() && record.message.contains("onnect")) {
            self.complaint(record.message, witness);
        }
        if let Some(event) = event {
            let host = self.hosts.find(record);
            self.event(event, host, witness);
        }
    }

    fn event(&mut self, event: Event, host: usize, witness: Witness) {
        match event {
            Event::Version(version) => self.version(version, witness),
            Event::Variable { name, value } => self.set(name, value, host, witness),
            Event::SetByPlugin(name) => {
                self.set_by_plugin.extend([ALGO, PROTO].iter().find(|it| **it == name))
            }
            Event::Network(name) => {
                if name == "Socket" {
                    witness.note(&mut self.socket_chosen);
                }
                keep(&mut self.networks, excerpt(name));
            }
            Event::TcpProvider => witness.note(&mut self.tcp_provider),
            Event::Bootstrap(interface) => {
                self.has_bootstrap = true;
                if is_private(interface) {
                    witness.note(&mut self.private_bootstrap);
                }
            }
            Event::Sockets(list) => {
                let mut interfaces = list.split_whitespace().map(|entry| after(entry, "]").unwrap_or(entry));
                if let Some(number) = interfaces.position(is_private) {
                    self.hosts.all[host].private_socket = number.try_into().ok();
                    self.uses_private_socket |= number == 0;
                    witness.note(&mut self.private_socket);
                }
            }
            Event::NoRdma => witness.note(&mut self.no_rdma),
            Event::Gdr(true) => self.has_gdr_adapter = true,
            Event::Gdr(false) => witness.note(&mut self.gdr_unsupported),
            Event::P2pRefused => witness.note(&mut self.p2p_refused),
            Event::Communicator { rank, ranks, nodes, is_ready } => {
                (self.ranks, self.nodes) = (self.ranks.max(Some(ranks)), self.nodes.max(nodes));
                keep(&mut self.ranks_seen, rank);
                self.hosts.all[host].is_ready |= is_ready;
            }
            Event::Destroyed => self.has_destroyed = true,
            Event::Channels(count) => keep(&mut self.channels, count),
            Event::Connection(connection) => self.connection(connection, host, witness),
            Event::Choice { collective, bytes, setting } => self.choice(collective, bytes, setting),
            Event::Tuner(Tuner::Requested) => witness.note(&mut self.hosts.all[host].tuner_requested),
            Event::Tuner(Tuner::Missing) => witness.note(&mut self.tuner_missing),
            Event::Tuner(Tuner::Internal) => witness.note(&mut self.hosts.all[host].tuner_internal),
            Event::Tuner(Tuner::Loaded(name)) => {
                self.hosts.all[host].has_tuner = true;
                self.tuner.get_or_insert_with(|| excerpt(name));
            }
        }
    }

    /// Notes a failure that `text` reports.
    fn complaint(&mut self, text: &str, witness: Witness) {
        let has = |phrase| text.contains(phrase);
        self.cannot_open_shm |= has("Call to shm_open failed") && !has("No space left");
        let lacks_space = has("No space left") || !(has(", error") || self.cannot_open_shm);
        let is_about_shm = has("while creating shared memory segment") || has("failed to extend /dev/shm");
        let seen = if (is_about_shm && lacks_space) || has("posix_fallocate failed : No space left") {
            &mut self.shm_full
        } else if has("Mismatched NCCL version") || has("NCCL version mismatch") {
            &mut self.version_refused
        } else if has("driver version is insufficient") {
            &mut self.old_driver
        } else if has("P2P is disabled between NVLINK") {
            &mut self.p2p_broken
        } else if has("no socket interface found") || has("NET/Socket : no interface found") {
            &mut self.no_interface
        } else if has("ringtune: cannot use") {
            &mut self.profile_unreadable
        } else if has("ringtune: NCCL keeps its own choices") {
            &mut self.profile_misfit
        } else if has("ringtune: NCCL_") && has("overrides the profile") {
            &mut self.profile_overridden
        } else if has("onnect to ") && (has(" failed") || has(" returned ")) && !has("RAS") {
            if has("onnect to 127.") || has("onnect to ::1<") {
                witness.note(&mut self.loopback_peer);
            }
            &mut self.connect_failed
        } else {
            return;
        };
        witness.note(seen);
    }

    fn version(&mut self, version: NcclVersion, witness: Witness) {
        // One host may well run another release once a job has ended.
        let is_next_job = self.has_destroyed && self.hosts.count() <= 1;
        if !self.versions.is_empty() && !self.versions.contains(&version) && !is_next_job {
            witness.note(&mut self.second_version);
        }
        keep(&mut self.versions, version);
    }

    fn set(&mut self, name: &str, value: &str, host: usize, witness: Witness) {
        let host = &mut self.hosts.all[host];
        if name == "NCCL_TUNER_PLUGIN" && !value.eq_ignore_ascii_case("none") {
            witness.note(&mut host.tuner_requested);
        }
        if name == PROTO && log::enables_ll128(value) {
            witness.note(&mut self.ll128_forced);
        }
        if let Some(which) = [ALGO, PROTO].iter().position(|forcing| *forcing == name) {
            let differs = |(first, _): &(String, Evidence)| !first.eq_ignore_ascii_case(&excerpt(value));
            if !host.has_told[which] && !self.has_destroyed && self.variables.get(name).is_some_and(differs) {
                witness.note(&mut self.variables_differ);
            }
            host.has_told[which] = true;
        }
        if self.variables.len() < MAX_KEPT && !self.variables.contains_key(name) {
            self.variables.insert(excerpt(name), (excerpt(value), witness.evidence()));
        }
    }

    fn connection(&mut self, connection: Connection, host: usize, witness: Witness) {
        let host = &mut self.hosts.all[host];
        let parts = match connection.route {
            Route::P2p => {
                host.has_p2p = true;
                ["P2P", "", ""]
            }
            Route::Shm => {
                witness.note(&mut host.shm);
                ["SHM", "", ""]
            }
            Route::CollNet => ["COLLNET", "", ""],
            Route::Net { name: "Socket", device, .. } => {
                witness.note(&mut self.socket_used);
                self.uses_private_socket |= host.private_socket == Some(device);
                ["NET/", "Socket", ""]
            }
            Route::Net { gdr: None, .. } => return,
            Route::Net { name, gdr: Some(true), .. } => {
                host.has_gdr = true;
                host.gdr_receives += u64::from(connection.receives);
                ["NET/", name, "/GDRDMA"]
            }
            Route::Net { name, gdr: Some(false), .. } => {
                // A plugin such as FastSocket is meant to use TCP.
                if !name.contains("Socket") {
                    witness.note(&mut host.staged);
                    host.staged_receives += u64::from(connection.receives);
                }
                ["NET/", name, ""]
            }
        };
        self.transport_name.clear();
        self.transport_name.extend(parts);
        if let Some(count) = self.transports.get_mut(&self.transport_name) {
            *count += 1;
        } else if self.transports.len() < MAX_KEPT {
            self.transports.insert(excerpt(&self.transport_name), 1);
        }
    }

    fn choice(&mut self, collective: Option<Collective>, bytes: u64, setting: Setting) {
        let Setting { algorithm, protocol, channels, .. } = setting;
        let first = Choice {
            collective,
            algorithm,
            protocol,
            channels: None,
            min_bytes: bytes,
            max_bytes: bytes,
            calls: 0,
        };
        let choice = self.choices.entry((collective, algorithm, protocol)).or_insert(first);
        choice.channels = choice.channels.max(Some(channels).filter(|count| *count > 0));
        (choice.min_bytes, choice.max_bytes) = (choice.min_bytes.min(bytes), choice.max_bytes.max(bytes));
        choice.calls += 1;
    }
}

fn keep<T: Ord>(set: &mut BTreeSet<T>, item: T) {
    if set.len() < MAX_KEPT {
        set.insert(item);
    }
}

/// Takes `name:address<port>`.
fn is_private(interface: &str) -> bool {
    PRIVATE_INTERFACES.iter().any(|name| interface.starts_with(name)) || interface.contains(":127.")
}
