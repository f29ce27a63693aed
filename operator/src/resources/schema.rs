//! The resources' definitions: the schemas of the Rust types, with bounds and CEL rules added, so
//! that the API server refuses what it can. The operator checks the rest.

use kube::CustomResourceExt;
use ringtune_api::{
    MAX_CALLS, MAX_CHECKED_PARTS, MAX_TENSORS, MAX_USAGE_DAYS, MAX_WORKLOADS, RESERVED_VARIABLES,
};
use ringtune_core::{Backend, Collective, MAX_CHANNELS, MAX_RANKS, NCCL_COLLECTIVES};
use serde_json::{Value, json};

use super::check::FabricCheck;
use super::schedule::SweepSchedule;
use super::sweep::Sweep;

const ROOT: &str = "/spec/versions/0/schema/openAPIV3Schema";
const NAME: &str = "^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?$";

/// What `kubectl get` shows: name, type and path. Those after Age need `-o wide`.
type PrinterColumn = (&'static str, &'static str, &'static str);
const AGE: PrinterColumn = ("Age", "date", ".metadata.creationTimestamp");
const SWEEP_COLUMNS: &[PrinterColumn] = &[
    ("Cluster", "string", ".spec.cluster"),
    ("Phase", "string", ".status.phase"),
    ("Progress", "string", ".status.progress"),
    ("Revision", "integer", ".status.revision"),
    ("Best gain", "string", ".status.bestGain"),
    AGE,
    ("Attempt", "integer", ".status.attempt"),
    ("Message", "string", r#".status.conditions[?(@.type=="Running")].message"#),
];
const SCHEDULE_COLUMNS: &[PrinterColumn] = &[
    ("Schedule", "string", ".spec.schedule"),
    ("Status", "string", r#".status.conditions[?(@.type=="Ready")].reason"#),
    ("Runs", "integer", ".status.runs"),
    ("Last run", "date", ".status.lastRunTime"),
    AGE,
];
const CHECK_COLUMNS: &[PrinterColumn] = &[
    ("Cluster", "string", ".spec.cluster"),
    ("Phase", "string", ".status.phase"),
    ("Result", "string", r#".status.conditions[?(@.type=="Healthy")].reason"#),
    ("Healthy nodes", "integer", ".status.result.healthy"),
    ("Last run", "date", ".status.completionTime"),
    AGE,
    ("Schedule", "string", ".spec.schedule"),
    ("Message", "string", r#".status.conditions[?(@.type=="Running")].message"#),
];

/// The CustomResourceDefinitions of Sweep, SweepSchedule and FabricCheck.
pub fn definitions() -> [Value; 3] {
    let (mut sweep, mut schedule) = (json!(Sweep::crd()), json!(SweepSchedule::crd()));

    let root = root_of(&mut sweep, 63);
    constrain_sweep(at(root, "spec"));
    limit_ranks(at(root, "spec"), "", "self");
    freeze(at(root, "spec"));

    // Its Sweeps' names add a run and a shape.
    let root = root_of(&mut schedule, 40);
    let spec = at(root, "spec");
    constrain_sweep(at(spec, "template"));
    limit_ranks(spec, "size(self.shapes) > 0 || ", "self.template");
    for name in ["schedule", "template"] {
        at(spec, name).as_object_mut().map(|field| field.remove("default"));
    }
    add(spec, json!({"required": ["schedule", "template"]}));
    constrain_schedule(spec);
    add(at(spec, "shapes"), json!({"maxItems": 32}));
    bound(spec, &[("shapes.[].nodes", 1, MAX_RANKS), ("shapes.[].ranksPerNode", 1, 256)]);
    bound(spec, &[("settleSeconds", 0, 604_800), ("historyLimit", 1, 100)]);

    let mut check = json!(FabricCheck::crd());
    constrain_check(at(root_of(&mut check, 63), "spec"));

    [(sweep, SWEEP_COLUMNS), (schedule, SCHEDULE_COLUMNS), (check, CHECK_COLUMNS)].map(|(mut definition, columns)| {
        let column = |(index, (name, kind, path)): (usize, &PrinterColumn)| {
            json!({"name": name, "type": kind, "jsonPath": path, "priority": u8::from(columns[..index].contains(&AGE))})
        };
        definition["spec"]["versions"][0]["additionalPrinterColumns"] = columns.iter().enumerate().map(column).collect();
        tidy(definition.pointer_mut(ROOT).expect("a definition has a schema"));
        definition
    })
}

fn root_of(definition: &mut Value, longest_name: usize) -> &mut Value {
    let root = definition.pointer_mut(ROOT).expect("a definition has a schema");
    let short = format!("size(self.metadata.name) <= {longest_name}");
    rule(root, &short, &format!("the name must have at most {longest_name} characters"));
    add(
        at(root, "status.conditions"),
        json!({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}),
    );
    root
}

fn constrain_sweep(spec: &mut Value) {
    bound(spec, &[("nodes", 1, MAX_RANKS), ("ranksPerNode", 1, 256), ("budgetSeconds", 1, 86_400)]);
    bound(spec, &[("maxNoisePercent", 1, 1_000_000)]);
    bound(spec, &[("sizes.factor", 2, 1024), ("search.channels.[]", 1, Backend::Nccl.max_channels())]);
    for kind in ["tensor", "context", "expert", "data", "pipeline"] {
        bound(spec, &[(&format!("groups.{kind}"), 1, MAX_RANKS)]);
    }
    add(at(spec, "search.env"), json!({"maxProperties": 32}));
    bound(spec, &[("startTimeoutSeconds", 1, 86_400), ("backoffLimit", 0, 1000)]);
    for name in ["cluster", "queueName"] {
        add(at(spec, name), json!({"pattern": NAME, "maxLength": 63}));
    }
    for list in [
        "search.algorithms",
        "search.protocols",
        "search.channels",
        "search.chunkSizes",
        "search.bucketSizes",
    ] {
        add(at(spec, list), json!({"minItems": 1, "maxItems": 32, "x-kubernetes-list-type": "set"}));
    }
    constrain_pods(spec);

    rule(
        spec,
        "self.transport != 'Shm' || self.nodes == 1",
        "transport Shm cannot cross nodes; choose from Auto, Tcp, Rdma",
    );
    let (min, max) = (bytes("self.min"), bytes("self.max"));
    rule(at(spec, "sizes"), &format!("{min} <= {max}"), "min is above max");
    rule(at(spec, "sizes"), &format!("{min} >= 1.0 && {max} <= 1099511627776.0"), "must be from 1 to 1Ti");
    constrain_by_backend(spec);
    constrain_workloads(spec);
    constrain_calls(spec);
}

fn constrain_calls(spec: &mut Value) {
    add(at(spec, "calls"), json!({"maxItems": MAX_CALLS}));
    bound(
        spec,
        &[
            ("calls.[].weight", 1, 1_000_000),
            ("calls.[].nodes", 1, MAX_RANKS),
            ("calls.[].ranks", 2, MAX_RANKS),
        ],
    );
    bound(spec, &[("fromJobs.days", 1, MAX_USAGE_DAYS), ("fromJobs.maxNodes", 1, MAX_RANKS)]);
    rule(
        spec,
        "!has(self.fromJobs) || !(has(self.groups) || has(self.calls))",
        "fromJobs chooses the groups and calls itself; leave those out",
    );
}

fn constrain_schedule(spec: &mut Value) {
    add(at(spec, "schedule"), json!({"maxLength": 200}));
    let cron = r"self.matches('^ *(@[a-z]+|[^ ]+( +[^ ]+){4}) *$')";
    rule(
        at(spec, "schedule"),
        cron,
        "must have cron's five fields, as in '0 3 * * 0', or be @daily, @weekly or @monthly",
    );
}

fn constrain_pods(spec: &mut Value) {
    add(at(spec, "image"), json!({"pattern": r"^\S+$", "maxLength": 1024}));
    add(at(spec, "podTemplate"), json!({"pattern": NAME, "maxLength": 63}));
    add(at(spec, "commandPrefix.[]"), json!({"maxLength": 4096}));
    for (list, most) in [("env", 256), ("tolerations", 64), ("imagePullSecrets", 32), ("commandPrefix", 64)] {
        add(at(spec, list), json!({"maxItems": most}));
    }
    add(at(spec, "env"), json!({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}));
    add(at(spec, "env.[].name"), json!({"pattern": "^[!-<>-~]+$", "maxLength": 256}));
    let reserved = format!("!(self in {RESERVED_VARIABLES:?})");
    rule(at(spec, "env.[].name"), &reserved, "is set by ringtune; leave it out");
    rule(
        at(spec, "env.[]"),
        "!(has(self.value) && has(self.valueFrom))",
        "give value or valueFrom, not both",
    );
}

fn constrain_check(spec: &mut Value) {
    constrain_schedule(spec);
    constrain_pods(spec);
    add(at(spec, "cluster"), json!({"pattern": NAME, "maxLength": 63}));
    bound(spec, &[("ranksPerNode", 1, MAX_CHECKED_PARTS), ("startTimeoutSeconds", 1, 86_400)]);
    bound(spec, &[("maxNodes", 2, MAX_RANKS)]);
    rule(
        spec,
        "!(self.resetHistory && has(self.schedule))",
        "resetHistory on a schedule would hide every slowdown; use it in a FabricCheck that runs once",
    );
}

fn constrain_workloads(spec: &mut Value) {
    add(at(spec, "collectives"), json!({"maxItems": 32, "x-kubernetes-list-type": "set"}));
    rule(
        spec,
        "size(self.collectives) + size(self.workloads) > 0 || has(self.calls) || has(self.fromJobs)",
        "collectives must list at least one, unless there are workloads, calls or fromJobs",
    );
    add(
        at(spec, "workloads"),
        json!({"maxItems": MAX_WORKLOADS, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}),
    );
    let workload = at(spec, "workloads.[]");
    add(at(workload, "name"), json!({"pattern": NAME, "maxLength": 63}));
    add(at(workload, "tensors"), json!({"minItems": 1, "maxItems": MAX_TENSORS}));
    bound(workload, &[("batch", 1, 4096), ("gigaflops", 1, 100_000_000), ("threads", 1, 1024)]);
    bound(
        workload,
        &[("tensors.[].forwardMicros", 0, 60_000_000), ("tensors.[].backwardMicros", 0, 60_000_000)],
    );
    rule(workload, "has(self.preset) != has(self.tensors)", "give either preset or tensors");
}

fn constrain_by_backend(spec: &mut Value) {
    let each_has_one = |backend: Backend| {
        let offered = Collective::ALL.iter().map(|one| (one.name().into(), json!(backend.algorithms(*one))));
        let offered = Value::Object(offered.collect());
        format!("self.collectives.all(c, self.search.algorithms.exists(a, a in {offered}[c]))")
    };
    let (nccl, engine) = (each_has_one(Backend::Nccl), each_has_one(Backend::Cpu));
    rule(
        spec,
        &format!("!has(self.search.algorithms) || (self.backend == 'Nccl' ? {nccl} : {engine})"),
        "search.algorithms must name an algorithm for each of the collectives",
    );
    let tunable = NCCL_COLLECTIVES.map(Collective::name);
    rule(
        spec,
        &format!("self.backend != 'Nccl' || self.collectives.all(c, c in {tunable:?})"),
        &format!("NCCL offers a choice only for {}", tunable.join(", ")),
    );
    rule(
        spec,
        &format!(
            "self.backend != 'Cpu' || !has(self.search.channels) || self.search.channels.all(n, n <= {MAX_CHANNELS})"
        ),
        &format!("search.channels must be at most {MAX_CHANNELS} for Cpu"),
    );
    rule(spec, "self.backend == 'Nccl' || !has(self.groups)", "groups is for Nccl only");
}

fn limit_ranks(schema: &mut Value, unless: &str, spec: &str) {
    let ranks = format!("{spec}.nodes * {spec}.ranksPerNode");
    let message = format!("nodes times ranksPerNode must be from 2 to {MAX_RANKS}");
    rule(schema, &format!("{unless}({ranks} >= 2 && {ranks} <= {MAX_RANKS})"), &message);
}

/// A size in bytes, in CEL. Kubernetes' own quantities would read `64M` as decimal.
fn bytes(size: &str) -> String {
    let units = "{'': 1.0, 'k': 1024.0, 'm': 1048576.0, 'g': 1073741824.0, 't': 1099511627776.0}";
    format!(
        "(type({size}) == int ? double({size}) : double({size}.find('^[0-9.]+')) * {units}[{size}.lowerAscii().find('[kmgt]')])"
    )
}

/// Results belong to the spec that they were measured under.
fn freeze(spec: &mut Value) {
    let fields: Vec<_> =
        spec["properties"].as_object().into_iter().flatten().map(|(name, _)| name.clone()).collect();
    for name in fields.iter().filter(|name| *name != "suspend") {
        let message = format!("{name} cannot be changed; only suspend can. Create a new Sweep");
        // The shorter form with optionals exceeds the API server's cost limit for CEL.
        let (new, old) = (format!("self.{name}"), format!("oldSelf.{name}"));
        rule(spec, &format!("has({new}) ? has({old}) && {new} == {old} : !has({old})"), &message);
    }
}

/// Leaves what Kubernetes understands: no nulls, and integers of its own formats.
fn tidy(schema: &mut Value) {
    fn drop_nulls(value: &mut Value) {
        if let Value::Object(entries) = value {
            entries.retain(|_, entry| !entry.is_null());
            entries.values_mut().for_each(drop_nulls);
        }
    }
    let Value::Object(keys) = schema else { return };
    keys.remove("nullable");
    if let Some(Value::Array(choices)) = keys.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if keys.get("type").is_some_and(|kind| kind == "integer") {
        keys.insert("format".into(), "int64".into());
    }
    keys.retain(|_, value| !value.is_null());
    for (key, value) in keys {
        match (key.as_str(), value) {
            ("default", value) => drop_nulls(value),
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(tidy),
            ("items" | "additionalProperties", inner) => tidy(inner),
            _ => {}
        }
    }
}

/// The schema at a dotted `path`, in which `[]` stands for a list's items.
fn at<'a>(schema: &'a mut Value, path: &str) -> &'a mut Value {
    let step = |name| if name == "[]" { "/items".into() } else { format!("/properties/{name}") };
    let pointer: String = path.split('.').map(step).collect();
    schema.pointer_mut(&pointer).unwrap_or_else(|| panic!("the schema has no {path}"))
}

fn add(schema: &mut Value, keys: Value) {
    for (key, value) in keys.as_object().into_iter().flatten() {
        schema[key] = value.clone();
    }
}

fn bound(schema: &mut Value, ranges: &[(&str, u32, u32)]) {
    for (path, least, most) in ranges {
        add(at(schema, path), json!({"minimum": least, "maximum": most}));
    }
}

fn rule(schema: &mut Value, rule: &str, message: &str) {
    let mut rules = schema["x-kubernetes-validations"].as_array().cloned().unwrap_or_default();
    rules.push(json!({"rule": rule, "message": message}));
    schema["x-kubernetes-validations"] = rules.into();
}
