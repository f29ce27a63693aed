//! Sweeps and profiles for NCCL, and what a job gets of them.

use ringtune_api::{Group, Sweep, SweepSpec};
use ringtune_core::{Export, Format, JobTraits, NcclVersion, Profile, Selection};

fn spec(keys: &str) -> Result<SweepSpec, String> {
    let text = format!("{{apiVersion: ringtune.dev/v1alpha1, kind: Sweep, spec: {{{keys}}}}}");
    Sweep::read(text.as_bytes()).map(|sweep| sweep.spec).map_err(|invalid| invalid.to_string())
}

#[test]
fn groups_follow_megatron_s_order_and_each_shape_comes_once() {
    let groups = |keys: &str| {
        let groups = spec(&format!("backend: Nccl, ranksPerNode: 8, {keys}")).unwrap().tuned_groups();
        groups.into_iter().map(|Group { nodes, ranks, stride }| (nodes, ranks, stride)).collect::<Vec<_>>()
    };
    assert_eq!(groups("nodes: 64, groups: {tensor: 8, data: 64}"), [(1, 8, 1), (64, 64, 8)]);
    assert_eq!(
        groups("nodes: 4, groups: {tensor: 2, data: 8, pipeline: 2}"),
        [(1, 2, 1), (2, 8, 2), (2, 2, 16)]
    );
    assert_eq!(groups("groups: {tensor: 2, context: 2, expert: 2, data: 1}"), [(1, 2, 1)]);
    let group = Group { nodes: 2, ranks: 8, stride: 2 };
    assert_eq!(
        [0, 1, 14, 15, 16, 31].map(|rank| (group.leader(rank), group.place(rank))),
        [(0, 0), (1, 0), (0, 7), (1, 7), (16, 0), (17, 7)]
    );
}

#[test]
fn impossible_requests_are_named() {
    for (keys, message) in [
        ("groups: {data: 2}", "spec.groups: is for Nccl only"),
        ("search: {env: {A: [1]}}", "spec.search.env: is for Nccl only"),
        ("search: {protocols: [LL]}", "spec.search.protocols[0]: Cpu has no LL"),
    ] {
        assert!(spec(keys).unwrap_err().starts_with(message), "{keys}");
    }
    for (keys, message) in [
        ("groups: {tensor: 4}", "groups: the sizes multiply to 4"),
        ("groups: {tensor: 0}", "groups.tensor: 0 is out of range"),
        ("nodes: 3, ranksPerNode: 8, groups: {tensor: 3, data: 8}", "groups.tensor: its groups span 3 ranks"),
        ("collectives: [AllToAll]", "collectives[0]: Nccl offers no choice for AllToAll"),
        ("transport: Tcp", "transport: is the engine's"),
        ("search: {algorithms: [Ring, OneShot]}", "search.algorithms: OneShot fits none"),
        (
            "search: {algorithms: [NVLS], protocols: [LL]}",
            "search.algorithms: names none for AllReduce with these protocols",
        ),
        ("search: {channels: [65]}", "search.channels[0]: 65 is out of range; choose from 1 to 64"),
        ("search: {chunkSizes: [1Ki]}", "search.chunkSizes[0]: does not apply to Nccl"),
        ("search: {env: {NCCL_BUFFSIZE: [8Mi]}}", "search.env.NCCL_BUFFSIZE: \"8Mi\" is not a plain number"),
        ("search: {env: {NCCL_NTHREADS: [100]}}", "search.env.NCCL_NTHREADS: \"100\" is not one of"),
        ("search: {env: {NCCL_PROTO: [LL128]}}", "search.env.NCCL_PROTO: holds for every size"),
        ("search: {env: {NCCL_ALGO: ['allreduce:tree']}}", "search.env.NCCL_ALGO: holds for every size"),
        ("search: {env: {LD_PRELOAD: [x]}}", "search.env.LD_PRELOAD: is not a setting to tune"),
        ("search: {env: {'A;b': [1]}}", "search.env: \"A;b\" is not a name"),
        ("search: {env: {A: [\"x\\ny\"]}}", "search.env.A: must be at most 256 bytes"),
        ("search: {env: {A: [1, '1']}}", "search.env.A[1]: \"1\" is listed twice"),
        ("search: {env: {A: [1.10]}}", "search.env.A[0]: invalid type"),
    ] {
        let said = spec(&format!("backend: Nccl, {keys}")).unwrap_err();
        assert!(said.starts_with(&format!("spec.{message}")), "{said}");
    }
}

#[test]
fn versions_are_read_as_tags_packages_and_logs_spell_them() {
    for text in ["2.27.5", "v2.27.5-1", "2.27.5+cuda12.9", " 2.27.5\n"] {
        assert_eq!(text.parse(), Ok(NcclVersion(2, 27, 5)));
    }
    assert!(["2.27", "22705", "2.27.x", ""].iter().all(|text| text.parse::<NcclVersion>().is_err()));
    assert_eq!([2708, 23_207].map(NcclVersion::from_code), [NcclVersion(2, 7, 8), NcclVersion(2, 32, 7)]);
}

const PROFILES: &str = "
- {backend: Nccl, nodes: 1, ranks: 8, fingerprint: {ncclVersion: 2.27.5, gpu: B}, env: {A: 1}, rules: []}
- {backend: Nccl, nodes: 1, ranks: 8, fingerprint: {ncclVersion: 2.27.5, gpu: A}, rules: []}
- backend: Nccl
  nodes: 4
  ranks: 32
  fingerprint: {ncclVersion: 2.27.5, gpu: A}
  env: {A: 2}
  rules: [{collective: AllReduce, minBytes: 1Ki, maxBytes: 2Ki, algorithm: nvls_tree}]
- {backend: Cpu, nodes: 1, ranks: 2, rules: []}
";

#[test]
fn variables_are_set_only_where_profiles_agree_or_the_job_names_its_shape() {
    let profiles = Profile::read_all(PROFILES.as_bytes()).unwrap();
    let select = |version: Option<&str>, gpu: &str, shape| {
        let job =
            JobTraits { version: version.map(|text| text.parse().unwrap()), gpu: Some(gpu.into()), shape };
        let Selection { env, profiles: chosen, warnings } = Selection::new(&profiles, &job);
        let places: Vec<_> =
            chosen.iter().map(|one| profiles.iter().position(|other| other == *one).unwrap()).collect();
        (env.get("A").cloned().unwrap_or_default(), places, warnings.len())
    };
    assert_eq!(select(Some("2.27.5"), "B", None), ("1".into(), vec![0], 1));
    assert_eq!(select(Some("2.27.5"), "A", None), ("".into(), vec![1], 1));
    assert_eq!(select(Some("2.27.5"), "A", Some((4, 32))), ("2".into(), vec![2], 1));
    assert_eq!(select(Some("2.28.3"), "A", None), ("".into(), vec![], 3));
    assert_eq!(select(None, "B", None), ("".into(), vec![], 2));
}

#[test]
fn the_csv_leaves_no_call_on_one_channel() {
    let profiles = Profile::read_all(PROFILES.as_bytes()).unwrap();
    let job = JobTraits { shape: Some((4, 32)), ..JobTraits::default() };
    let csv = Export { profiles: &profiles, job, directory: "/" }.render(Format::Csv).unwrap();
    let rows: Vec<_> = csv.lines().filter(|line| !line.starts_with('#')).collect();
    assert_eq!(rows[0], "allreduce,1024,2048,nvls_tree,simple,0,4,32");
    for collective in ["broadcast", "reduce", "allgather", "reducescatter", "allreduce"] {
        assert!(
            rows.contains(&format!("{collective},0,999999999999999,ring,simple,0,-1,-1").as_str()),
            "{csv}"
        );
    }
    // The example tuner reads lines into 256 bytes.
    assert!(csv.lines().all(|line| line.len() < 255));
}

#[test]
fn a_profile_cannot_set_nccl_algo_or_a_count_that_nccl_would_not_clamp() {
    let read = |keys: &str| {
        Profile::read_all(format!("{{backend: Nccl, nodes: 2, ranks: 2, {keys}}}").as_bytes()).unwrap_err()
    };
    assert_eq!(read("rules: [], env: {NCCL_ALGO: Tree}").field, "env.NCCL_ALGO");
    assert_eq!(read("rules: [], fingerprint: {ncclVersion: latest}").field, "fingerprint.ncclVersion");
    for algorithm in ["CollNetChain", "NVLS"] {
        let rule = format!(
            "{{collective: AllReduce, minBytes: 0, maxBytes: 9, algorithm: {algorithm}, channels: 8}}"
        );
        assert_eq!(read(&format!("rules: [{rule}]")).field, "rules[0].channels");
    }
}

#[test]
fn an_import_of_another_shape_does_not_cost_a_sweep_its_variables() {
    let text = "[{backend: Nccl, nodes: 2, ranks: 16, env: {A: 1}, rules: []},
                 {backend: Nccl, nodes: 1, ranks: 8, fingerprint: {source: nccl-tests}, rules: []}]";
    let profiles = Profile::read_all(text.as_bytes()).unwrap();
    let selection = Selection::new(&profiles, &JobTraits::default());
    assert_eq!((&selection.env, selection.profiles), (&profiles[0].env, vec![&profiles[0]]));
}
