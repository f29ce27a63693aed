//! The engine on GPUs against NCCL, and its reduction against the GPU's own copy.
//!
//! `gpu-benchmark [SIZE]` goes up to that size, or 256Mi. The comparison with NCCL needs two GPUs or more, and
//! `ringtune` on the path. `gpu-benchmark --count` only prints the number of GPUs.

use std::process::{Command, ExitCode};

use ringtune_engine::cuda::cudarc::driver::sys::CUevent_flags::CU_EVENT_DEFAULT;
use ringtune_engine::cuda::cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtr};
use ringtune_engine::cuda::{self, Region};
use ringtune_engine::{Communicator, DataType, Options, Size, UniqueId};
use serde_json::Value;

const ROUNDS: usize = 9;
const DEFAULT_SIZE: &str = "256Mi";

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() -> ExitCode {
    if let Err(problem) = cuda::start_driver() {
        eprintln!("{problem}");
        return ExitCode::FAILURE;
    }
    let (gpus, argument) = (CudaContext::device_count().unwrap().min(8), std::env::args().nth(1));
    if argument.as_deref() == Some("--count") {
        println!("{gpus}");
        return ExitCode::SUCCESS;
    }
    let Ok(size) = argument
        .as_deref()
        .unwrap_or(DEFAULT_SIZE)
        .parse::<Size>()
        .inspect_err(|problem| eprintln!("{problem}"))
    else {
        return ExitCode::FAILURE;
    };
    let context = CudaContext::new(0).unwrap();
    println!("{gpus} x {}\n", context.name().unwrap());
    compare_with_copy(&context.new_stream().unwrap(), size);
    if gpus < 2 {
        println!("Ranks that share a GPU would time each other, so NCCL is not compared.");
    } else {
        compare_with_nccl(gpus, size);
    }
    ExitCode::SUCCESS
}

/// A reduction reads two buffers and writes one, and a copy reads one and writes one.
fn compare_with_copy(stream: &std::sync::Arc<CudaStream>, size: Size) {
    let (options, bytes) = (Options::default(), size.0 as usize);
    let mut host = Communicator::connect(&UniqueId::local().unwrap(), 0, 1, &options).unwrap();
    let mut communicator = cuda::Communicator::new(&mut host, 0, &options).unwrap();
    let [input, mut output] = [(); 2].map(|()| stream.clone_htod(&vec![0_u8; bytes]).unwrap());
    let region = |slice: &CudaSlice<u8>| Region { address: slice.device_ptr(stream).0, bytes };
    let regions = [region(&input), region(&output)];
    let millis = |work: &mut dyn FnMut()| {
        work();
        let start = stream.record_event(Some(CU_EVENT_DEFAULT)).unwrap();
        (0..4).for_each(|_| work());
        f64::from(start.elapsed_ms(&stream.record_event(Some(CU_EVENT_DEFAULT)).unwrap()).unwrap()) / 4.0
    };
    println!("| Sum of {size} | Reduction (GB/s) | Copy (GB/s) | Share |\n|---|---|---|---|");
    for datatype in [DataType::F32, DataType::Bf16, DataType::F16] {
        let round = |_| {
            let reducing = millis(&mut || {
                // SAFETY: the slices outlive the call, and only this stream uses them.
                unsafe { communicator.accumulate(datatype, regions[0], regions[1], stream.cu_stream()) }
                    .unwrap()
            });
            let copying = millis(&mut || stream.memcpy_dtod(&input, &mut output).unwrap());
            [3.0 / reducing, 2.0 / copying].map(|passes| passes * bytes as f64 / 1e6)
        };
        let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
        let of = |figure: fn(&[f64; 2]) -> f64| median(rounds.iter().map(figure).collect());
        println!(
            "| {datatype} | {:.0} | {:.0} | {:.0}% |",
            of(|pair| pair[0]),
            of(|pair| pair[1]),
            100.0 * of(|pair| pair[0] / pair[1])
        );
    }
    communicator.synchronize().unwrap();
    println!();
}

fn compare_with_nccl(gpus: i32, size: Size) {
    let times = |backend| {
        let line = format!(
            "bench all_reduce --backend {backend} --ranks {gpus} -b 1K -e {size} -f 4 -d bf16 --json --log warn"
        );
        let output = Command::new("ringtune")
            .args(line.split(' '))
            .stderr(std::process::Stdio::inherit())
            .output()
            .unwrap();
        assert!(output.status.success(), "{line} failed");
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        let row = |row: &Value| (row["bytes"].as_u64().unwrap(), row["timeUs"].as_f64().unwrap());
        report["rows"].as_array().unwrap().iter().map(row).collect::<Vec<_>>()
    };
    let rounds: Vec<_> = (0..ROUNDS).map(|_| ["cuda", "nccl"].map(times)).collect();
    println!(
        "| AllReduce, bf16, {gpus} ranks | ringtune (µs) | NCCL (µs) | NCCL's time over ours |\n|---|---|---|---|"
    );
    for (index, (bytes, _)) in rounds[0][0].iter().enumerate() {
        let of = |figure: fn(f64, f64) -> f64| {
            median(rounds.iter().map(|[ours, theirs]| figure(ours[index].1, theirs[index].1)).collect())
        };
        let (ours, theirs, ratio) =
            (of(|ours, _| ours), of(|_, theirs| theirs), of(|ours, theirs| theirs / ours));
        println!("| {} | {ours:.1} | {theirs:.1} | {ratio:.2} |", Size(*bytes));
    }
}
