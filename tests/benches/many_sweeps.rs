//! 200 Sweeps at once, on a real API server and tuner. `scripts/kubernetes install` gets the server.
//!
//! There are no nodes, so a Sweep that gets its Job stays `Starting`, in which phase it costs the most.

use std::process::Command;
use std::time::{Duration, Instant};

use ringtune_testkit::{ControlPlane, Process, eventually, free_port};
use serde_json::{Value, json};

const SWEEPS: usize = 200;
const MAX_TIME_FOR_ALL: Duration = Duration::from_secs(30);
const MAX_TIME_FOR_ONE: Duration = Duration::from_secs(2);
/// The pauses between rounds differ, so that they meet the operator's periodic work at different moments.
const ROUNDS: u32 = 5;
const SETTINGS: &str = "{namespaces: [default], leaseName: operator, \
                        pods: {image: ringtune, priorityClassName: low, gpuResource: nvidia.com/gpu}}";

struct Installation {
    _processes: [Process; 2],
    /// Each prints a line with a Sweep's name, when that has a status or a Job.
    statuses: Process,
    jobs: Process,
    plane: ControlPlane,
    _directory: tempfile::TempDir,
}

impl Installation {
    fn start() -> Self {
        let (plane, directory) = (ControlPlane::start(), tempfile::tempdir().unwrap());
        plane.run("kubectl create -f charts/ringtune/definitions").text();
        plane.run("kubectl wait --for condition=Established crd --all").text();
        std::fs::write(directory.path().join("settings.yaml"), SETTINGS).unwrap();
        let address = format!("127.0.0.1:{}", free_port());
        let start = |line: String, when_ready: &str| {
            let mut command = Command::new(env!("CARGO_BIN_EXE_ringtune"));
            command.args(line.split(' ')).current_dir(directory.path());
            let mut process = Process::start(
                command.env("RINGTUNE_TOKEN", "a-benchmark-s-token").env("KUBECONFIG", plane.config()),
            );
            eventually(&line, || {
                assert!(!process.has_ended(), "{}", process.stderr());
                process.stderr().contains(when_ready).then_some(())
            });
            process
        };
        let processes = [
            start(format!("serve --data-dir . --listen {address}"), "serving"),
            start(
                format!("operator --config settings.yaml --url http://{address} --listen 127.0.0.1:0"),
                "running sweeps",
            ),
        ];
        let watch =
            |kind, template| plane.spawn(&format!("kubectl get {kind} --watch -o go-template={template}"));
        Self {
            _processes: processes,
            statuses: watch("sweeps", r#"{{if(.status)}}{{.metadata.name}}{{"\n"}}{{end}}"#),
            jobs: watch("jobs", r#"{{range(.metadata.ownerReferences)}}{{.name}}{{"\n"}}{{end}}"#),
            plane,
            _directory: directory,
        }
    }
}

fn sweep(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "ringtune.dev/v1alpha1", "kind": "Sweep", "metadata": {"name": name}, "spec": spec})
}

/// The time from the start of `act`, kubectl's own included, until `watch` has shown all of `names`.
fn time_until(watch: &Process, names: &[String], act: impl FnOnce()) -> Duration {
    let start = Instant::now();
    act();
    eventually("the operator has acted", || {
        let shown = watch.stdout();
        names.iter().all(|name| shown.lines().any(|line| line == name)).then(|| start.elapsed())
    })
}

/// Prints a row, and says whether it is within the limits.
fn measure(case: &str, spec: impl Fn(&str) -> Value) -> bool {
    let Installation { statuses, jobs, plane, .. } = &Installation::start();
    let names = Vec::from_iter((0..SWEEPS).map(|number| format!("sweep-{number:03}")));
    let items = Vec::from_iter(names.iter().map(|name| sweep(name, spec(name))));
    let all = time_until(statuses, &names, || {
        plane.create(json!({"apiVersion": "v1", "kind": "List", "items": items}))
    });

    // It queues behind whatever Jobs the others have yet to get.
    let create = |name: &str, pool: &str| plane.create(sweep(name, json!({"nodeSelector": {"pool": pool}})));
    let amid = time_until(jobs, &["amid".into()], || create("amid", "amid"));

    let (mut start, mut handover) = (Duration::ZERO, Duration::ZERO);
    for round in 0..ROUNDS {
        std::thread::sleep(Duration::from_millis(700) * (round + 1));
        let [first, next] = ["first", "next"].map(|name| [format!("{name}-{round}")]);
        start = start.max(time_until(jobs, &first, || create(&first[0], &first[0])));
        time_until(statuses, &next, || create(&next[0], &first[0]));
        let delete = || drop(plane.run(&format!("kubectl delete sweep {} --wait=false", first[0])).text());
        handover = handover.max(time_until(jobs, &next, delete));
    }
    let [all_s, amid_s, start_s, handover_s] = [all, amid, start, handover].map(|time| time.as_secs_f64());
    println!("| {case} | {all_s:.1} s | {amid_s:.1} s | {start_s:.2} s | {handover_s:.2} s |");
    all + amid < MAX_TIME_FOR_ALL && start.max(handover) < MAX_TIME_FOR_ONE
}

fn main() {
    println!("The last two columns are the worst of {ROUNDS}.\n");
    println!(
        "| {SWEEPS} Sweeps | All have a status | One more, at once, has its Job | One more, later | That is deleted, and the next has its Job |"
    );
    println!("|---|---|---|---|---|");
    let within_limits = [
        measure("For the same nodes", |_| json!({"nodeSelector": {"pool": "shared"}})),
        measure("Held by Kueue", |_| json!({"queueName": "research"})),
        measure("Each on its own node", |name| json!({"nodeSelector": {"kubernetes.io/hostname": name}})),
    ];
    assert_eq!(
        within_limits, [true; 3],
        "the limits are {MAX_TIME_FOR_ALL:?} for all and {MAX_TIME_FOR_ONE:?} for one"
    );
}
