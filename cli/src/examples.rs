//! The examples at the end of each command's help.

use clap::Command;
use ringtune_job::commands::examples::{Example, JOB_EXAMPLES, add_examples};

const EXAMPLES: &[Example] = &[
    ("Tune four ranks on this machine, for half a minute", "ringtune tune --ranks 4 --budget 30"),
    (
        "Tune NCCL on four nodes; start it on each",
        "ringtune tune --backend Nccl --nodes 4 --ranks-per-node 8",
    ),
    ("Run a Sweep file, and publish under another name", "ringtune tune sweep.yaml --cluster east"),
    ("Go on after an interruption", "ringtune tune --resume"),
    ("Check this machine", "ringtune check"),
    (
        "Measure every pair of 16 nodes; start it on each",
        "ringtune check --nodes 16 --backend Nccl --thorough",
    ),
    ("Time sizes from 1 KiB to 16 MiB on four ranks", "ringtune bench all_reduce --ranks 4 -b 1K -e 16M"),
    ("Time a tuned profile", "ringtune bench all_gather --ranks 2 --profile profile.json"),
    ("See the rule for 1 MiB, and what it beat", "ringtune explain all_reduce 1Mi"),
    (
        "The same for one of several shapes",
        "ringtune explain all_reduce 64Mi --cluster east --nodes 4 --ranks 32",
    ),
    ("Hold the latest sweep against the one before it", "ringtune compare"),
    ("Compare two that `ringtune sweeps` lists", "ringtune compare 3f9a1c07 b84e52d1"),
    ("Scale the latest sweep's links to 4096 ranks", "ringtune predict all_reduce 64Mi --ranks 4096"),
    (
        "Price links that you state",
        "ringtune predict all_gather 1Gi --ranks 512 --latency 5us --bandwidth 200Gbit/s",
    ),
    ("Write the latest sweep to report.html", "ringtune report"),
    ("Write the latest check of the fabric", "ringtune report --check --out fabric.html"),
    (
        "See what the search finds in 400 noisy samples",
        "ringtune replay grid.csv --measurements 400 --noise 0.03",
    ),
    ("See what some logs hold", "ringtune import --dry-run default.log tree.log"),
    ("Store them as a sweep", "ringtune import default.log tree.log --cluster east --name acceptance"),
    ("Show this machine", "ringtune topo"),
    ("Draw the one in NCCL's topology file", "ringtune topo topo.xml --svg topo.svg"),
    ("Read a folder of logs and dumps", "ringtune doctor logs/"),
    ("Fail a script on any warning", "ringtune doctor train.log --fail-on warning"),
    ("See the clusters in the local database", "ringtune clusters"),
    ("See a tuner's", "ringtune clusters --url http://tuner:8080"),
    ("List the latest sweeps of one cluster", "ringtune sweeps --cluster east"),
    ("See one sweep's results, and what it changed", "ringtune sweeps 3f9a1c07"),
    ("List a cluster's revisions", "ringtune revisions --cluster east"),
    ("See what revision 5 changed, and who runs with it", "ringtune revisions 5 --cluster east"),
    ("List watched jobs, and where their time goes", "ringtune jobs --cluster east --url http://tuner:8080"),
    ("See which jobs hold which revision", "ringtune jobs --pinned --cluster east"),
    ("See one job, and save its dumps", "ringtune jobs train-17 --cluster east --dumps dumps/"),
    ("Approve revision 6", "ringtune approve 6 --cluster east"),
    ("Approve a held sweep at a tuner", "ringtune approve 3f9a1c07 --url http://tuner:8080"),
    ("Go back one revision", "ringtune rollback --cluster east"),
    ("See what going back to revision 3 would change", "ringtune rollback 3 --cluster east --dry-run"),
    ("See what would change", "ringtune undo 3f9a1c07 --dry-run"),
    ("Undo a sweep at a tuner", "ringtune undo 3f9a1c07 --url http://tuner:8080"),
    ("Delete a sweep, after being asked", "ringtune delete-sweep 3f9a1c07"),
    ("The same in a script", "ringtune delete-sweep 3f9a1c07 --yes --json"),
    ("See what would go", "ringtune delete-cluster east --dry-run"),
    ("Delete a cluster at a tuner", "ringtune delete-cluster east --url http://tuner:8080"),
    ("Save a cluster of the local database", "ringtune export-cluster local --out local.jsonl"),
    (
        "Save a tuner's, compressed",
        "ringtune export-cluster east --url http://tuner:8080 --out - | gzip >east.jsonl.gz",
    ),
    ("Bring a cluster to a tuner", "ringtune import-cluster local.jsonl --url http://tuner:8080"),
    (
        "Read a compressed one into a new database",
        "zcat east.jsonl.gz | ringtune import-cluster - --data-dir copy",
    ),
    ("Show the local results at http://127.0.0.1:8080", "ringtune serve"),
    ("Serve other hosts over TLS", "ringtune serve --listen :8443 --tls-cert tls.crt --tls-key tls.key"),
    (
        "Measure as the second node of a sweep",
        "ringtune agent --url http://tuner:8080 --sweep 3f9a1c07 --node 1 --master-addr node0",
    ),
    ("Check every GPU backend", "ringtune selftest"),
    ("Check only NCCL", "ringtune selftest --backend Nccl --json"),
    ("As the chart starts it", "ringtune operator --config operator.yaml --url http://tuner:8080"),
    (
        "Complete in every new bash",
        "ringtune completions bash >~/.local/share/bash-completion/completions/ringtune",
    ),
];

/// `program` with each command's examples after the rest of its help.
pub fn add(program: Command) -> Command {
    add_examples(add_examples(program, EXAMPLES), JOB_EXAMPLES)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;
    use ringtune_job::commands::examples::words;

    use super::*;

    #[test]
    fn every_command_has_examples_and_each_one_parses() {
        let program = add(crate::Arguments::command());
        for (_, line) in EXAMPLES.iter().chain(JOB_EXAMPLES) {
            program
                .clone()
                .try_get_matches_from(words(line))
                .unwrap_or_else(|error| panic!("{line}: {error}"));
        }
        for command in program.get_subcommands().filter(|command| !command.is_hide_set()) {
            let (name, help) = (command.get_name(), command.clone().render_help().to_string());
            assert!(help.contains("Examples:\n  # ") && help.contains(&format!("ringtune {name}")), "{help}");
        }
    }
}
