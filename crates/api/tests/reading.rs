//! Sweep files, profiles and sizes, as people write them.

use proptest::prelude::*;
use ringtune_api::Sweep;
use ringtune_core::{Algorithm, Collective, DataType, Profile, Size};

const SWEEP: &str = "\
apiVersion: ringtune.dev/v1alpha1
kind: Sweep
metadata: {name: four}
spec:
  cluster: lab
  ranksPerNode: 3
  collectives: [AllReduce, AllGather]
  sizes: {min: 1Ki, max: 20Ki}
";

const PROFILE: &str = "\
backend: cpu
nodes: 1
ranks: 2
rules:
  - {collective: all_reduce, minBytes: 1Ki, maxBytes: 4095, algorithm: ring}
  - {collective: all-reduce, minBytes: 4Ki, maxBytes: 1MiB, algorithm: TREE, channels: 2}
";

fn profile(text: &str) -> Profile {
    Profile::read_all(text.as_bytes()).unwrap().remove(0)
}

#[test]
fn sizes_are_binary_in_every_spelling() {
    for text in ["64M", "64Mi", "64MiB", "64mb", "64 MiB", "67108864", "0.0625G", "65536k"] {
        assert_eq!(text.parse(), Ok(Size(64 << 20)), "{text}");
    }
    for text in ["", "M", "-1", "1.000", "1,024", "1e6", "0.3K", "64X", "1.2.3M", "99999999999T"] {
        assert!(text.parse::<Size>().is_err(), "{text}");
    }
}

#[test]
fn words_take_any_case_and_separator() {
    for text in ["AllReduce", "all_reduce", "all-reduce", "ALLREDUCE"] {
        assert_eq!(text.parse(), Ok(Collective::AllReduce));
    }
    assert_eq!("bfloat16".parse(), Ok(DataType::Bf16));
    assert_eq!("recursive-halving-doubling".parse(), Ok(Algorithm::HalvingDoubling));
}

#[test]
fn a_sweep_measures_its_series_and_its_last_size() {
    let spec = Sweep::read(SWEEP.as_bytes()).unwrap().spec;
    assert_eq!(spec.sizes_for(spec.tuned_groups()[0], Collective::AllReduce), [1024, 4096, 16384, 20480]);
    assert_eq!(spec.sizes_for(spec.tuned_groups()[0], Collective::AllGather), [1008, 4080, 16368, 20448]);
}

#[test]
fn saved_variants_read_as_the_clean_file() {
    let clean = Sweep::read(SWEEP.as_bytes()).unwrap();
    let utf16 = format!("\u{feff}{SWEEP}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants: [Vec<u8>; 7] = [
        SWEEP.replace('\n', "\r\n").into(),
        format!("\u{feff}{SWEEP}").into(),
        format!("\u{feff}---\r\n{}---\r\n", SWEEP.replace('\n', "\r\n")).into(),
        SWEEP.replace("ranksPerNode", "ranks_per_node").into(),
        serde_json::to_string_pretty(&clean).unwrap().replace("  ", "\t").into(),
        ringtune_core::to_yaml(&clean).unwrap().into(),
        utf16,
    ];
    for variant in variants {
        assert_eq!(Sweep::read(&variant).as_ref(), Ok(&clean), "{}", String::from_utf8_lossy(&variant));
    }
}

#[test]
fn a_bad_sweep_names_the_field_and_the_choices() {
    let cases = [
        ("cluster: lab", "clustr: lab", "spec.clustr", "`cluster`"),
        ("cluster: lab", "cluster: ../x", "spec.cluster", "letters, digits"),
        ("cluster: lab", "backend: Tpu", "spec.backend", "Cpu, Cuda, Nccl"),
        ("cluster: lab", "datatype: 8", "spec.datatype", "F16, Bf16"),
        ("cluster: lab", "budgetSeconds: -1", "spec.budgetSeconds", "whole number"),
        ("cluster: lab", "ranks_per_node: 4", "spec", "duplicate field `ranksPerNode`"),
        ("cluster: lab", "search: {channels: [1, 99]}", "spec.search.channels[1]", "1 to 16"),
        ("cluster: lab", "search: {channels: []}", "spec.search.channels", "1 to 32 values"),
        ("cluster: lab", "search: {algorithms: [Tree]}", "spec.search.algorithms", "none for AllGather"),
        ("cluster: lab", "search: {algorithms: [Ring, Chain]}", "spec.search.algorithms", "Chain fits none"),
        ("ranksPerNode: 3", "ranksPerNode: 1", "spec.ranksPerNode", "2 to 256"),
        ("AllGather]", "Gather]", "spec.collectives[1]", "AllReduce, ReduceScatter"),
        ("AllGather]", "all_reduce]", "spec.collectives[1]", "listed twice"),
        ("min: 1Ki", "min: 1Mi", "spec.sizes.min", "above max"),
        ("min: 1Ki", "min: 0", "spec.sizes.min", "1 to 20Ki"),
        ("min: 1Ki", "min: lots", "spec.sizes.min", "64Ki"),
        ("min: 1Ki, max: 20Ki", "min: 8, max: 32", "spec.sizes.max", "16 bytes for each rank"),
        ("{min: 1Ki, max: 20Ki}", "[1Ki, 20Ki]", "spec.sizes", "min, max, factor"),
        ("kind: Sweep", "kind: Job", "kind", "expected Sweep"),
        ("kind: Sweep", "kind: Sweep\nkind: Sweep", "", "duplicate"),
        ("apiVersion", "```yaml\napiVersion", "", "Line 1 is a Markdown fence"),
        ("  cluster", "\tcluster", "", "Line 5 is indented with a tab"),
        ("kind: ", "kind:\u{a0}", "", "Line 2 has a no-break space"),
        ("spec:", "---\nspec:", "", "several YAML documents"),
    ];
    for (from, to, field, hint) in cases {
        let invalid = Sweep::read(SWEEP.replace(from, to).as_bytes()).unwrap_err();
        assert_eq!(invalid.field, field, "{invalid}");
        assert!(invalid.problem.contains(hint), "{invalid}");
    }
}

#[test]
fn rule_bounds_are_inclusive_and_nothing_else_is_touched() {
    let profile = profile(PROFILE);
    let chosen = |collective, bytes| profile.rule_for(collective, bytes).map(|rule| rule.algorithm);
    let found =
        [1023, 1024, 4095, 4096, 1 << 20, (1 << 20) + 1].map(|bytes| chosen(Collective::AllReduce, bytes));
    let (ring, tree) = (Some(Algorithm::Ring), Some(Algorithm::Tree));
    assert_eq!(found, [None, ring, ring, tree, tree, None]);
    assert_eq!(chosen(Collective::AllGather, 2048), None);
}

#[test]
fn a_bad_profile_names_the_field() {
    let cases = [
        ("maxBytes: 4095", "maxBytes: 4Ki", "rules[1]", "overlaps rules[0] at 4096"),
        ("maxBytes: 4095", "maxBytes: 8", "rules[0].minBytes", "above maxBytes"),
        ("ring", "chain", "rules[0].algorithm", "choose from Ring, Tree"),
        ("channels: 2", "chanels: 2", "rules[1].chanels", "`channels`"),
        ("channels: 2", "channels: 0", "rules[1].channels", "1 to 16"),
        ("nodes: 1", "nodes: 3", "nodes", "1 to 2"),
        ("nodes: 1", "nodes: 1\norder: [1, 1]", "order", "each rank"),
        ("nodes: 1", "nodes: 2\nnodeOrder: [[a], [a]]", "nodeOrder", "2 different nodes"),
        ("nodes: 1", "nodes: 1\nnodeOrder: [[a], []]", "nodeOrder", "not empty"),
        ("channels: 2", "settings: {nodeOrder: true}", "rules[1].settings.nodeOrder", "needs the profile's"),
        ("nodes: 1", "nodes: 1\nformatVersion: 2", "formatVersion", "reads 1"),
    ];
    for (from, to, field, hint) in cases {
        let invalid = Profile::read_all(PROFILE.replace(from, to).as_bytes()).unwrap_err();
        assert_eq!(invalid.field, field, "{invalid}");
        assert!(invalid.problem.contains(hint), "{invalid}");
    }
}

#[test]
fn a_list_of_profiles_may_be_empty() {
    let one = profile(PROFILE);
    assert_eq!(Profile::read_all(b"[]"), Ok(vec![]));
    assert_eq!(Profile::read_all(&serde_json::to_vec(&[&one, &one]).unwrap()), Ok(vec![one; 2]));
}

#[test]
fn the_digest_covers_what_affects_a_run_and_nothing_else() {
    let original = profile(PROFILE);
    let mut relabelled = original.clone();
    relabelled.revision = Some(7);
    relabelled.rules.reverse();
    relabelled.rules[0].speedup = Some(1.5);
    assert_eq!(relabelled.content_digest(), original.content_digest());
    for (from, to) in [
        ("4095", "4094"),
        ("channels: 2", "channels: 3"),
        ("channels: 2", "channels: 2, chunkBytes: 4Ki"),
        ("channels: 2", "channels: 2, settings: {streamingStores: false}"),
        ("channels: 2", "channels: 2, settings: {streamingSends: true}"),
        ("ring", "one_shot"),
        ("nodes: 1", "nodes: 2"),
        ("nodes: 1", "nodes: 1\norder: [1, 0]"),
        ("nodes: 1", "nodes: 1\nnodeOrder: [[a]]"),
        ("nodes: 1", "nodes: 1\nenv: {A: b}"),
        ("nodes: 1", "nodes: 1\nbuckets: {gpt2: {bytes: 1Mi}}"),
    ] {
        assert_ne!(profile(&PROFILE.replace(from, to)).content_digest(), original.content_digest(), "{to}");
    }
}

#[test]
fn settings_are_known_switches_of_the_cpu_backend() {
    let with = |settings| PROFILE.replace("channels: 2", &format!("channels: 2, settings: {settings}"));
    assert_eq!(profile(&with("{}")), profile(PROFILE));
    let streaming = with("{streamingSends: true}");
    assert!(
        profile(&streaming)
            .rules
            .iter()
            .any(|rule| rule.candidate().to_string().ends_with("streaming sends"))
    );
    let rdma = profile(&with("{queuePairs: 2, inlineBytes: 0}").replace("cpu", "Cuda"));
    let ends = |rule: &ringtune_core::Rule| {
        rule.candidate().to_string().ends_with("2 queue pairs, inline up to 0 bytes")
    };
    assert!(rdma.rules.iter().any(ends));
    let out_of_range = ["{queuePairs: 0}", "{queuePairs: 5}", "{inlineBytes: 481}"].map(with);
    for text in [with("{streaming: true}"), streaming.replace("cpu", "Cuda")].into_iter().chain(out_of_range)
    {
        let error = Profile::read_all(text.as_bytes()).unwrap_err();
        assert!(error.field.contains("settings"), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_printed_size_reads_back(count in 0u64..5000, shift in 0u32..50) {
        let size = Size(count << shift);
        prop_assert_eq!(size.to_string().parse(), Ok(size));
    }

    /// One library writes YAML and another reads it, so they must agree on what is text.
    #[test]
    fn written_text_reads_back_as_text(
        texts in prop::collection::vec("[-+.]?(0[xXoObB]?)?[0-9_.eE:]{0,6}|(?i)[-+]?\\.?(y|n|no|on|true|null|inf|infinity|nan)|[ -~]{0,4}", 20),
    ) {
        let yaml = ringtune_core::to_yaml(&texts).unwrap();
        prop_assert_eq!(ringtune_core::read_document::<Vec<String>>(yaml.as_bytes()), Ok(texts));
    }

    #[test]
    fn a_damaged_sweep_is_refused_or_valid(at in 0..SWEEP.len(), byte: u8) {
        let mut damaged = SWEEP.as_bytes().to_vec();
        damaged[at] = byte;
        match Sweep::read(&damaged) {
            Ok(sweep) => prop_assert!(!sweep.spec.sizes_for(sweep.spec.tuned_groups()[0], sweep.spec.collectives[0]).is_empty()),
            Err(invalid) => prop_assert!(!invalid.problem.is_empty()),
        }
    }
}

#[test]
fn a_template_may_quote_whole_numbers() {
    assert_eq!(profile(&PROFILE.replace("ranks: 2", "ranks: '2'")), profile(PROFILE));
    let error = Profile::read_all(PROFILE.replace("ranks: 2", "ranks: '2.5'").as_bytes()).unwrap_err();
    assert_eq!(error.field, "ranks");
}

#[test]
fn a_tab_or_a_no_break_space_is_named_wherever_it_misleads() {
    let cases = [
        (SWEEP.replace("\n  ", "\n\t"), "Line 5 is indented with a tab"),
        (SWEEP.replace("\n  ", "\n\u{a0}\u{a0}"), "Line 5 has a no-break space"),
        (SWEEP.replace("  sizes", "  \u{a0}sizes"), "Line 8 has a no-break space"),
        (SWEEP.replace("lab", "lab\u{a0}"), "Line 5 has a no-break space"),
        (SWEEP.replace("name: four", "name:\u{a0}four"), "Line 3 has a no-break space"),
        (SWEEP.replace(", AllGather", ",\u{202f}AllGather"), "Line 7 has a no-break space"),
        (SWEEP.replace("1Ki", "\u{3000}1Ki"), "Line 8 has the special space U+3000"),
    ];
    for (text, cause) in cases {
        let invalid = Sweep::read(text.as_bytes()).unwrap_err();
        assert!(invalid.problem.contains(cause), "{invalid}");
    }
    let commented = SWEEP.replace("lab", "lab # a\u{a0}note");
    assert_eq!(Sweep::read(commented.as_bytes()), Sweep::read(SWEEP.as_bytes()));
}

#[test]
fn a_whole_number_may_end_in_a_zero_fraction() {
    let json = serde_json::to_string(&profile(PROFILE)).unwrap();
    for text in [
        PROFILE.replace("1MiB", "1048576.0").replace("channels: 2", "channels: 2.0"),
        PROFILE.replace("1MiB", "'1048576.0'").replace("ranks: 2", "ranks: '2.0'"),
        PROFILE.replace("1MiB", "1.048576e+6"),
        json.replace("1048576", "1048576.0"),
    ] {
        assert_eq!(profile(&text), profile(PROFILE), "{text}");
    }
    for size in ["1048576.5", "-8.0", "1.0e+30", ".nan"] {
        let invalid = Profile::read_all(PROFILE.replace("1MiB", size).as_bytes()).unwrap_err();
        assert_eq!(invalid.field, "rules[1].maxBytes", "{invalid}");
    }
}

#[test]
fn a_grid_may_have_a_title_and_thousands_separators() {
    let read = |title: &str, delimiter: &str, [size, slow, fast]: [&str; 3]| {
        let text = format!(
            "{title}bytes@algorithm@protocol@channels@time_us\n{size}@default@@@{slow}\n{size}@ring@ll@2@{fast}\n"
        );
        let grid = ringtune_api::Grid::read(text.replace('@', delimiter).as_bytes())?;
        let (bytes, row) = grid.0.first_key_value().unwrap();
        Ok::<_, ringtune_core::Invalid>((*bytes, row.default_us, *row.settings.values().next().unwrap()))
    };
    for (title, delimiter, cells) in [
        ("AllReduce; 8 GPUs, by algorithm,,,,\n,,,,\n", ",", ["\"4,096\"", "\"1,205\"", "980.5"]),
        ("Results\n\n", ";", ["4.096", "1.205", "980,5"]),
        ("", "\t", ["4,096", "1,205.00", "980.50"]),
        ("", ";", ["4\u{a0}096", "1\u{a0}205,0", "980,5"]),
        ("", ";", ["4'096", "1'205", "980.5"]),
    ] {
        assert_eq!(read(title, delimiter, cells), Ok((4096, 1205.0, 980.5)), "{cells:?}");
    }
    assert_eq!(read("", ";", ["4096", "1,205", "1,105"]), Ok((4096, 1.205, 1.105)));
    assert_eq!(read("", ";", ["4,096", "1,205", "1,105"]), Ok((4096, 1205.0, 1105.0)));
    for cells in [["4096", "\"1,205\"", "980"], ["4,096", "1205", "980"]] {
        let invalid = read("Title\n", ",", cells).unwrap_err();
        assert!(invalid.field == "line 3" && invalid.problem.contains("thousands separator"), "{invalid}");
    }
}
