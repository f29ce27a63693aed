//! `ringtune completions`.

use std::any::TypeId;
use std::ffi::OsString;
use std::fmt::Display;
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{Arg, Command, ValueHint};
use ringtune_core::{Algorithm, Backend, Collective, DataType, Format, Protocol, ReduceOp, Transport};
use ringtune_diagnosis::Severity;
use tracing::level_filters::LevelFilter;

use crate::console;

pub fn print(shell: clap_complete::Shell, program: Command) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut with_values(program), "ringtune", &mut script);
    console::print(String::from_utf8(script)?.trim_end())
}

/// The real parsers take a word in any spelling, so they cannot list their values. These stand in for them.
fn with_values(command: Command) -> Command {
    command.mut_subcommands(with_values).mut_args(|argument| {
        if !argument.get_action().takes_values() || !argument.get_possible_values().is_empty() {
            return argument;
        }
        let (values, hint) = (values(&argument), hint(&argument));
        match values {
            // clap's names last as long as the program.
            Some(values) => {
                argument.value_parser(PossibleValuesParser::new(values.into_iter().map(|one| &*one.leak())))
            }
            None => argument.value_hint(hint),
        }
    })
}

fn is<T: 'static>(argument: &Arg) -> bool {
    argument.get_value_parser().type_id() == TypeId::of::<T>()
}

/// Each is spelt as the help spells it.
fn values(argument: &Arg) -> Option<Vec<String>> {
    fn named<T: Display + 'static>(
        argument: &Arg,
        all: &[T],
        spell: fn(&str) -> String,
    ) -> Option<Vec<String>> {
        is::<T>(argument).then(|| all.iter().map(|one| spell(&one.to_string())).collect())
    }
    let levels =
        [LevelFilter::OFF, LevelFilter::ERROR, LevelFilter::WARN, LevelFilter::INFO, LevelFilter::DEBUG];
    named(argument, Backend::ALL, str::to_owned)
        .or_else(|| named(argument, Algorithm::ALL, str::to_owned))
        .or_else(|| named(argument, Protocol::ALL, str::to_owned))
        .or_else(|| named(argument, Collective::ALL, snake_case))
        .or_else(|| named(argument, Transport::ALL, str::to_lowercase))
        .or_else(|| named(argument, DataType::ALL, str::to_lowercase))
        .or_else(|| named(argument, ReduceOp::ALL, str::to_lowercase))
        .or_else(|| named(argument, Format::ALL, str::to_lowercase))
        .or_else(|| named(argument, Severity::ALL, str::to_lowercase))
        .or_else(|| named(argument, &levels, str::to_lowercase))
}

/// As nccl-tests names collectives.
fn snake_case(name: &str) -> String {
    let words: String = name
        .chars()
        .flat_map(|letter| letter.is_uppercase().then_some('_').into_iter().chain([letter]))
        .collect();
    words.trim_start_matches('_').to_lowercase()
}

/// Without a hint, shells offer file names for everything.
fn hint(argument: &Arg) -> ValueHint {
    let is_folder = argument.get_value_names().is_some_and(|names| names[0] == "DIR");
    match is::<PathBuf>(argument) || is::<OsString>(argument) {
        true if is_folder => ValueHint::DirPath,
        true => ValueHint::AnyPath,
        false => ValueHint::Other,
    }
}
