//! The most that the readers take. Input is refused as soon as it passes a limit.

/// The longest line of a log or of results. The number of lines is not limited.
pub const LINE_BYTES: usize = 1 << 20;
/// The largest file of results in JSON or CSV.
pub const REPORT_BYTES: u64 = 64 << 20;
/// The most result rows in one file.
pub const ROWS: usize = 200_000;
/// The most runs in one file.
pub const RUNS: usize = 10_000;
/// The most lines that list a rank, in one file.
pub const RANKS: usize = 1 << 20;
/// The largest topology file.
pub const TOPOLOGY_BYTES: u64 = 8 << 20;
/// The deepest nesting of XML elements.
pub const XML_DEPTH: usize = 32;
/// The most GPUs of a topology, and also its most NICs, switches and sockets.
pub const DEVICES: usize = 512;
/// The most elements of an XML file.
pub const XML_ELEMENTS: usize = 50_000;
/// The most attributes of one element.
pub const XML_ATTRIBUTES: usize = 64;
