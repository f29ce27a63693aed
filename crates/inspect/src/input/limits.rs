//! The most that the readers take. Input is refused as soon as it passes a limit.

/// The longest line of a log or of results. The number of lines is not limited.
pub const MAX_LINE_BYTES: usize = 1 << 20;
/// The largest file of results in JSON or CSV.
pub const MAX_REPORT_BYTES: u64 = 64 << 20;
/// The most result rows in one file.
pub const MAX_ROWS: usize = 200_000;
/// The most runs in one file.
pub const MAX_RUNS: usize = 10_000;
/// The most lines that list a rank, in one file.
pub const MAX_RANK_LINES: usize = 1 << 20;
