//! Input at each limit is taken, and input past it is refused by name.

use ringtune_api::{Grid, Import, Join, MAX_TENSORS, MAX_WORKLOADS, Outcome, Report, Sweep};
use ringtune_core::{Invalid, MAX_DOCUMENT_BYTES, Profile, read_document};
use serde_json::{Value, json};

type Reader = fn(&Value) -> Result<(), Invalid>;
/// A field's name in errors, its limit, where it lies, and how to fill it with so many entries or bytes.
type Case = (&'static str, usize, &'static str, fn(usize) -> Value);

fn text(bytes: usize) -> Value {
    json!("a".repeat(bytes))
}

fn map(entries: usize) -> Value {
    Value::Object((0..entries).map(|index| (format!("K{index}"), json!("1"))).collect())
}

fn list(items: usize, item: impl Fn(usize) -> Value) -> Value {
    (0..items).map(item).collect()
}

fn with(base: &Value, path: &str, value: Value) -> Value {
    let mut document = base.clone();
    *path.split('.').fold(&mut document, |parent, step| match step.parse::<usize>() {
        Ok(index) => &mut parent[index],
        Err(_) => &mut parent[step],
    }) = value;
    document
}

#[track_caller]
fn assert_limits(read: Reader, base: &Value, cases: &[Case]) {
    for (field, limit, path, fill) in cases {
        assert_eq!(read(&with(base, path, fill(*limit))), Ok(()), "{field}");
        let refusal = read(&with(base, path, fill(limit + 1))).unwrap_err();
        assert!(
            refusal.field == *field && refusal.problem.contains(&limit.to_string()),
            "{field}: {refusal}"
        );
    }
}

fn read_sweep(document: &Value) -> Result<(), Invalid> {
    Sweep::read(document.to_string().as_bytes()).map(drop)
}

fn sweep(spec: Value) -> Value {
    json!({"apiVersion": "ringtune.dev/v1alpha1", "kind": "Sweep", "spec": spec})
}

fn refusal_of(yaml: &str) -> String {
    read_document::<Value>(yaml.as_bytes()).unwrap_err().to_string()
}

#[test]
fn aliases_count_as_what_they_stand_for() {
    let level = |n: u32| format!("l{n}: &l{n} [{}]\n", format!("*l{},", n - 1).repeat(9));
    let laughs = String::from("l0: &l0 ha\n") + &String::from_iter((1..30).map(level));
    assert!(
        refusal_of(&laughs).starts_with("line 7: holds more than 500000 keys and values"),
        "{}",
        refusal_of(&laughs)
    );
    let copies = format!("a: &a {}\nb: [{}]", "1".repeat(1 << 16), "*a,".repeat(100_000));
    assert!(refusal_of(&copies).starts_with("line 2: is larger than 4 MiB, with any aliases"));
    let tags = format!("%TAG !t! {}\n--- [{}]", "x".repeat(1000), "!t!a 1,".repeat(100_000));
    assert!(refusal_of(&tags).contains("larger than 4 MiB"));
    let directives = String::from_iter((0..200_000).map(|n| format!("%TAG !t{n}! x\n")));
    assert!(refusal_of(&format!("{directives}---\n")).contains("is empty"));
    assert!(refusal_of("a: &a [*a]").contains("line 1"));
    assert_eq!(read_document(b"[&a 1, &a 2, &b 3, *a]"), Ok(json!([1, 2, 3, 2])));
    assert_eq!(read_document(b"[&a {x: 1}, {<<: *a, y: 2}]"), Ok(json!([{"x": 1}, {"x": 1, "y": 2}])));
}

#[test]
fn deep_and_long_documents_are_refused() {
    for opening in ["[", "{a: ", "{\"a\":", "- ", "? ", "{a: \"}\", b: "] {
        assert!(
            refusal_of(&opening.repeat(100_000)).contains("more than 32 levels"),
            "{}",
            refusal_of(&opening.repeat(100_000))
        );
    }
    assert!(refusal_of(&format!("[{}0]", "0,".repeat(500_000))).contains("more than 500000"));
    assert!(refusal_of(&"-\n".repeat(500_000)).contains("more than 500000"));
    assert!(refusal_of(&" ".repeat(MAX_DOCUMENT_BYTES + 1)).contains("4 MiB"));
}

#[test]
fn the_largest_real_sweeps_are_within_the_limits() {
    let tensors = list(MAX_TENSORS, |_| json!({"bytes": 64, "forwardMicros": 0, "backwardMicros": 0}));
    let workloads =
        list(MAX_WORKLOADS, |n| json!({"name": n.to_string(), "parallelism": "Tensor", "tensors": tensors}));
    assert_eq!(read_sweep(&sweep(json!({"workloads": workloads}))), Ok(()));
    let sizes = json!({"min": 1, "max": "1Ti", "factor": 2});
    let all = json!(ringtune_core::Collective::ALL);
    assert_eq!(read_sweep(&sweep(json!({"backend": "Cuda", "sizes": sizes, "collectives": all}))), Ok(()));

    let search = json!({"channels": list(32, |n| json!(n + 1)), "chunkSizes": list(32, |n| json!(n + 8))});
    let refusal = read_sweep(&sweep(json!({"backend": "Cuda", "search": search}))).unwrap_err();
    assert!(refusal.field == "spec.search" && refusal.problem.contains("278528 settings"), "{refusal}");
}

#[test]
fn a_sweeps_lists_and_texts_have_limits() {
    let base = sweep(json!({"backend": "Nccl", "env": [{"name": "A"}], "tolerations": [{}]}));
    let values = |count: usize| {
        let values = |first: usize| list((count - first).min(32), |n| json!(n));
        Value::Object((0..count).step_by(32).map(|first| (format!("V{first}"), values(first))).collect())
    };
    let cases: &[Case] = &[
        ("metadata.namespace", 512, "metadata.namespace", text),
        ("metadata.labels", 256, "metadata.labels", map),
        ("metadata.annotations.a", 256 << 10, "metadata.annotations.a", text),
        ("spec.env", 256, "spec.env", |count| list(count, |n| json!({"name": format!("V{n}")}))),
        ("spec.env[0].name", 256, "spec.env.0.name", text),
        ("spec.env[0].value", 64 << 10, "spec.env.0.value", text),
        ("spec.env[0].valueFrom", 512, "spec.env.0.valueFrom.fieldRef.fieldPath", text),
        ("spec.tolerations", 64, "spec.tolerations", |count| list(count, |_| json!({}))),
        ("spec.tolerations[0].key", 512, "spec.tolerations.0.key", text),
        ("spec.imagePullSecrets", 32, "spec.imagePullSecrets", |count| list(count, |_| json!({"name": "a"}))),
        ("spec.image", 1024, "spec.image", text),
        ("spec.nodeSelector", 256, "spec.nodeSelector", map),
        ("spec.annotations", 256, "spec.annotations", map),
        ("spec.resources.limits", 256, "spec.resources.limits", map),
        ("spec.resources.requests.cpu", 512, "spec.resources.requests.cpu", text),
        ("spec.search.env", 128, "spec.search.env", values),
    ];
    assert_limits(read_sweep, &base, cases);
    for (field, _, path, _) in cases.iter().filter(|case| case.3(1).is_string()) {
        assert_eq!(read_sweep(&with(&base, path, json!("a\0"))).unwrap_err().field, *field);
    }
}

#[test]
fn a_profiles_lists_and_texts_have_limits() {
    let read: Reader = |document| Profile::read_all(document.to_string().as_bytes()).map(drop);
    let rules = |count| {
        list(count, |n| json!({"collective": "AllReduce", "minBytes": n, "maxBytes": n, "algorithm": "Ring"}))
    };
    let base = json!({"backend": "Cpu", "nodes": 1, "ranks": 2, "rules": [], "nodeOrder": [["a"]]});
    let cases: &[Case] = &[
        ("rules", 8192, "rules", rules),
        ("rules", 8192, "buckets.net.rules", rules),
        ("defaults", 8192, "defaults", rules),
        ("buckets", 1024, "buckets", |count| {
            Value::Object((0..count).map(|n| (n.to_string(), json!({}))).collect())
        }),
        ("env", 64, "env", map),
        ("fingerprint", 128, "fingerprint", map),
        ("fingerprint.gpu", 64 << 10, "fingerprint.gpu", text),
        ("cluster", 512, "cluster", text),
        ("nodeOrder", 512, "nodeOrder.0.0", text),
    ];
    assert_limits(read, &base, cases);
    assert_eq!([4096, 4097].map(|count| read(&list(count, |_| base.clone())).is_ok()), [true, false]);
    let not_a_number = b"{backend: Cpu, nodes: 1, ranks: 2, rules: [], buckets: {net: {speedup: .nan}}}";
    assert_eq!(Profile::read_all(not_a_number).unwrap_err().field, "buckets.net.speedup");
}

#[test]
fn what_agents_say_has_limits() {
    let join: Reader = |document| read_document::<Join>(document.to_string().as_bytes())?.check();
    assert_limits(join, &json!({"node": 0}), &[("fingerprint", 64, "fingerprint", map)]);
    assert_eq!(join(&json!({"node": 0, "fingerprint": {"a\0": "b"}})).unwrap_err().field, "fingerprint");

    fn finding(_: usize) -> Value {
        json!({"code": "gdr-off", "severity": "Error", "summary": "", "evidence": "", "file": "", "line": 1, "advice": ""})
    }
    let report: Reader = |document| read_document::<Report>(document.to_string().as_bytes())?.check();
    let offer =
        json!({"result": "Offered", "offer": {"choices": [], "channels": 1, "nodes": 1, "facts": {}}});
    let base = json!({"attempt": 1, "node": 0, "trial": 0, "fingerprint": {}, "elapsedSeconds": 1.0, "outcome": offer,
        "findings": [finding(0)]});
    let cases: &[Case] = &[
        ("fingerprint.gpu", 64 << 10, "fingerprint.gpu", text),
        ("findings", 256, "findings", |count| list(count, finding)),
        ("findings[0].evidence", 64 << 10, "findings.0.evidence", text),
        ("outcome.offer.facts", 64, "outcome.offer.facts", map),
        ("outcome.offer.choices", 256, "outcome.offer.choices", |count| {
            list(count, |_| json!({"algorithm": "Ring"}))
        }),
        (
            "outcome.matrix.nodes",
            512,
            "outcome",
            |bytes| json!({"result": "Linked", "matrix": {"nodes": [text(bytes)], "links": []}}),
        ),
    ];
    assert_limits(report, &base, cases);
}

#[test]
fn a_crashs_message_is_cut_to_fit_and_then_reads_back_the_same() {
    let said = format!("rank 1\0 said:\n{} and died", "é".repeat(1 << 20));
    let outcome: Outcome = serde_json::from_value(json!({"result": "Failed", "error": said})).unwrap();
    let Outcome::Failed { error } = &outcome else { panic!("{outcome:?}") };
    assert!(error.len() <= 8 << 10 && error.starts_with("rank 1? said:\né") && error.ends_with("é and died"));
    assert_eq!(serde_json::from_value::<Outcome>(json!(outcome)).unwrap(), outcome);
}

#[test]
fn a_refusal_quotes_little_of_its_input_and_no_control_character() {
    let key = format!("\x1b[2J\0{}", "k".repeat(1 << 20));
    let refusal = read_sweep(&sweep(json!({key: 1}))).unwrap_err().to_string();
    assert!(refusal.len() < 17_000 && !refusal.contains(char::is_control) && refusal.contains("`cluster`"));
}

#[test]
fn recorded_runs_have_limits() {
    fn time(_: usize) -> Value {
        json!({"bytes": 8, "timeUs": 1.0, "isChecked": true})
    }
    let read: Reader = |document| serde_json::from_value::<Import>(document.clone()).unwrap().check();
    let base = json!({"recordings": [{"run": "a", "collective": "AllReduce", "times": [time(0)],
        "testbed": {"hosts": [], "fingerprint": {"source": "nccl-tests"}, "nodes": 1, "ranks": 2, "datatype": "F32"},
        "forced": {"variables": {}, "pinsChannels": false, "enablesLl128": false}}]});
    let cases: &[Case] = &[
        ("recordings[0].run", 512, "recordings.0.run", text),
        ("recordings[0].fault", 64 << 10, "recordings.0.fault", text),
        ("recordings[0].forced.variables", 64, "recordings.0.forced.variables", map),
        ("recordings[0].testbed.hosts", 16_384, "recordings.0.testbed.hosts", |count| {
            list(count, |n| json!(n.to_string()))
        }),
    ];
    assert_limits(read, &base, cases);
    let mut import: Import = serde_json::from_value(base).unwrap();
    let recording = import.recordings[0].clone();
    for (runs, times, field) in [
        (50_000, 1, None),
        (50_001, 1, Some("recordings")),
        (1, 200_000, None),
        (1, 200_001, Some("recordings[0].times")),
    ] {
        import.recordings = vec![recording.clone(); runs];
        import.recordings[0].times.resize(times, recording.times[0]);
        assert_eq!(import.check().err().map(|refusal| refusal.field).as_deref(), field);
    }

    let grid = |rows: u32| {
        let rows = String::from_iter((1..rows).map(|channels| format!("8,Ring,LL,{channels},1\n")));
        Grid::read(format!("bytes,algorithm,protocol,channels,time_us\n8,default,,,1\n{rows}").as_bytes())
    };
    assert!(grid(2000).is_ok() && grid(2001).unwrap_err().problem.contains("more than 2000 rows"));
}
