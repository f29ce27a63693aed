//! Where one writer's text ends and another's begins, in a line that has both.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::log::LogRecord;

const MAX_HOSTS: usize = 1 << 14;
const MAX_HOST_BYTES: usize = 255;
/// The most letters of a cell that can pass for the start of a host's name.
const MAX_CELL_BYTES: usize = 12;

/// `line` without mpirun's tags, which it also puts in the middle of a line that was flushed in parts.
pub(super) fn without_tags(line: &str) -> Cow<'_, str> {
    const TAG: &str = "<stdout>:";
    if memchr::memchr(b'<', line.as_bytes()).is_none() || !line.contains(TAG) {
        return Cow::Borrowed(line);
    }
    let mut plain = String::with_capacity(line.len());
    for part in line.split_inclusive(TAG) {
        let untagged = part.strip_suffix(TAG).map(|text| match text.rfind('[') {
            Some(start) if text.ends_with(']') => &text[..start],
            _ => text,
        });
        plain.extend([untagged.unwrap_or(part), " "]);
    }
    Cow::Owned(plain)
}

/// NCCL can start a record right after a cell: `-138dcf168f605:812:812` is the cell `-1` and a host's name.
/// Only a known name shows where to split them.
#[derive(Default)]
pub(super) struct KnownHosts {
    hosts: HashSet<String>,
}

impl KnownHosts {
    pub(super) fn learn(&mut self, host: &str) {
        let host = host.split('.').next().unwrap_or_default();
        if (1..=MAX_HOST_BYTES).contains(&host.len())
            && self.hosts.len() < MAX_HOSTS
            && !self.hosts.contains(host)
        {
            self.hosts.insert(host.into());
        }
    }

    /// All of `line` that precedes `record`.
    pub(super) fn text_before<'a>(&mut self, line: &'a str, record: &LogRecord) -> &'a str {
        let (before, name) = (&line[..record.start], record.host);
        let last_word = before.split_whitespace().next_back().unwrap_or_default();
        let follows_cells = last_word.parse::<f64>().is_ok()
            || last_word == "N/"
            || last_word.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if last_word.is_empty() || !follows_cells {
            self.learn(name);
            return before;
        }
        let known = (0..name.len().min(MAX_CELL_BYTES)).find(|cell| self.hosts.contains(&name[*cell..]));
        // An unknown name stays on the cell, which is then read as far as it can be.
        &line[..record.start + known.unwrap_or(name.len())]
    }
}
