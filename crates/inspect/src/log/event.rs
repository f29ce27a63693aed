//! What a message of NCCL says, in the wordings of releases 2.3 to 2.30.

use ringtune_core::{
    Algorithm, Collective, NCCL_ALGORITHMS, NCCL_PROTOCOLS, NcclVersion, Protocol, Setting, Switches,
};

use crate::text::{after, first_word, number_after, split_digits};

#[derive(Debug, Clone, Copy)]
pub(crate) enum Event<'a> {
    Version(NcclVersion),
    Variable {
        name: &'a str,
        value: &'a str,
    },
    /// A network plugin, not the user, has set this variable.
    SetByPlugin(&'a str),
    Network(&'a str),
    /// libfabric runs over TCP.
    TcpProvider,
    /// The interface through which ranks meet, as `eth0:10.0.0.1<0>`.
    Bootstrap(&'a str),
    /// The interfaces of the socket transport, as `[0]eth0:10.0.0.1<0> [1]...`.
    Sockets(&'a str),
    /// Why no RDMA device is used.
    NoRdma,
    /// Whether an adapter supports GPUDirect RDMA.
    Gdr(bool),
    P2pRefused,
    Communicator {
        rank: u32,
        ranks: u32,
        nodes: Option<u32>,
        is_ready: bool,
    },
    Destroyed,
    Channels(u32),
    Connection(Connection<'a>),
    /// The setting of one call. Old releases do not name the collective, or the channels.
    Choice {
        collective: Option<Collective>,
        bytes: u64,
        setting: Setting,
    },
    Tuner(Tuner<'a>),
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Tuner<'a> {
    Requested,
    /// A tuner that was asked for by name cannot be used.
    Missing,
    /// NCCL's own model is used, which is no fault unless a tuner was requested.
    Internal,
    Loaded(&'a str),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Connection<'a> {
    pub(crate) route: Route<'a>,
    pub(crate) receives: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Route<'a> {
    P2p,
    Shm,
    CollNet,
    /// `gdr` is unknown where other output has torn the line.
    Net {
        name: &'a str,
        device: u32,
        gdr: Option<bool>,
    },
}

impl<'a> Event<'a> {
    /// A log can have millions of lines, so the first word decides what is searched for.
    pub(crate) fn parse(message: &'a str) -> Option<Self> {
        let word = first_word(message);
        let rest = message.get(word.len()..)?.trim_start();
        match word.trim_end_matches(':') {
            "Channel" | "Ring" | "CollNet" | "Coll" => connection(rest).map(Self::Connection).or_else(|| {
                let is_ring_list = word == "Channel" && !rest.contains('[');
                number_after(first_word(rest), "/")
                    .filter(|count| is_ring_list && *count > 0)
                    .map(Self::Channels)
            }),
            "Trees" => None,
            "NCCL" | "RCCL" => version_in(message).map(Self::Version),
            "Bootstrap" => Some(Self::Bootstrap(first_word(after(rest, "Using")?).trim_start_matches("[0]"))),
            "Using" => match rest.strip_prefix("network ") {
                Some(name) => Some(Self::Network(name)),
                None => rest.strip_prefix("tuner plugin: ").map(loaded),
            },
            "NET" => rest.strip_prefix(": Using interface ").map(Self::Bootstrap),
            "NET/Socket" => rest.strip_prefix(": Using ").map(Self::Sockets),
            "NET/IB" if rest.starts_with(": No device found") => Some(Self::NoRdma),
            "NET/OFI" if !rest.contains("GPU Direct RDMA") => libfabric(rest),
            "Failed" => rest.starts_with("to open libibverbs").then_some(Self::NoRdma),
            "Could" => rest.starts_with("not enable P2P").then_some(Self::P2pRefused),
            "P2P" => rest.starts_with("is disabled between").then_some(Self::P2pRefused),
            "TUNER/Plugin" | "Tuner" => tuner(rest),
            "External" => rest.starts_with("tuner plugin").then_some(Self::Tuner(Tuner::Missing)),
            "ringtune" => own_plugin(rest),
            name if name.starts_with("NCCL_") || name.starts_with("RCCL_") => variable(name, rest),
            name if name.starts_with("NET/") || name == "GPU" => {
                Some(Self::Gdr(after(message, "GPU Direct RDMA ")?.starts_with("Enabled")))
            }
            _ if rest.starts_with("coll channels") => word.parse().ok().map(Self::Channels),
            _ if rest.starts_with("opCount") => None,
            _ => choice(message).or_else(|| communicator(message)),
        }
    }
}

/// The version in NCCL's own banner. PyTorch's error texts also name one, but it is the version
/// that PyTorch was built with, and has no `+cuda` after it.
pub(crate) fn version_in(text: &str) -> Option<NcclVersion> {
    const BANNER: &str = "CCL version";
    // Most lines lack it, and looking is far cheaper than splitting.
    let (before, rest) = text.contains(BANNER).then(|| text.split_once(BANNER))??;
    let word = first_word(rest.trim_start_matches([' ', ':']));
    word.parse().ok().filter(|_| word.contains('+') || before.ends_with('R'))
}

fn variable<'a>(name: &'a str, rest: &'a str) -> Option<Event<'a>> {
    let value = rest.strip_prefix("set by environment to ").or_else(|| rest.strip_prefix("set to "))?;
    Some(Event::Variable { name, value: value.trim_end_matches('.') })
}

fn libfabric(rest: &str) -> Option<Event<'_>> {
    if let Some(name) = after(rest, "Setting ").or_else(|| after(rest, "Adding ")) {
        return Some(Event::SetByPlugin(first_word(name).split('=').next()?));
    }
    let provider = after(rest.strip_prefix("Selected ")?, "rovider is ")?;
    (provider.starts_with("tcp") || provider.starts_with("sockets")).then_some(Event::TcpProvider)
}

fn loaded(name: &str) -> Event<'_> {
    Event::Tuner(Tuner::Loaded(name.trim_matches('\'')))
}

/// NCCL also looks for a tuner that nobody asked for, under its usual name and in the network
/// plugin, and reports that search in the same words.
fn tuner(rest: &str) -> Option<Event<'_>> {
    let is_unusual = |names: &str| {
        let name = first_word(names).trim_end_matches('.');
        !name.ends_with("ccl-tuner.so") && !name.contains("ccl-net") && !name.eq_ignore_ascii_case("none")
    };
    if let Some(names) = rest.strip_prefix("Could not find:") {
        Some(Event::Tuner(if is_unusual(names) { Tuner::Missing } else { Tuner::Internal }))
    } else if ["internal tuner", "default tuner", "load returned", ".so: "].iter().any(|it| rest.contains(it))
    {
        Some(Event::Tuner(Tuner::Internal))
    } else if let Some(name) = rest.strip_prefix("Using ") {
        Some(loaded(name.trim_start_matches("tuner plugin ")))
    } else if let Some(name) = rest.strip_prefix("Plugin name set by env to ") {
        (name.contains("tuner") && is_unusual(name)).then_some(Event::Tuner(Tuner::Requested))
    } else {
        let (name, rest) = rest.split_once(' ')?;
        variable(name, rest)
    }
}

fn own_plugin(rest: &str) -> Option<Event<'_>> {
    (rest.starts_with("read ") || rest.starts_with("applying ")).then(|| loaded("ringtune"))
}

/// Reads `00/0 : 0[0] -> 8[0] [send] via NET/IB/3(1)/GDRDMA`.
fn connection(text: &str) -> Option<Connection<'_>> {
    let (ends, path) = text.split_once(" via ")?;
    let route = match path.split_once('/') {
        Some(("P2P", _)) => Route::P2p,
        Some(("SHM", _)) => Route::Shm,
        Some(("COLLNET", _)) => Route::CollNet,
        Some(("NET", rest)) => network(rest)?,
        _ => path.starts_with("direct shared memory").then_some(Route::Shm)?,
    };
    Some(Connection { route, receives: ends.ends_with("[receive]") })
}

fn network(path: &str) -> Option<Route<'_>> {
    let (name, rest) = path.split_once('/')?;
    let (device, mut flags) = split_digits(rest);
    if let Some(proxy) = flags.strip_prefix('(') {
        flags = split_digits(proxy).1.strip_prefix(')').unwrap_or(flags);
    }
    let flags = flags.trim_start_matches("/Shared");
    // RCCL adds the communicator.
    let is_whole = flags.is_empty() || flags.starts_with(" comm ");
    let gdr = if flags.starts_with("/GDRDMA") { Some(true) } else { is_whole.then_some(false) };
    Some(Route::Net { name, device: device.parse().ok()?, gdr })
}

/// Reads `AllReduce: 1024 Bytes -> Algo RING proto LL channel{Lo..Hi}={0..3}`, or the older
/// `1024 Bytes -> Algo 1 proto 0 time 6.6`.
fn choice(message: &str) -> Option<Event<'_>> {
    fn named<T: Copy + std::str::FromStr>(word: &str, by_number: &[T]) -> Option<T> {
        word.parse().map_or_else(|_| word.parse().ok(), |number: usize| by_number.get(number).copied())
    }
    let (call, chosen) = message.split_once(" Bytes -> Algo ")?;
    let (collective, bytes) = call.split_once(": ").unwrap_or(("", call));
    let mut words = chosen.split_whitespace();
    let algorithm = named(words.next()?, &NCCL_ALGORITHMS)?;
    let protocol = named(words.nth(1)?, &NCCL_PROTOCOLS)?;
    let channels = words.next().and_then(|word| {
        let (low, high) = word.strip_prefix("channel{Lo..Hi}={")?.split_once('}')?.0.split_once("..")?;
        high.parse::<u32>().ok()?.checked_sub(low.parse().ok()?)?.checked_add(1)
    });
    let setting = nccl_setting(algorithm, protocol, channels);
    let collective = (!collective.is_empty()).then(|| collective.parse().ok()).flatten();
    Some(Event::Choice { collective, bytes: bytes.parse().ok()?, setting })
}

pub(crate) fn nccl_setting(algorithm: Algorithm, protocol: Protocol, channels: Option<u32>) -> Setting {
    Setting {
        algorithm,
        protocol,
        channels: channels.unwrap_or(0),
        chunk_bytes: None,
        settings: Switches::NONE,
    }
}

fn communicator(message: &str) -> Option<Event<'_>> {
    let rest = after(message, "comm 0x")?;
    if rest.contains("Destroy COMPLETE") || rest.contains("Abort COMPLETE") {
        return Some(Event::Destroyed);
    }
    Some(Event::Communicator {
        rank: number_after(rest, " rank ")?,
        ranks: number_after(rest, " nranks ").or_else(|| number_after(rest, " nRanks "))?,
        nodes: number_after(rest, " nNodes "),
        is_ready: rest.contains("Init COMPLETE"),
    })
}
