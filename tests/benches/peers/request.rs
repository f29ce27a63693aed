//! What the benchmark asks of a rank. It is one line of text, so that `rank.c` can read it too.

use ringtune_core::{Candidate, Collective, DataType};

/// What is timed.
#[derive(Clone, Copy, PartialEq)]
pub enum TimedWork {
    /// A collective, with a candidate in place of the default if there is one.
    Call { collective: Collective, datatype: DataType, in_place: bool, candidate: Option<Candidate> },
    /// Each rank adds two buffers of its own into a third.
    StreamingAdd,
}

impl TimedWork {
    /// `collective` out of place, by default.
    pub fn of(collective: Collective, datatype: DataType) -> Self {
        Self::Call { collective, datatype, in_place: false, candidate: None }
    }
}

pub struct TimingRequest {
    pub work: TimedWork,
    pub bytes: usize,
    pub calls: u32,
}

impl TimingRequest {
    pub fn write(&self) -> String {
        let work = match self.work {
            TimedWork::Call { collective, datatype, in_place, candidate } => {
                format!("{collective} {datatype} {in_place} {}", serde_json::json!(candidate))
            }
            TimedWork::StreamingAdd => "StreamingAdd".into(),
        };
        format!("{} {} {work}\n", self.calls, self.bytes)
    }

    pub fn read(line: &str) -> Option<Self> {
        let words: Vec<_> = line.split(' ').collect();
        let work = match words.get(2..)? {
            [collective, datatype, in_place, candidate] => TimedWork::Call {
                collective: collective.parse().ok()?,
                datatype: datatype.parse().ok()?,
                in_place: in_place.parse().ok()?,
                candidate: serde_json::from_str(candidate).ok()?,
            },
            _ => TimedWork::StreamingAdd,
        };
        Some(Self { work, bytes: words[1].parse().ok()?, calls: words[0].parse().ok()? })
    }
}
