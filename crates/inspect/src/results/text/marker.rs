//! Recognises the headers and footers around a table, after any prefix.

use std::rc::Rc;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use ringtune_core::NcclVersion;

use super::columns::TableHeader;
use crate::text::{after, first_word, number_after};

/// Every marker has one of these. One search for all of them skips the other lines of a long log quickly.
static KEYWORDS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let phrases = [
        "Test ",
        "ccl-tests",
        "Collective",
        "nThread",
        "Rank ",
        "Out of",
        "Avg bus",
        "Blocking",
        "in-place",
        "# ringtune",
    ];
    AhoCorasick::new(phrases.into_iter().chain(BUSBW)).expect("they are few and short")
});
const BUSBW: [&str; 4] = ["busbw", "BusBW", "BUSBW", "Busbw"];

pub(super) enum Marker<'a> {
    Banner(Option<NcclVersion>),
    Program(&'a str),
    /// The line of flags, from `nThread` on.
    Flags(&'a str),
    Blocking,
    Device(DeviceLine<'a>),
    InPlaceOnly,
    Header(Rc<TableHeader>),
    /// The number of failed checks.
    Checks(u64),
    Mean {
        busbw: Option<f64>,
        is_too_low: bool,
    },
    /// The first line of a failure says what happened, and the others only where.
    Failure {
        text: &'a str,
        is_first: bool,
    },
    /// `ringtune bench` prints the same columns, of another backend.
    OwnBenchmark,
}

pub(super) struct DeviceLine<'a> {
    pub(super) rank: u32,
    pub(super) group: u32,
    pub(super) host: &'a str,
    pub(super) model: &'a str,
}

impl<'a> Marker<'a> {
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        if !KEYWORDS.is_match(text) {
            return None;
        }
        let from = |phrase| text.contains(phrase).then(|| &text[text.find(phrase).unwrap_or_default()..]);
        if let Some(rest) = from("Test ").filter(|rest| is_failure(rest)) {
            Some(Self::Failure { text: rest, is_first: !rest.starts_with("Test failure") })
        } else if let Some(rest) = from("ccl-tests version ") {
            let code = number_after(rest, "-library=").filter(|code| *code > 0);
            Some(Self::Banner(code.map(NcclVersion::from_code)))
        } else if let Some(rest) = from("Collective test starting:") {
            Some(Self::Program(first_word(after(rest, ":")?)))
        } else if let Some(rest) = from("nThread").filter(|rest| rest.contains("minBytes")) {
            Some(Self::Flags(rest.trim_end()))
        } else if let Some(rest) = from("Rank ") {
            DeviceLine::parse(rest).map(Self::Device)
        } else if let Some(rest) = from("Out of bounds values") {
            let failed = number_after(rest, ":").unwrap_or(0);
            // A footer that is cut off is ignored.
            (failed > 0 || rest.contains("OK") || rest.contains("FAILED"))
                .then(|| Self::Checks(failed.max(rest.contains("FAILED").into())))
        } else if let Some(rest) = from("Avg bus bandwidth") {
            let busbw = after(rest, ":").and_then(|figure| first_word(figure).parse().ok());
            Some(Self::Mean { busbw, is_too_low: rest.contains("FAILED") })
        } else if BUSBW.iter().any(|name| text.contains(name)) {
            TableHeader::parse(text).map(|columns| Self::Header(columns.into()))
        } else if text.contains("Blocking Enabled") {
            Some(Self::Blocking)
        } else if text.contains("  in-place") && !text.contains("out-of-place") {
            Some(Self::InPlaceOnly)
        } else {
            text.contains("# ringtune ").then_some(Self::OwnBenchmark)
        }
    }
}

/// Takes `Test failure`, `Test timeout`, `Test NCCL failure` and the like, which name a place in the source.
fn is_failure(text: &str) -> bool {
    let is_bad = text.split_whitespace().skip(1).take(2).any(|word| matches!(word, "failure" | "timeout"));
    is_bad && [".cu", ".cpp:", ".cc:", ".h:"].iter().any(|file| text.contains(file))
}

impl<'a> DeviceLine<'a> {
    /// Reads `Rank 0 Group 0 Pid 812 on host device 0 [0x07] NVIDIA A100`.
    fn parse(text: &'a str) -> Option<Self> {
        let (process, device) = text.split_once(" device ")?;
        let mut host = after(process, " on ")?.split_whitespace();
        Some(Self {
            rank: number_after(process, "Rank ")?,
            group: number_after(process, " Group ").unwrap_or(0),
            host: host.next().filter(|_| host.next().is_none())?,
            model: after(device, "]")?.trim(),
        })
    }
}
