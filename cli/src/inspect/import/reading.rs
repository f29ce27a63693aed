//! Reading one import's files: their runs, the faults in their logs, and runs that were given twice.

use std::io::{self, PipeWriter, Read, Write};

use ringtune_api::{Finding, FindingCode, is_shown_as};
use ringtune_core::Invalid;
use ringtune_inspect::{Doctor, ImportFlags, Measure, Run, read_runs};
use ringtune_tuner::ExportReader;
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct RunInFile {
    pub(super) file: String,
    #[serde(flatten)]
    pub(super) run: Run,
    /// The faults of the machine that its file's log shows.
    #[serde(skip)]
    pub(super) findings: Vec<Finding>,
}

impl RunInFile {
    pub(super) fn location(&self) -> String {
        self.run.line.map_or(self.file.clone(), |line| format!("{}:{line}", self.file))
    }
}

/// Passes on a copy of all that is read.
struct Tee<'a>(&'a mut dyn Read, PipeWriter);

impl Read for Tee<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.write_all(&buffer[..count]).map(|()| count)
    }
}

/// The input may be a pipe, so the doctor reads it on another thread at the same time.
pub(super) fn read_file(
    file: &str,
    input: &mut dyn Read,
    given: &ImportFlags,
) -> Result<Vec<RunInFile>, Invalid> {
    let mut start = Vec::new();
    input
        .take(ExportReader::START_BYTES as u64)
        .read_to_end(&mut start)
        .map_err(|error| Invalid::new("", error))?;
    if ExportReader::recognises(&start) {
        return Err(Invalid::new("", "is the export of a cluster; `ringtune import-cluster` reads those"));
    }
    let input = &mut start.chain(input);
    let (mut copy, writer) = io::pipe().map_err(|error| Invalid::new("", error))?;
    let (mut doctor, tee) = (Doctor::default(), Tee(input, writer));
    let runs = std::thread::scope(|scope| {
        scope.spawn(|| {
            // A file without a log has no findings, and `read_runs` reports any that cannot be read.
            let _ = doctor.read(file, &mut copy);
            io::copy(&mut copy, &mut io::sink())
        });
        read_runs(tee, given)
    })?;
    let mut findings = doctor.finish().into_lasting_findings();
    // A benchmark forces settings on purpose, and needs no tuner.
    findings.retain(|finding| {
        !matches!(
            finding.code,
            FindingCode::EnvOverride | FindingCode::UnsafeProtocol | FindingCode::TunerNotLoaded
        )
    });
    Ok(runs.into_iter().map(|run| RunInFile { file: file.into(), run, findings: findings.clone() }).collect())
}

/// nccl-tests can write one run as both text and JSON, and counting both would fake a repeat. This marks the one
/// that tells less as not usable.
pub(super) fn mark_duplicates(runs: &mut [RunInFile]) {
    let (mut texts, mut others): (Vec<_>, Vec<_>) =
        runs.iter_mut().filter(|one| one.run.problems.is_empty()).partition(|one| one.run.line.is_some());
    for other in &mut others {
        let Some(index) = texts.iter().position(|text| is_same_run(&text.run, &other.run)) else { continue };
        let text = texts.swap_remove(index);
        let has_log =
            !text.run.variables.is_empty() || text.run.rows.iter().any(|row| row.observed.is_some());
        let (kept, duplicate) = if has_log { (text, &mut **other) } else { (&mut **other, text) };
        duplicate.run.problems.push(format!("it is the same run as {}", kept.location()));
        // Text shows what NCCL logged, and JSON the environment.
        kept.run.variables =
            duplicate.run.variables.clone().into_iter().chain(kept.run.variables.clone()).collect();
        kept.findings.append(&mut duplicate.findings);
    }
}

/// Two real runs do not agree at several sizes, to the last digit that text shows.
fn is_same_run(text: &Run, other: &Run) -> bool {
    let agree = |(shown, exact): (Measure, Measure)| is_shown_as(exact.time_us, shown.time_us);
    let rows = || text.rows.iter().zip(&other.rows);
    // At one size they can, so the time in place and the hosts must agree too. rccl-tests' reports list no hosts.
    let is_no_chance = text.rows.len() > 1
        || (rows().filter_map(|(shown, exact)| shown.in_place.zip(exact.in_place)).all(agree)
            && (other.hosts.is_empty() || text.hosts.is_subset(&other.hosts)));
    text.rows.len() == other.rows.len()
        && rows().all(|(shown, exact)| shown.bytes == exact.bytes && agree((shown.measure, exact.measure)))
        && is_no_chance
}
