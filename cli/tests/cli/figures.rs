//! Commands print the figures that the pages, the report and the metrics show.

use ringtune_testkit::{Process, Signal, all_reduce_output, assert_says, eventually, send};

use crate::common::{Home, TOKEN, sweep_after};

#[test]
fn commands_pages_the_report_and_the_metrics_agree() {
    let home = Home::new();
    let import = |name: &str, default: &[(u64, f64)], tree: &[(u64, f64)]| {
        home.write("default.log", all_reduce_output("", default));
        home.write("tree.log", all_reduce_output("NCCL_ALGO=Tree", tree));
        home.run(&format!("import default.log tree.log --name {name} --publish-unconfirmed")).text();
    };
    let sizes = |micros: [f64; 3]| [(1 << 20, micros[0]), (2 << 20, micros[1]), (4 << 20, micros[2])];
    import("wide", &sizes([153.0, 270.0, 400.0]), &sizes([100.0, 200.0, 500.0]));
    import("narrow", &[(8 << 20, 1600.0)], &[(8 << 20, 800.0)]);
    let (_tuner, api) = home.serve("");
    let assert_all_say = |figure: &str, commands: &[&str], pages: &[&str]| {
        for line in commands.iter().flat_map(|line| [line.to_string(), format!("{line} --url {}", api.url)]) {
            assert_says(home.run(&line).text(), &[&format!("{figure}x")]);
        }
        for path in pages {
            assert_says(api.get(path).text, &[&format!("{figure}×")]);
        }
    };
    let id = api.get("/v1/sweeps").json()[1]["id"].as_str().unwrap().to_owned();
    let profile = "/clusters/local/profile?backend=Nccl&nodes=1&ranks=8";

    // The wide import's mean is that of 1.53, 1.35 and 1.
    let pages = ["/", "/sweeps", &format!("/sweeps/{id}"), "/clusters/local?revision=1"];
    assert_all_say("1.27", &["sweeps", &format!("sweeps {id}"), "revisions 1"], &pages);
    assert_says(home.run("report wide --out -").text(), &["1.27×"]);
    // The cluster's also has the narrow one's 2.
    assert_all_say("1.43", &["revisions 2"], &["/", "/clusters/local", profile]);
    let metrics = api.get("/metrics").text;
    let line = metrics.lines().find(|line| line.starts_with("ringtune_profile_speedup_factor{")).unwrap();
    let mean: f64 = line.rsplit(' ').next().unwrap().parse().unwrap();
    assert!((mean - (1.53_f64 * 1.35 * 2.0).powf(0.25)).abs() < 1e-6, "{line}");
    // The first rule claims the lesser of its two.
    let evidence = "/clusters/local/evidence?collective=AllReduce&bytes=1Mi&rule=true";
    assert_all_say("1.35", &["explain all_reduce 1M"], &[profile, evidence]);
    assert_says(home.run("explain all_reduce 1M").text(), &[&format!("sweep {id} measured at 2Mi")]);
}

#[test]
fn a_sweep_in_a_long_trial_is_running_and_a_killed_one_is_not() {
    let home = Home::new();
    home.write_sweep("budgetSeconds: 3600, sizes: {factor: 2}");
    let (_tuner, api) = home.serve("");
    let tune = home.start("RINGTUNE_TIMEOUT_SECONDS=3600 tune sweep.yaml");
    let id = sweep_after(&api, 1)["id"].as_str().unwrap().to_owned();
    let let_a_minute_pass = || {
        let script = "import sqlite3, sys
with sqlite3.connect(sys.argv[1], timeout=60) as database: database.execute('UPDATE sweeps SET updated_at = updated_at - 60')";
        let python = &mut home.program(&["python3", "-c", script], ".local/share/ringtune/ringtune.sqlite");
        Process::start(python).wait().text();
    };
    let listed = || home.run("sweeps --json").json()[0].clone();

    // With its ranks stopped, only the agent's heartbeat can show that it is alive.
    eventually("it is running though no trial has ended", || {
        tune.children().into_iter().for_each(|rank| _ = send(rank, Signal::STOP));
        let trials = listed()["trials"].clone();
        let_a_minute_pass();
        let sweep =
            eventually("it is heard of", || Some(listed()).filter(|sweep| sweep["phase"] == "Running"));
        (sweep["trials"] == trials).then_some(())
    });

    drop(tune);
    let_a_minute_pass();
    for line in [
        "sweeps".into(),
        format!("sweeps {id}"),
        format!("RINGTUNE_TOKEN={TOKEN} sweeps {id} --url {}", api.url),
    ] {
        assert_says(home.run(&line).text(), &["Suspended"]);
    }
    assert_says(api.get(&format!("/sweeps/{id}")).text, &["no longer answer"]);
}
