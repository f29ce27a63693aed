//! What the pages say, where the times are known. A browser looks at them in the tests of the command.

use ringtune_api::{
    Assignment, CollectiveTask, Import, Link, LinkMatrix, Outcome, Purpose, StepTask, Sweep, Task, Trial,
};
use ringtune_core::Algorithm::{OneShot, Ring, Tree};
use ringtune_core::{Algorithm, Collective, Size};
use ringtune_testkit::assert_says;
use ringtune_tuner::{Database, Service};

use crate::analysis::run;
use crate::common::{Agent, favouring, measured, publish, small_sweep};
use crate::imports::{self, forcing};
use crate::metrics::values;
use crate::serving::Replica;

crate::on_both_databases!(
    a_profile_leads_to_its_evidence_and_shows_what_changed,
    a_regression_is_on_the_first_page_and_on_its_sweep_s,
    what_users_supplied_stays_text,
    a_workload_s_step_time_is_drawn_against_its_buckets,
    every_algorithm_is_drawn_and_wrong_addresses_say_what_is_wrong,
    long_lists_and_large_imports_are_cut_to_size,
);

const MARKUP: &str = "<script>\"'&</script>";
const ESCAPED: &str = "&lt;script&gt;&quot;'&amp;&lt;/script&gt;";
pub const PROFILE: &str = "/clusters/east/profile?backend=Cpu&nodes=1&ranks=2";

#[track_caller]
pub fn page(tuner: &Replica, path: &str) -> String {
    let answer = tuner.get(path);
    assert_eq!((answer.status, answer.header("content-type")), (200, "text/html; charset=utf-8"), "{path}");
    assert!(!answer.text.contains("NaN") && !answer.text.contains("inf%"), "{path}");
    answer.text
}

/// Where the first link with this text leads.
pub fn target(page: &str, text: &str) -> String {
    let (before, _) = page.split_once(&format!("\">{text}</a>")).unwrap();
    format!("/{}", before.rsplit('"').next().unwrap().trim_start_matches(['.', '/']).replace("&amp;", "&"))
}

async fn a_profile_leads_to_its_evidence_and_shows_what_changed(database: &Database, service: Service) {
    let tuner = Replica::start(database).await;
    assert_says(page(&tuner, "/"), &["Nothing is tuned yet", "ringtune tune"]);
    publish(&service, &small_sweep(1), "x", Tree).await;
    assert_says(page(&tuner, PROFILE), &["first profile of its shape", "2.00×", "--cluster east"]);
    let deciding = publish(&service, &small_sweep(1), "x", Ring).await;
    let profile = page(&tuner, &target(&page(&tuner, "/"), "Cpu, 2 ranks on 1 node"));
    assert_says(&profile, &["<del>Tree, 1 channel", "<ins>Ring, 1 channel", "1 KiB – 4 KiB"]);
    assert_says(
        page(&tuner, &target(&profile, "Evidence")),
        &[&deciding.id, "5.00 µs", "10.0 µs", "no faster than the default"],
    );

    // A newer profile of other hardware must not answer for this one.
    publish(&service, &small_sweep(1), "y", OneShot).await;
    let own = format!("{PROFILE}&fingerprint={}", deciding.fingerprint.unwrap().id());
    assert_says(page(&tuner, &own), &["None: every call runs as it did"]);
    assert_says(page(&tuner, &target(&page(&tuner, &own), "Evidence")), &[&deciding.id]);
    assert_says(page(&tuner, &format!("{PROFILE}&revision=1")), &["is not the current one", "--revision=1"]);
}

async fn a_regression_is_on_the_first_page_and_on_its_sweep_s(database: &Database, service: Service) {
    let tuner = Replica::start(database).await;
    let fast = publish(&service, &small_sweep(1), "x", Tree).await.id;
    assert_says(
        page(&tuner, &format!("/sweeps/{fast}")),
        &[
            "2 of 2 sizes faster",
            "Published choice at 4 KiB",
            "5.00 µs (5.00 µs to 5.00 µs), 819 MB/s",
            "win4 picked",
        ],
    );
    let slow = run(&service, &small_sweep(1), |trial| measured(trial, 12.0)).await;
    for path in ["/", "/clusters/east"] {
        assert_says(page(&tuner, path), &["AllReduce became slower", "2 sizes slower", &slow]);
    }
    assert_says(page(&tuner, &format!("/sweeps/{slow}")), &["Slower than before at 2 sizes", &fast]);
}

/// The last of four nodes has slow links, and a name that is markup.
fn probed(trial: &Trial, node: u32) -> Outcome {
    let nodes = ["a", "b", "c", MARKUP].map(String::from).into();
    let link = |to| Link {
        burst_bytes: None,
        from: node,
        to,
        latency_us: 20.0,
        bytes_per_second: if node.max(to) == 3 { 1e7 } else { 1e9 },
    };
    let Task::LinkProbe { round } = trial.task else { panic!("{trial} is no probe") };
    let links = LinkMatrix::partner(node, 4, round).map(link).into_iter().collect();
    Outcome::Linked { matrix: LinkMatrix { nodes, links } }
}

async fn what_users_supplied_stays_text(database: &Database, service: Service) {
    let id = service.create_sweep(&small_sweep(4)).await.unwrap().id;
    let mut agents = Vec::new();
    for node in 0..4 {
        agents.push(Agent::join(&service, &id, node, MARKUP).await);
    }
    while let Assignment::Run { trial, .. } = agents[0].next().await {
        for agent in &agents {
            let outcome = match trial.task.candidate().map(|candidate| candidate.algorithm) {
                _ if trial.task.purpose() == Purpose::Probe => probed(&trial, agent.join.node),
                Some(OneShot) => Outcome::Failed { error: MARKUP.into() },
                _ => favouring(Tree, &trial),
            };
            service.report(&id, &agent.report(&trial, outcome)).await.unwrap();
        }
    }
    service.approve("east", 1).await.unwrap();
    let failed = run(&service, &small_sweep(1), |_| Outcome::NotRun { error: MARKUP.into() }).await;
    let tuner = Replica::start(database).await;
    assert_eq!(values(&tuner, "ringtune_slow_links", &[("nodes", "4")]), [1.0]);
    assert_says(
        page(&tuner, &format!("/sweeps/{id}")),
        &["Slow nodes or links", "10.0 MB/s", "Rejected for AllReduce: OneShot"],
    );
    for path in [
        "/".into(),
        "/sweeps".into(),
        "/clusters/east".into(),
        "/clusters/east/profile?backend=Cpu&nodes=4&ranks=8".into(),
        "/clusters/east/evidence?collective=AllReduce&bytes=1Ki".into(),
        format!("/sweeps/{id}"),
        format!("/sweeps/{failed}"),
        format!("/v1/clusters/east/report?sweep={id}"),
    ] {
        let text = page(&tuner, &path);
        assert!(text.contains(ESCAPED) && text.matches("<script").count() == 1, "{path}");
    }
    let refusal = tuner.get("/algorithms?collective=%3Cscript%3E").text;
    assert!(refusal.contains("&lt;script&gt;") && refusal.matches("<script").count() == 1);
    assert!(!tuner.get("/metrics").text.contains("script"));
}

async fn a_workload_s_step_time_is_drawn_against_its_buckets(database: &Database, service: Service) {
    let text = "{apiVersion: ringtune.dev/v1alpha1, kind: Sweep, spec: {cluster: east, collectives: [], budgetSeconds: 600,
        workloads: [{name: resnet, preset: ResNet50}], search: {algorithms: [Ring], channels: [1], bucketSizes: [1Mi, 4Mi, 16Mi]}}}";
    let id = run(&service, &Sweep::read(text.as_bytes()).unwrap(), |trial| {
        let Task::Step(StepTask { step, typical_call, .. }) = &trial.task else {
            return measured(trial, 12.0);
        };
        let Outcome::Measured { default, .. } = measured(
            &Trial {
                task: Task::Collective(CollectiveTask::new(
                    Purpose::Screen,
                    *typical_call,
                    Some(ringtune_core::Candidate::new(Ring)),
                    1,
                )),
                ..trial.clone()
            },
            1.0,
        ) else {
            unreachable!()
        };
        let micros = if step.flows[0].bucket_bytes == Some(Size(4 << 20)) { 40e3 } else { 55e3 };
        let [candidate_us, default_us] = [(micros, trial.task.samples()[0]), (50e3, trial.task.samples()[1])]
            .map(|(time, count)| vec![time; count as usize]);
        Outcome::Stepped { observed: vec![default.observed], candidate_us, default_us }
    })
    .await;
    let tuner = Replica::start(database).await;
    assert_says(
        page(&tuner, &format!("/sweeps/{id}")),
        &[
            "Step time by AllReduce's bucket size",
            "AllReduce in buckets of 16Mi\n55.0 ms",
            "The default, in buckets of 25 MiB\n50.0 ms",
            "1.25×",
        ],
    );
    assert_says(page(&tuner, "/"), &["Steps of resnet", "1.25×"]);
    assert_says(
        page(&tuner, PROFILE),
        &["buckets of 4Mi", "exec --workload resnet --", "{&quot;bucket_cap_mb&quot;:4}"],
    );
}

async fn every_algorithm_is_drawn_and_wrong_addresses_say_what_is_wrong(
    database: &Database,
    service: Service,
) {
    publish(&service, &small_sweep(1), "x", Tree).await;
    let tuner = Replica::start(database).await;
    for &collective in Collective::ALL {
        for algorithm in Algorithm::for_collective(collective) {
            for ranks in [2, 7, 16] {
                let text = page(
                    &tuner,
                    &format!(
                        "/algorithms?collective={collective}&algorithm={algorithm}&ranks={ranks}&nodes=3"
                    ),
                );
                assert_says(
                    text,
                    &[&format!("{collective} by {algorithm}"), "Step 1", &format!("Rank {}", ranks - 1)],
                );
            }
        }
    }
    // A rank's own data is no result, though its receiver has one by the end of that step.
    let one_shot = page(&tuner, "/algorithms?algorithm=OneShot");
    assert_says(one_shot, &["Rank 0 sends block 0 to ranks 1-3, to be reduced into the finished result."]);
    for (path, status, cause) in [
        ("/algorithms?ranks=17", 400, "choose from 2 to 16"),
        ("/algorithms?colective=x", 400, "choose from collective"),
        ("/sweeps/absent", 404, "no sweep"),
        ("/sweeps/%ff%00", 404, "no sweep"),
        ("/sweeps?cluster=a%00", 400, "not a valid name"),
        ("/clusters/west", 404, "no cluster west"),
        ("/clusters/%ff", 400, "not a valid name"),
        ("/clusters/east?revision=18446744073709551615", 404, "has no revision"),
        ("/clusters/east/profile", 400, "is needed"),
        ("/clusters/east/profile?backend=Nccl&nodes=0&ranks=0", 404, "no such profile"),
        ("/clusters/east/evidence?collective=AllReduce&bytes=1Ki&ranks=3", 404, "lacks that shape"),
        ("/no/such/page", 404, "href=\"../../sweeps\""),
    ] {
        let answer = tuner.get(path);
        assert_eq!(answer.status, status, "{path}");
        assert_says(answer.text, &[cause, "All clusters"]);
    }
    assert_says(page(&tuner, "/clusters/east?revision=0"), &["There are no profiles"]);
    assert_says(
        page(&tuner, "/clusters/east/evidence?collective=Barrier&bytes=0"),
        &["No sweep has measured"],
    );
}

async fn long_lists_and_large_imports_are_cut_to_size(database: &Database, service: Service) {
    let mut recordings = vec![imports::run("default", &[10.0]), forcing(Tree, imports::run("tree", &[5.0]))];
    for run in &mut recordings {
        run.times = (1..=2000)
            .map(|size| ringtune_api::RecordedTime { bytes: size * 1024, ..run.times[0] })
            .collect();
    }
    let import = Import { name: Some("oldest".into()), publish_unconfirmed: false, recordings };
    let id = service.import("east", &import).await.unwrap().remove(0).sweep.id;
    for _ in 0..50 {
        service.create_sweep(&small_sweep(1)).await.unwrap();
    }
    let tuner = Replica::start(database).await;
    let (newest, import) = (page(&tuner, "/sweeps"), page(&tuner, &format!("/sweeps/{id}")));
    assert!(!newest.contains("oldest") && page(&tuner, &target(&newest, "Older sweeps")).contains("oldest"));
    assert_says(&import, &["64 of 2000 sizes", "first 256 of 2000 sizes"]);
    assert!(import.len() < 500_000, "{}", import.len());
}
