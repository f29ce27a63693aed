//! Bucket sizes in each framework's own option and unit. With none, the text changes nothing.

use serde_json::{Map, json};

use crate::{Buckets, Framework, Invalid, Profile, Size};

/// The buckets for `framework` in `profiles`, which are newest first and have only the job's workloads.
pub(super) fn choose<'a>(
    profiles: impl Iterator<Item = &'a Profile>,
    framework: Framework,
) -> Result<Option<&'a Buckets>, Invalid> {
    let mut shapes = Vec::new();
    let newest = profiles.filter(|profile| {
        let is_new = !shapes.contains(&profile.shape());
        shapes.push(profile.shape());
        is_new
    });
    let found = newest
        .flat_map(|profile| profile.buckets.iter().map(move |(name, one)| (profile.shape(), name, one)));
    let found: Vec<_> = found.filter(|(.., one)| one.parallelism.frameworks().contains(&framework)).collect();
    if let [(one, first, _), (other, second, _), ..] = found[..] {
        let problem = format!(
            "{framework} takes one set of buckets, but there are those of {first} for {one} and of {second} for {other}; \
             name one workload, and the job's backend, nodes and ranks"
        );
        return Err(Invalid::new("workload", problem));
    }
    Ok(found.first().map(|(.., buckets)| *buckets))
}

pub(super) fn render(buckets: Option<&Buckets>, framework: Framework) -> String {
    let [reduce, gather] = buckets.map_or([None; 2], |buckets| [buckets.bytes, buckets.gather_bytes]);
    let elements = |size: Size| size.0.div_ceil(buckets.map_or(1, |buckets| buckets.datatype.bytes() as u64));
    let text = match (framework, reduce) {
        (Framework::Ddp, Some(Size(bytes))) if bytes.is_multiple_of(1 << 20) => {
            json!({"bucket_cap_mb": bytes >> 20}).to_string()
        }
        (Framework::Ddp, Some(Size(bytes))) => {
            json!({"bucket_cap_mb": bytes as f64 / f64::from(1 << 20)}).to_string()
        }
        (Framework::Ddp, None) => "{}".into(),
        (Framework::DeepSpeed, _) => {
            // Stages 1 and 2 gather by the second of these, and stage 3 by the third.
            let options = [
                ("reduce_bucket_size", reduce),
                ("allgather_bucket_size", gather),
                ("stage3_prefetch_bucket_size", gather),
            ];
            let given =
                options.into_iter().filter_map(|(name, size)| Some((name.into(), elements(size?).into())));
            json!({"zero_optimization": Map::from_iter(given)}).to_string()
        }
        // Without the first flag it ignores the second.
        (Framework::Megatron, Some(size)) => {
            format!("--overlap-grad-reduce --ddp-bucket-size {}", elements(size))
        }
        (Framework::Megatron, None) => String::new(),
        (Framework::Horovod, Some(Size(bytes))) => format!("export HOROVOD_FUSION_THRESHOLD={bytes}"),
        (Framework::Horovod, None) => "# No bucket size is published, so Horovod keeps its own.".into(),
    };
    text + "\n"
}
