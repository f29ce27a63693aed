//! Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Context;

/// Standard output was closed, as by `head`. That needs no message.
#[derive(Debug)]
pub struct StdoutClosed;

impl Display for StdoutClosed {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("standard output was closed")
    }
}

pub fn print(line: impl Display) -> anyhow::Result<()> {
    check_written(writeln!(io::stdout(), "{line}"))
}

/// For a write to standard output.
pub fn check_written(result: io::Result<()>) -> anyhow::Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(anyhow::Error::msg(StdoutClosed)),
        result => result.context("cannot write to standard output"),
    }
}

pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    print(serde_json::to_string_pretty(value)?)
}

pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// The line that is typed in answer to `question`.
pub fn ask(question: &str) -> anyhow::Result<String> {
    let mut answer = String::new();
    write!(io::stderr(), "{question}")?;
    io::stdin().read_line(&mut answer).context("cannot read the answer")?;
    Ok(answer.trim().into())
}

/// `text` as one word for a shell, for commands that are printed to be copied.
pub fn shell_word(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| format!("{text:?}"), String::from)
}
