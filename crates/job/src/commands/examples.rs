//! Examples at the end of a command's help, and those of the commands that a job runs.

use clap::Command;

/// What it does, and its line. The line's first word after `ringtune` says whose help shows it.
pub type Example = (&'static str, &'static str);

/// Both programs show these.
pub const JOB_EXAMPLES: &[Example] = &[
    (
        "Pin a job, and write its files",
        "ringtune fetch --url http://tuner:8080 --cluster east --job train-17 --out tuned",
    ),
    (
        "Start a job with what `fetch` wrote",
        "ringtune exec --dir tuned -- torchrun --nproc-per-node 8 train.py",
    ),
    ("Watch the ranks on this node", "ringtune watch -- torchrun --nproc-per-node 8 train.py"),
    (
        "Judge all nodes together",
        "ringtune watch --url http://tuner:8080 --cluster east --job train-17 -- python train.py",
    ),
    ("Keep the findings in a file", "ringtune collect --dir records --findings findings.json"),
    ("Copy the small program and the plugin", "ringtune install /ringtune"),
];

/// The words of the `ringtune` command in a line of a shell.
pub fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(' ').skip_while(|word| *word != "ringtune").take_while(|word| !word.starts_with(['|', '>']))
}

/// `program` with each command's `examples` after the rest of its help.
pub fn add_examples(program: Command, examples: &[Example]) -> Command {
    program.mut_subcommands(|command| {
        let own = examples.iter().filter(|(_, line)| words(line).nth(1) == Some(command.get_name()));
        let text: String = own.map(|(purpose, line)| format!("\n  # {purpose}\n  {line}")).collect();
        let rest = command.get_after_help().map_or(String::new(), |rest| format!("{rest}\n\n"));
        if text.is_empty() { command } else { command.after_help(format!("{rest}Examples:{text}")) }
    })
}
