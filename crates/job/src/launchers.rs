//! Launchers that start ranks on other hosts without their own environment.
//!
//! Under `exec`, such a launcher would tune only the ranks on its own host, and the job would hang. So `exec`
//! refuses it, and shows the command that puts an `exec` before each rank.

use std::io::Read;
use std::path::Path;

/// Programs that run the command in their arguments.
const WRAPPERS: &str = "! command conda do elif else env eval exec if ionice micromamba nice nohup numactl pixi poetry \
                        run setsid stdbuf sudo taskset then time timeout tini until uv while {";
const SHELLS: &str = ". ash bash dash ksh sh source zsh";
const LAUNCHERS: &str = "clush deepspeed horovodrun mpiexec mpirun mpirun_rsh orterun oshrun pdsh prterun";
/// The launchers' common options that take no value, and those that take two. Any other is taken to have one.
const SWITCHES: &str = "allow-run-as-root autotune b display-allocation display-map display-topo gloo genvall l module mpi no_local_rank \
                        no_python no_ssh_check nooversubscribe oversubscribe prepend-rank q quiet report-bindings \
                        force_multi tag-output timestamp-output use-hwthread-cpus v verbose";
const PAIRS: &str = "env genv gmca mca omca pmixmca prtemca";
/// Scripts that run scripts are followed this deep.
const MAX_DEPTH: u32 = 4;
const MAX_SCRIPT_BYTES: u64 = 256 << 10;

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// Without its directory or a suffix, as in `/usr/bin/mpirun.openmpi`.
fn program_name(word: &str) -> &str {
    let file = word.rsplit('/').next().unwrap_or(word);
    let file = if file == "ds" { "deepspeed" } else { file };
    file.strip_suffix(".openmpi")
        .or(file.strip_suffix(".mpich"))
        .or(file.strip_suffix(".hydra"))
        .unwrap_or(file)
}

/// If `command` starts such a launcher, the launcher's line with the words of `exec` before each rank's program.
pub(crate) fn corrected(command: &[String], exec: &[String]) -> Option<String> {
    let launch = find(command, 0)?;
    let is_deepspeed = program_name(&launch[0]) == "deepspeed";
    let (mut line, mut rest) = (vec![launch[0].clone()], &launch[1..]);
    // MPI takes several programs, with colons between.
    while !rest.is_empty() {
        let (options, program) = rest.split_at(count_options(rest));
        let end = program.iter().position(|word| word == ":").map_or(program.len(), |colon| colon + 1);
        let has = |option: &str| options.iter().any(|word| word == option);
        let own = options
            .iter()
            .filter(|word| !is_deepspeed || !is_in("--module --no_python --no_local_rank", word));
        line.extend(own.cloned());
        line.extend(
            ["--no_python", "--no_local_rank"].map(String::from).into_iter().filter(|_| is_deepspeed),
        );
        line.extend_from_slice(exec);
        if is_deepspeed && !has("--no_python") {
            line.extend(["python".into()].into_iter().chain(has("--module").then(|| "-m".into())));
        }
        line.extend_from_slice(&program[..end]);
        rest = &program[end..];
    }
    // A word from a script may be a variable, which has to stay one.
    let quoted = |word: &String| match word.contains('$') {
        true => format!("\"{word}\""),
        false => shlex::try_quote(word).map_or(word.clone(), String::from),
    };
    Some(Vec::from_iter(line.iter().map(quoted)).join(" "))
}

fn count_options(words: &[String]) -> usize {
    let mut count = 0;
    while let Some(option) = words.get(count).and_then(|word| word.strip_prefix('-')) {
        count += match option.trim_start_matches('-') {
            name if name.is_empty() || name.contains('=') || is_in(SWITCHES, name) => 1,
            name if is_in(PAIRS, name) => 3,
            _ => 2,
        };
    }
    // The last word is no value, or there would be no program.
    count.min(words.len().saturating_sub(1))
}

/// The first launcher that `command` runs without an `exec` of its own, with its arguments.
fn find(command: &[String], depth: u32) -> Option<Vec<String>> {
    let is_assignment = |word: &&String| word.split_once('=').is_some_and(|(name, _)| !name.contains('/'));
    let keywords = command.iter().take_while(|word| is_in("export local readonly", word)).count();
    let (assignments, mut command) =
        command[keywords..].split_at(command[keywords..].iter().take_while(is_assignment).count());
    // Scripts often build the launcher's line in a variable.
    let values = assignments.iter().filter_map(|word| shlex::split(word.split_once('=')?.1));
    let is_launch =
        |words: &Vec<String>| words.first().is_some_and(|first| is_in(LAUNCHERS, program_name(first)));
    if let Some(launch) = values.filter(is_launch).find_map(|words| find(&words, depth)) {
        return Some(launch);
    }
    if is_in(WRAPPERS, program_name(command.first()?)) {
        // Each wrapper has its own options, so any of its arguments may be the program.
        let is_lookup = command[0] == "command" && command.get(1).is_some_and(|word| word.starts_with('-'));
        let is_program = |word: &String| {
            is_in(LAUNCHERS, program_name(word))
                || (is_in(SHELLS, program_name(word)) && word != ".")
                || word.ends_with(".sh")
        };
        let start = command.iter().position(is_program).filter(|_| !is_lookup)?;
        let is_argument = command[..start]
            .iter()
            .any(|word| is_in("install which type echo", word) || word.ends_with(".py"));
        if is_argument {
            return None;
        }
        command = &command[start..];
    }
    let (name, arguments) = (program_name(&command[0]), &command[1..]);
    if is_in(LAUNCHERS, name) {
        return leaves_ranks_untuned(name, arguments).then(|| command.to_vec());
    }
    let script = match is_in(SHELLS, name) {
        _ if depth == MAX_DEPTH => return None,
        false => read_script(&command[0]).filter(|text| has_shell_line(text))?,
        true => match arguments.iter().position(|word| is_command_option(word)) {
            Some(option) => arguments.get(option + 1)?.clone(),
            None => arguments.iter().find_map(|word| read_script(word))?,
        },
    };
    commands(&script).iter().find_map(|command| find(command, depth + 1))
}

fn leaves_ranks_untuned(name: &str, arguments: &[String]) -> bool {
    let options = &arguments[..count_options(arguments)];
    let has = |option: &str| options.iter().any(|word| word.split('=').next() == Some(option));
    let has_exec = arguments
        .join(" ")
        .split_whitespace()
        .collect::<Vec<_>>()
        .array_windows()
        .any(|[program, word]| program.to_ascii_lowercase().contains("ringtune") && *word == "exec");
    // DeepSpeed stays on this host unless it has a list of others.
    let is_local = name == "deepspeed"
        && (has("--no_ssh") || !(has("--hostfile") || has("-H") || Path::new("/job/hostfile").exists()));
    let is_question =
        arguments.iter().all(|word| is_in("--version -V --help -h", word) || word.contains('>'));
    !(has_exec || is_local || is_question)
}

/// As in `-c` and `-euc`.
fn is_command_option(word: &str) -> bool {
    word.starts_with('-') && !word.starts_with("--") && word.contains('c')
}

fn has_shell_line(script: &str) -> bool {
    let line = script.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or_default();
    line.split_whitespace().any(|word| is_in(SHELLS, program_name(word)))
}

fn read_script(path: &str) -> Option<String> {
    // Opening a pipe could block, or take the job's input.
    let file = Path::new(path).is_file().then(|| std::fs::File::open(path).ok())??;
    let mut bytes = Vec::new();
    file.take(MAX_SCRIPT_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into())
}

/// The words of each simple command in `script`. Nothing is expanded.
fn commands(script: &str) -> Vec<Vec<String>> {
    let (mut texts, mut quote, mut is_comment) = (vec![String::new()], None, false);
    let script = script.replace("\r\n", "\n").replace("\\\n", " ");
    let (mut letters, mut nesting) = (script.chars(), 0);
    while let Some(letter) = letters.next() {
        let text = texts.last_mut().expect("there is always one");
        is_comment = match letter {
            '#' if quote.is_none() && (text.is_empty() || text.ends_with([' ', '\t'])) => true,
            _ => is_comment && letter != '\n',
        };
        match (quote, letter) {
            _ if is_comment => continue,
            // The spaces in `$(...)` must not split its word, and its operators end no command.
            (None, _) if nesting > 0 || (letter == '(' && text.ends_with('$')) => {
                nesting += i32::from(letter == '(') - i32::from(letter == ')');
                text.extend(['\\', letter].into_iter().filter(|_| letter != '\n'));
                continue;
            }
            (None | Some('"'), '\\') => text.extend([letter].into_iter().chain(letters.next())),
            (None, '&') if text.ends_with('>') => text.push(letter),
            (None, '\n' | ';' | '&' | '|' | '(' | ')') => texts.push(String::new()),
            _ => text.push(letter),
        }
        if matches!(letter, '\'' | '"') && quote.is_none_or(|open| open == letter) {
            quote = quote.xor(Some(letter));
        }
    }
    texts.iter().filter_map(|text| shlex::split(text)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn corrected_line(line: &str) -> Option<String> {
        corrected(&shlex::split(line).unwrap(), &["ringtune", "exec", "--"].map(String::from))
    }

    #[test]
    fn a_launcher_is_shown_with_an_exec_before_each_program() {
        for (line, expected) in [
            ("mpirun -np 16 python a.py", "mpirun -np 16 ringtune exec -- python a.py"),
            (
                "/opt/mpirun.openmpi --allow-run-as-root --mca btl self -x A a -n 1 : -np 2 b",
                "/opt/mpirun.openmpi --allow-run-as-root --mca btl self -x A ringtune exec -- a -n 1 : -np 2 ringtune exec -- b",
            ),
            (r#"sh -c 'cd "$(dirname "$0")" && mpirun -np 2 a'"#, "mpirun -np 2 ringtune exec -- a"),
            (
                "sh -c 'N=$(nproc --all) mpirun -np $(nproc --all) a'",
                "mpirun -np \"$(nproc --all)\" ringtune exec -- a",
            ),
            (r#"sh -c 'export CMD="mpirun -np 2 a"; $CMD'"#, "mpirun -np 2 ringtune exec -- a"),
            ("mpirun -np 2 --display-topo ./a", "mpirun -np 2 --display-topo ringtune exec -- ./a"),
            ("mpirun --unknown-switch ./a", "mpirun --unknown-switch ringtune exec -- ./a"),
            ("ds -H h a.py", "ds -H h --no_python --no_local_rank ringtune exec -- python a.py"),
            ("env A=1 timeout -k 5 1h mpiexec -n 2 a", "mpiexec -n 2 ringtune exec -- a"),
            (
                "bash -euc 'cd x && A=1 horovodrun -np $N python a.py | tee log'",
                "horovodrun -np \"$N\" ringtune exec -- python a.py",
            ),
            (
                "deepspeed --hostfile h a.py -v",
                "deepspeed --hostfile h --no_python --no_local_rank ringtune exec -- python a.py -v",
            ),
            ("sh -c \"echo 'a;b' # it's\nexec pdsh -w a,b ./run\"", "pdsh -w 'a,b' ringtune exec -- ./run"),
        ] {
            assert_eq!(corrected_line(line).as_deref(), Some(expected));
            assert_eq!(corrected_line(expected), None, "{expected}");
        }
    }

    #[test]
    fn a_launcher_in_a_script_is_found() {
        let script = tempfile::NamedTempFile::new().unwrap();
        let path = script.path().display();
        std::fs::write(
            &script,
            format!("#!/bin/bash\r\n# mpirun -np 1 old\r\nsh {path}\r\nmpirun \\\r\n -np 2 a\r\n"),
        )
        .unwrap();
        for line in [format!("{path} x"), format!("bash -e {path}"), format!("sh -c '. {path}'")] {
            assert_eq!(corrected_line(&line).as_deref(), Some("mpirun -np 2 ringtune exec -- a"));
        }
    }

    #[test]
    fn other_commands_pass() {
        for line in [
            "torchrun --nnodes 2 a.py --launcher mpirun x",
            "env A=1 python a.py --strategy deepspeed --hostfile h x",
            "srun python a.py",
            "deepspeed --num_gpus 8 a.py",
            "deepspeed --hostfile h --no_ssh --node_rank 0 a.py",
            "sh -c 'command -v mpirun x; mpirun --version; echo \"; mpirun a\"; uv pip install mpirun a'",
            "sh -c",
            "A=1",
        ] {
            assert_eq!(corrected_line(line), None, "{line}");
        }
    }
}
