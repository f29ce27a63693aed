//! Made-up output of nccl-tests.

/// A run of `all_reduce_perf` on one node's 8 GPUs, with these sizes and times in microseconds.
/// NCCL's log says that it ran under `variables`, which are `NAME=value` words.
pub fn all_reduce_output(variables: &str, rows: &[(u64, f64)]) -> String {
    let mut text = "# nccl-tests version 2.17.8 nccl-headers=22902 nccl-library=22902
# Collective test starting: all_reduce_perf
# nThread 1 nGpus 8 minBytes 8 maxBytes 8589934592 step: 2(factor) warmup iters: 1 iters: 20 agg iters: 1 validation: 1 graph: 0
#
# Using devices
"
    .to_owned();
    for rank in 0..8 {
        text += &format!(
            "#  Rank  {rank} Group  0 Pid     71 on     birch device  {rank} [0000:1{rank}:00] Made-up GPU\n"
        );
    }
    for (name, value) in variables.split_whitespace().filter_map(|word| word.split_once('=')) {
        text += &format!("birch:71:71 [0] NCCL INFO {name} set by environment to {value}\n");
    }
    text += "#       size         count      type   redop    root     time   algbw   busbw  #wrong     time   algbw   busbw  #wrong\n";
    for (bytes, micros) in rows {
        let algbw = *bytes as f64 / micros / 1e3;
        let figures = format!("{micros:8.2}  {algbw:6.2}  {:6.2}       0", algbw * 1.75);
        text += &format!("{bytes:12}  {:12}     float     sum      -1 {figures} {figures}\n", bytes / 4);
    }
    text + "# Out of bounds values : 0 OK\n"
}
