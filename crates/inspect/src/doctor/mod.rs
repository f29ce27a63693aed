//! Finds faults in `NCCL_DEBUG=INFO` logs.

mod checks;
mod diagnosis;
mod facts;
mod hosts;
mod render;

use std::io::Read;

use ringtune_core::Invalid;
use ringtune_core::text::excerpt;

use self::facts::{Facts, Line};
use crate::input::{Input, for_each_line};

pub use diagnosis::{Choice, Diagnosis, Usage};

const EXPECTED: &str = "the log of a job run with NCCL_DEBUG=INFO";

/// Reads the logs of one job's ranks, in any order and in bounded memory.
#[derive(Default)]
pub struct Doctor {
    facts: Facts,
}

impl Doctor {
    /// Reads a log, which findings call `name`. One that has nothing of NCCL's is refused, and changes nothing.
    pub fn read(&mut self, name: &str, reader: impl Read) -> Result<(), Invalid> {
        self.read_or_skip(name, reader)?.map_or(Ok(()), Err)
    }

    /// As [`Self::read`], for one of a job's many files, some of which have nothing of NCCL's. Text of that
    /// kind is no error, and gives the reason that it was skipped.
    pub fn read_or_skip(&mut self, name: &str, reader: impl Read) -> Result<Option<Invalid>, Invalid> {
        let input = Input::open(reader, EXPECTED)?;
        let (name, known_before) = (excerpt(name).into(), self.facts.known_lines);
        for_each_line(input.text, |number, text| {
            self.facts.read(Line { file: &name, number, text });
            Ok(())
        })?;
        Ok((self.facts.known_lines == known_before).then(|| input.head.wrong_kind()))
    }

    /// Diagnoses all that was read.
    pub fn finish(self) -> Diagnosis {
        Diagnosis {
            findings: checks::findings(&self.facts),
            used: self.facts.usage(),
            has_info: self.facts.has_info,
            first_warning: self.facts.first_warning.map(|warning| warning.text),
        }
    }
}
