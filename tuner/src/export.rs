//! The file that a cluster is exported as. Each line is JSON.
//!
//! A header comes first. Then each table has a line with its columns, and a line for each row. The last line has a
//! hash of all others, so a file that is cut short or damaged is never taken for a whole one.

use std::collections::BTreeMap;

use ringtune_core::text::excerpt;
use ringtune_core::{Invalid, check_name};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::store::tables::{CLUSTER_TABLES, ClusterTable};
use crate::upkeep::{StoredCounts, TransferredCluster};

const KIND: &str = "ClusterExport";
const FORMAT_VERSION: u32 = 1;
/// The largest rows are the results of a check of thousands of nodes.
const MAX_LINE_BYTES: usize = 128 << 20;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ExportHeader {
    kind: String,
    format_version: u32,
    pub(crate) cluster: String,
    /// The version of ringtune that wrote it.
    pub(crate) release: String,
    /// The number of the last migration that its tables have had.
    pub(crate) schema: i64,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Marker {
    Table { table: String, columns: Vec<String> },
    End { sha256: String },
}

/// One line of an export, but for its last.
pub(crate) enum ExportLine {
    Header(ExportHeader),
    Table(&'static ClusterTable, Vec<String>),
    Row(Vec<Value>),
}

/// Writes an export into a buffer, which its caller empties now and then.
#[derive(Default)]
pub(crate) struct ExportWriter {
    pub(crate) buffer: Vec<u8>,
    hash: Sha256,
}

impl ExportWriter {
    pub(crate) fn new(cluster: &str, schema: i64) -> serde_json::Result<Self> {
        let (kind, release) = (KIND.into(), env!("CARGO_PKG_VERSION").into());
        let mut writer = Self::default();
        writer.line(&ExportHeader {
            kind,
            format_version: FORMAT_VERSION,
            cluster: cluster.into(),
            release,
            schema,
        })?;
        Ok(writer)
    }

    pub(crate) fn table(&mut self, table: &str, columns: Vec<String>) -> serde_json::Result<()> {
        self.line(&Marker::Table { table: table.into(), columns })
    }

    pub(crate) fn line(&mut self, value: &impl Serialize) -> serde_json::Result<()> {
        let start = self.buffer.len();
        serde_json::to_writer(&mut self.buffer, value)?;
        self.hash.update(&self.buffer[start..]);
        self.buffer.push(b'\n');
        Ok(())
    }

    pub(crate) fn finish(mut self) -> serde_json::Result<Vec<u8>> {
        self.line(&Marker::End { sha256: hex::encode(self.hash.clone().finalize()) })?;
        Ok(self.buffer)
    }
}

/// Reads an export in pieces of any size, and checks that it is whole.
#[derive(Default)]
pub struct ExportReader {
    unfinished: Vec<u8>,
    line_number: u64,
    hash: Sha256,
    header: Option<ExportHeader>,
    /// The table that rows now belong to, and its number of columns.
    table: Option<(&'static str, usize)>,
    rows: BTreeMap<&'static str, u64>,
    has_ended: bool,
}

impl ExportReader {
    /// So much of a file tells whether it is an export.
    pub const START_BYTES: usize = 256;

    /// Whether a file that begins with `start` is meant as an export.
    pub fn recognises(start: &[u8]) -> bool {
        start.windows(KIND.len()).take(Self::START_BYTES).any(|word| word == KIND.as_bytes())
    }

    /// Checks that a file which begins with `start` is an export.
    pub fn check_start(start: &[u8]) -> Result<(), Invalid> {
        if Self::recognises(start) { Ok(()) } else { Err(not_an_export()) }
    }

    /// Checks the next piece.
    pub fn check(&mut self, piece: &[u8]) -> Result<(), Invalid> {
        self.read(piece).map(drop)
    }

    /// What the file held, once all of it has been read.
    pub fn finish(&mut self) -> Result<TransferredCluster, Invalid> {
        let is_whole = self.read(b"\n").is_ok() && self.has_ended;
        let header = self.header.as_ref().ok_or_else(not_an_export)?;
        if !is_whole {
            let problem = format!(
                "the export ends at line {} with no matching checksum, so it is cut short or damaged",
                self.line_number
            );
            return Err(Invalid::new("", problem));
        }
        Ok(TransferredCluster {
            cluster: header.cluster.clone(),
            counts: StoredCounts::of_tables(&self.rows),
        })
    }

    pub(crate) fn rows(&self) -> &BTreeMap<&'static str, u64> {
        &self.rows
    }

    /// The lines that `piece` completes.
    pub(crate) fn read(&mut self, piece: &[u8]) -> Result<Vec<ExportLine>, Invalid> {
        let mut lines = Vec::new();
        for part in piece.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished.extend_from_slice(part);
            if self.unfinished.len() > MAX_LINE_BYTES {
                let problem = format!("is longer than {} MiB", MAX_LINE_BYTES >> 20);
                return Err(Invalid::new(format!("line {}", self.line_number + 1), problem));
            }
            if part.ends_with(b"\n") {
                let line = std::mem::take(&mut self.unfinished);
                self.line_number += 1;
                lines.extend(self.parse(line.trim_ascii())?);
            }
        }
        Ok(lines)
    }

    fn parse(&mut self, line: &[u8]) -> Result<Option<ExportLine>, Invalid> {
        if line.is_empty() {
            return Ok(None);
        }
        let place = format!("line {}", self.line_number);
        let wrong = |problem: &str| Invalid::new(&place, problem);
        let damaged = |error: serde_json::Error| wrong(&format!("is damaged at column {}", error.column()));
        let parsed = if self.has_ended {
            return Err(wrong("comes after the end of the export; a file holds one cluster"));
        } else if self.header.is_none() {
            let header = parse_header(line)?;
            self.add_to_hash(&header);
            ExportLine::Header(self.header.insert(header).clone())
        } else if line.starts_with(b"[") {
            let values: Vec<Value> = serde_json::from_slice(line).map_err(damaged)?;
            let table = self.table.filter(|(_, columns)| *columns == values.len());
            *self
                .rows
                .entry(table.ok_or_else(|| wrong("does not have its table's columns"))?.0)
                .or_default() += 1;
            self.add_to_hash(&values);
            ExportLine::Row(values)
        } else {
            let marker = serde_json::from_slice(line).map_err(|_| wrong("is damaged"))?;
            if matches!(marker, Marker::Table { .. }) {
                self.add_to_hash(&marker);
            }
            match marker {
                Marker::End { sha256 } if sha256 == hex::encode(self.hash.clone().finalize()) => {
                    self.has_ended = true;
                    return Ok(None);
                }
                Marker::End { .. } => {
                    return Err(wrong("its checksum does not match, so the export was changed or damaged"));
                }
                Marker::Table { table, columns } => {
                    // These names become SQL.
                    let is_plain = |name: &String| {
                        name.starts_with(|letter: char| letter.is_ascii_lowercase())
                            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
                    };
                    let known = CLUSTER_TABLES.iter().find(|one| one.name == table);
                    let known = known.filter(|_| !columns.is_empty() && columns.iter().all(is_plain));
                    let known = known.ok_or_else(|| {
                        wrong(&format!("table {:?} is unknown, or has other columns; a newer ringtune may have written it", excerpt(&table)))
                    })?;
                    self.table = Some((known.name, columns.len()));
                    ExportLine::Table(known, columns)
                }
            }
        };
        Ok(Some(parsed))
    }

    /// As the writer spells it, so that spaces and the order of keys do not count.
    fn add_to_hash(&mut self, value: &impl Serialize) {
        self.hash.update(serde_json::to_vec(value).expect("it was read from JSON"));
    }
}

fn not_an_export() -> Invalid {
    Invalid::new(
        "",
        "expected a file that `ringtune export-cluster` wrote; this one is another, or is compressed, or its first line was changed",
    )
}

fn parse_header(line: &[u8]) -> Result<ExportHeader, Invalid> {
    let header = serde_json::from_slice(line).ok().filter(|header: &ExportHeader| header.kind == KIND);
    let header = header.ok_or_else(not_an_export)?;
    if header.format_version != FORMAT_VERSION {
        let problem = format!("{} is unknown; this version reads {FORMAT_VERSION}", header.format_version);
        return Err(Invalid::new("formatVersion", problem));
    }
    check_name("cluster", &header.cluster).map(|()| header)
}
