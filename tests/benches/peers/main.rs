//! The engine against Open MPI 5, MPICH and the machine's memory. It fails if a target is missed.
//!
//!     cargo bench -p ringtune-peers [-- CASE... --sizes 8,1M --launches 5 --try CANDIDATE...]
//!
//! Each `--try`, such as `'{algorithm: Ring, chunkBytes: 32Ki}'`, adds a contender to the MPI cases.
//! The libraries are installed with micromamba, unless `OPEN_MPI_PREFIX` and `MPICH_PREFIX` name them.

mod cases;
mod job;
mod library;
mod race;
mod rank;
mod request;
mod streaming_add;

use std::process::ExitCode;

use cases::{CASES, Case, Plan};
use ringtune_core::{Size, read_document};

fn read_arguments(arguments: Vec<String>) -> Result<(Vec<&'static Case>, Plan), String> {
    let sizes = vec![8, 1 << 10, 64 << 10, 1 << 20, 16 << 20, 64 << 20];
    let (mut cases, mut plan) = (Vec::new(), Plan { sizes, launches: 5, tries: Vec::new() });
    // Cargo adds this flag.
    let mut words = arguments.into_iter().filter(|word| word != "--bench");
    while let Some(word) = words.next() {
        let mut value = || words.next().ok_or(format!("{word} needs a value"));
        match word.as_str() {
            "--sizes" => {
                let bytes = |size: &str| match size.parse()? {
                    Size(bytes @ 8..=0x4000_0000) if bytes % 8 == 0 => Ok(bytes as usize),
                    size => Err(format!("--sizes: {size} is not a multiple of 8 from 8 to 1Gi")),
                };
                plan.sizes = value()?.split(',').map(bytes).collect::<Result<_, _>>()?;
            }
            "--launches" => {
                let count = value()?.parse().ok().filter(|count| *count > 0);
                plan.launches = count.ok_or("--launches needs a number from 1")?;
            }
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
    Ok((if cases.is_empty() { CASES.iter().collect() } else { cases }, plan))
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
    println!("{} cores, {}.", rank::cores().len(), ringtune_engine::instruction_set());
    println!("Times are microseconds per call. Each figure is a median, with its quartiles.");
    let missed: Vec<_> = cases.iter().filter(|case| !case.run(&plan)).map(|case| case.name).collect();
    if !missed.is_empty() {
        println!("\nMissed: {}", missed.join(", "));
    }
    ExitCode::from(u8::from(!missed.is_empty()))
}
