//! Turns a file into clean text, within limits.

mod kind;
pub mod limits;
mod lines;

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use ringtune_core::{Invalid, Size};

pub(crate) use lines::for_each_line;

const HEAD_BYTES: u64 = 16 << 10;

/// A stream of text that is not known to be of the wrong kind yet.
pub(crate) struct Input<'a> {
    /// How the text starts.
    pub(crate) head: Head,
    /// All of the text, as UTF-8 unless the file has stray bytes.
    pub(crate) text: Box<dyn BufRead + 'a>,
}

pub(crate) struct Head {
    pub(crate) text: String,
    expected: &'static str,
}

impl Head {
    /// Says what the file looks like, and what was expected.
    pub(crate) fn wrong_kind(&self) -> Invalid {
        refusal(kind::of_text(&self.text), self.expected)
    }
}

impl<'a> Input<'a> {
    /// Decodes UTF-16, drops a byte-order mark, and refuses what is not text.
    pub(crate) fn open(mut reader: impl Read + 'a, expected: &'static str) -> Result<Self, Invalid> {
        let raw = read_head(&mut reader)?;
        if let Some(kind) = kind::of_signature(&raw) {
            return Err(refusal(kind, expected));
        }
        let mut decoded = DecodeReaderBytesBuilder::new()
            .encoding(unmarked_utf16(&raw))
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(Cursor::new(raw).chain(reader));
        let start = read_head(&mut decoded)?;
        if kind::is_binary(&start) {
            return Err(refusal("binary data", expected));
        }
        let head = Head { text: String::from_utf8_lossy(&start).into_owned(), expected };
        let text = Box::new(BufReader::with_capacity(256 << 10, Cursor::new(start).chain(decoded)));
        Ok(Self { head, text })
    }
}

pub(crate) fn unreadable(error: &io::Error) -> Invalid {
    Invalid::new("", format!("cannot be read: {error}"))
}

/// All of a stream that cannot be read line by line, unless it is larger than `limit`.
pub(crate) fn read_whole(reader: impl Read, limit: u64, what: &str) -> Result<String, Invalid> {
    let mut bytes = Vec::new();
    reader.take(limit + 1).read_to_end(&mut bytes).map_err(|error| unreadable(&error))?;
    if bytes.len() as u64 > limit {
        return Err(Invalid::new("", format!("is larger than {}B, the limit for {what}", Size(limit))));
    }
    Ok(String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

pub(crate) fn too_many(what: &str, limit: usize) -> Invalid {
    Invalid::new("", format!("has more than {limit} {what}, which is the limit"))
}

fn refusal(kind: &str, expected: &str) -> Invalid {
    Invalid::new("", format!("looks like {kind}; expected {expected}"))
}

fn read_head(reader: &mut impl Read) -> Result<Vec<u8>, Invalid> {
    let mut head = Vec::new();
    reader.take(HEAD_BYTES).read_to_end(&mut head).map_err(|error| unreadable(&error))?;
    Ok(head)
}

/// These formats are ASCII, so in UTF-16 every other byte is zero.
fn unmarked_utf16(head: &[u8]) -> Option<&'static Encoding> {
    let most =
        |fits: fn(&[u8]) -> bool| head.chunks_exact(2).filter(|pair| fits(pair)).count() * 4 > head.len();
    if most(|pair| pair[0] != 0 && pair[1] == 0) {
        return Some(UTF_16LE);
    }
    most(|pair| pair[0] == 0 && pair[1] != 0).then_some(UTF_16BE)
}
