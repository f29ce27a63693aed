//! The program and the variables in the shell commands that precede a run.

use std::collections::BTreeMap;

use ringtune_core::text::excerpt;

use crate::results::draft::RunDraft;
use crate::results::run::Benchmark;
use crate::results::settings::tuning_variable;

#[derive(Default)]
pub(super) struct ShellContext {
    program: Option<Benchmark>,
    /// For the next command only.
    variables: BTreeMap<String, String>,
    exported: BTreeMap<String, String>,
}

impl ShellContext {
    pub(super) fn read(&mut self, line: &str) {
        // The benchmark's own last line names the run before.
        if line.contains("_perf") && !line.contains("concluded") {
            let mut programs =
                line.split_whitespace().filter(|word| word.ends_with("_perf")).map(Benchmark::named);
            if let Some(first) = programs.next() {
                self.program = programs.all(|other| other == first).then_some(first);
            }
        }
        if !line.contains("NCCL_") || line.trim_start().starts_with('#') {
            return;
        }
        let has = |command| line.split_whitespace().any(|word| word == command);
        if has("unset") {
            self.exported.retain(|name, _| !line.split([' ', ';']).any(|word| word == name));
        }
        let variables = if has("export") { &mut self.exported } else { &mut self.variables };
        let set = line.split_whitespace().filter_map(tuning_variable);
        variables.extend(set.map(|(name, value)| (name.to_owned(), excerpt(value))));
    }

    /// Copies what is known into a run that has just begun.
    pub(super) fn apply_to(&mut self, draft: &mut RunDraft) {
        draft.hinted = self.program.take();
        for (name, value) in self.exported.iter().chain(&std::mem::take(&mut self.variables)) {
            draft.settings.set(name, value);
        }
    }
}
