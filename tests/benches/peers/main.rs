//! The engine against Intel MPI, Open MPI, MPICH and the machine's memory. It fails if a target is missed.
//!
//!     cargo bench -p ringtune-peers [-- CASE... --sizes 8,1M --collectives AllReduce,Reduce --peer Intel
//!                                       --launches 3 --turns 3 --try CANDIDATE...]
//!
//! Each `--try`, such as `'{algorithm: Ring, chunkBytes: 32Ki}'`, adds a contender to the cases against MPI. The
//! libraries are installed with micromamba and pip, unless `OPEN_MPI_PREFIX`, `MPICH_PREFIX` and `INTEL_MPI_PREFIX` name
//! them.

mod against_mpi;
mod cases;
mod job;
mod library;
mod plan;
mod race;
mod rank;
mod request;
mod streaming_add;
mod table;

use std::process::ExitCode;

use cases::{ALL_COLLECTIVES, CASES, Case};
use plan::Plan;
use race::Effort;
use ringtune_core::{Size, read_document};

fn read_arguments(arguments: Vec<String>) -> Result<(Vec<&'static Case>, Plan), String> {
    let (mut cases, effort) = (Vec::new(), Effort { launches: 3, turns_per_launch: 3 });
    let mut plan = Plan { sizes: None, collectives: None, peer: String::new(), effort, tries: Vec::new() };
    // Cargo adds this flag.
    let mut words = arguments.into_iter().filter(|word| word != "--bench");
    while let Some(word) = words.next() {
        let mut value = || words.next().ok_or(format!("{word} needs a value"));
        let count = |text: String| {
            text.parse().ok().filter(|count| *count > 0).ok_or(format!("{word} needs a number from 1"))
        };
        match word.as_str() {
            "--sizes" => {
                let bytes = |size: &str| match size.parse()? {
                    Size(bytes @ 8..=0x4000_0000) if bytes % 8 == 0 => Ok(bytes as usize),
                    size => Err(format!("--sizes: {size} is not a multiple of 8 from 8 to 1Gi")),
                };
                plan.sizes = Some(value()?.split(',').map(bytes).collect::<Result<_, _>>()?);
            }
            "--collectives" => {
                let collective = |name: &str| {
                    let known = name.parse().ok().filter(|one| ALL_COLLECTIVES.contains(one));
                    known.ok_or(format!("--collectives: {name:?} is not one of {ALL_COLLECTIVES:?}"))
                };
                plan.collectives = Some(value()?.split(',').map(collective).collect::<Result<_, _>>()?);
            }
            "--peer" => plan.peer = value()?,
            "--launches" => plan.effort.launches = count(value()?)?,
            "--turns" => plan.effort.turns_per_launch = count(value()?)?,
            "--try" => {
                plan.tries
                    .push(read_document(value()?.as_bytes()).map_err(|error| format!("--try: {error}"))?);
            }
            name => cases.push(CASES.iter().find(|case| case.name == name).ok_or_else(|| {
                let names: Vec<_> = CASES.iter().map(|case| case.name).collect();
                format!("unknown case {name:?}; choose from {}", names.join(", "))
            })?),
        }
    }
    Ok((if cases.is_empty() { CASES.iter().filter(|case| case.is_usual).collect() } else { cases }, plan))
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    if arguments.first().is_some_and(|word| word == "rank") {
        rank::serve(&arguments[1..]);
        return ExitCode::SUCCESS;
    }
    let (cases, plan) = match read_arguments(arguments) {
        Ok(read) => read,
        Err(problem) => {
            eprintln!("{problem}");
            return ExitCode::from(2);
        }
    };
    let processors = std::fs::read_to_string("/proc/cpuinfo").unwrap();
    let model = processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    println!(
        "{}, {} cores, {}.",
        model.map_or("An unnamed processor", |(_, name)| name),
        rank::cores().len(),
        ringtune_engine::instruction_set()
    );
    println!(
        "Inputs are rewritten before each call. Each figure is a median, and brackets hold its quartiles."
    );
    let missed: Vec<_> = cases.iter().filter(|case| !case.run(&plan)).map(|case| case.name).collect();
    if !missed.is_empty() {
        println!("\nMissed: {}", missed.join(", "));
    }
    ExitCode::from(u8::from(!missed.is_empty()))
}
