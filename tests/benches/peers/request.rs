//! What the benchmark asks of a rank. It is one line of text, so that `rank.c` can read it too.

use ringtune_core::{Candidate, Collective, DataType};

/// One collective at one size.
#[derive(Clone, Copy, PartialEq)]
pub struct Row {
    pub collective: Collective,
    pub in_place: bool,
    pub bytes: usize,
}

impl Row {
    /// MPI's Broadcast is always in place, so that is the one which compares like with like.
    pub fn usual(collective: Collective, bytes: usize) -> Self {
        Self { collective, in_place: collective == Collective::Broadcast, bytes }
    }
}

/// How one contender runs a row. An MPI library takes only [`Self::PLAIN`].
#[derive(Clone, Copy, PartialEq)]
pub struct Method {
    pub datatype: DataType,
    pub shared_buffers: bool,
    /// In place of the default.
    pub candidate: Option<Candidate>,
    /// In place of the collective, each rank adds two buffers of its own into a third.
    pub only_adds: bool,
}

impl Method {
    pub const PLAIN: Self =
        Self { datatype: DataType::F32, shared_buffers: false, candidate: None, only_adds: false };
    pub const SHARED: Self = Self { shared_buffers: true, ..Self::PLAIN };
}

#[derive(Clone, Copy)]
pub struct TimingRequest {
    pub row: Row,
    pub method: Method,
    pub calls: u32,
}

impl TimingRequest {
    pub fn write(&self) -> String {
        let Self { row: Row { collective, in_place, bytes }, method, calls } = self;
        let Method { datatype, shared_buffers, candidate, only_adds } = method;
        let candidate = serde_json::json!(candidate);
        format!(
            "{calls} {bytes} {collective} {in_place} {datatype} {shared_buffers} {only_adds} {candidate}\n"
        )
    }

    pub fn read(line: &str) -> Option<Self> {
        fn next<'a, T: std::str::FromStr>(words: &mut impl Iterator<Item = &'a str>) -> Option<T> {
            words.next()?.parse().ok()
        }
        let words = &mut line.split(' ');
        Some(Self {
            calls: next(words)?,
            row: Row { bytes: next(words)?, collective: next(words)?, in_place: next(words)? },
            method: Method {
                datatype: next(words)?,
                shared_buffers: next(words)?,
                only_adds: next(words)?,
                candidate: serde_json::from_str(words.next()?).ok()?,
            },
        })
    }
}
