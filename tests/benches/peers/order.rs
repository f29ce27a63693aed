//! What the benchmark asks of a rank. It is one line of text, so that `rank.c` can read it too.

use ringtune_core::{Candidate, Collective, DataType};

/// What is timed.
#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    /// A collective, with a candidate in place of the default if there is one.
    Call { collective: Collective, datatype: DataType, in_place: bool, candidate: Option<Candidate> },
    /// Each rank adds two buffers of its own into a third.
    StreamingAdd,
}

impl Work {
    /// `collective` out of place, by default.
    pub fn of(collective: Collective, datatype: DataType) -> Self {
        Self::Call { collective, datatype, in_place: false, candidate: None }
    }
}

pub struct Order {
    pub work: Work,
    pub bytes: usize,
    pub calls: u32,
}

impl Order {
    pub fn write(&self) -> String {
        let work = match self.work {
            Work::Call { collective, datatype, in_place, candidate } => {
                format!("{collective} {datatype} {in_place} {}", serde_json::json!(candidate))
            }
            Work::StreamingAdd => "StreamingAdd".into(),
        };
        format!("{} {} {work}\n", self.calls, self.bytes)
    }

    pub fn read(line: &str) -> Option<Self> {
        let words: Vec<_> = line.split(' ').collect();
        let work = match words.get(2..)? {
            [collective, datatype, in_place, candidate] => Work::Call {
                collective: collective.parse().ok()?,
                datatype: datatype.parse().ok()?,
                in_place: in_place.parse().ok()?,
                candidate: serde_json::from_str(candidate).ok()?,
            },
            _ => Work::StreamingAdd,
        };
        Some(Self { work, bytes: words[1].parse().ok()?, calls: words[0].parse().ok()? })
    }
}
