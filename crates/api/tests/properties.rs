//! Seeded damage to sample files.

mod invariants;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use ringtune_api::Sweep;
use ringtune_core::Profile;

const SWEEPS: &[&str] = &[
    include_str!("samples/sweeps/nccl.yaml"),
    include_str!("samples/sweeps/tensors.json"),
    include_str!("../../../examples/sweep.yaml"),
];
const PROFILES: &[&str] =
    &[include_str!("samples/profiles/cpu.yaml"), include_str!("samples/profiles/nccl.json")];
const WORDS: &[&str] = &[
    "0",
    "1",
    "2",
    "3",
    "-1",
    "64",
    "16384",
    "4294967295",
    "18446744073709551615",
    "1Ti",
    "256Gi",
    ".nan",
    "null",
    "[]",
    "{}",
    "\"\\0\"",
    "\"\\e\"",
    "é",
    "&team",
    "*team",
    "!tag",
    "Barrier",
    "SendRecv",
    "Cuda",
    "Nccl",
    "Expert",
];

/// One of `samples`, with some of its values replaced, and perhaps one byte.
fn damaged(samples: &'static [&str]) -> impl Strategy<Value = Vec<u8>> {
    let edits = prop::collection::vec((any::<Index>(), select(WORDS)), 1..3);
    (select(samples), edits, prop::option::weighted(0.2, any::<(Index, u8)>())).prop_map(
        |(sample, edits, noise)| {
            let mut text = sample.to_owned();
            for (place, word) in edits {
                let starts = Vec::from_iter(text.match_indices(": ").map(|(at, _)| at + 2));
                let start = text.len() - text[*place.get(&starts)..].trim_start_matches('[').len();
                let length = text[start..].find([',', ']', '}', '\n']).unwrap_or_default();
                text.replace_range(start..start + length, word);
            }
            let mut bytes = text.into_bytes();
            if let Some((place, byte)) = noise {
                *place.get_mut(&mut bytes) = byte;
            }
            bytes
        },
    )
}

#[test]
fn the_samples_are_valid_before_they_are_damaged() {
    for sample in SWEEPS {
        Sweep::read(sample.as_bytes()).unwrap();
        invariants::sweep(sample.as_bytes());
    }
    for sample in PROFILES {
        Profile::read_all(sample.as_bytes()).unwrap();
        invariants::profiles(sample.as_bytes());
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(2000)
    })]

    #[test]
    fn a_damaged_sweep_is_refused_or_can_be_searched(bytes in damaged(SWEEPS)) {
        invariants::sweep(&bytes);
    }

    #[test]
    fn damaged_profiles_are_refused_or_can_be_applied(bytes in damaged(PROFILES)) {
        invariants::profiles(&bytes);
    }
}
