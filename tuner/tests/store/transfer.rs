//! Exporting a cluster, and importing it elsewhere.

use ringtune_api::{CheckNode, CheckSpec, Import, NewCheck};
use ringtune_core::Algorithm::{Ring, Tree};
use ringtune_testkit::{SimulatedJob, assert_says, eventually};
use ringtune_tuner::{Database, Error, Service, TransferredCluster};
use sha2::{Digest, Sha256};
use tokio::sync::mpsc;
use tokio::task::block_in_place;

use crate::common::{publish, small_sweep};
use crate::deletion::{DELETE, FORCE};
use crate::imports::run;
use crate::jobs::start;
use crate::undo::{import_two_shapes, three_sweeps};

crate::on_both_databases!(
    a_cluster_goes_to_sqlite_and_back_whole,
    an_export_that_is_not_whole_stores_nothing,
    an_import_gives_no_old_number_to_other_content,
    wrong_rows_under_a_matching_checksum_are_refused,
);

async fn export(service: &Service) -> String {
    let (sender, mut pieces) = mpsc::channel(1 << 16);
    service.export_cluster("east", sender).await.unwrap();
    String::from_utf8(std::iter::from_fn(|| pieces.try_recv().ok()).flatten().collect()).unwrap()
}

async fn import(service: &Service, file: &str, force: bool) -> Result<TransferredCluster, Error> {
    let (sender, pieces) = mpsc::channel(1 << 16);
    file.as_bytes().chunks(1000).for_each(|piece| sender.try_send(piece.into()).unwrap());
    drop(sender);
    service.import_cluster(pieces, force).await
}

/// Each row with its table's line, in no database's own order.
fn rows(file: &str) -> Vec<(&str, &str)> {
    let (mut table, mut rows) = ("", Vec::new());
    for line in file.lines() {
        if line.starts_with('{') { table = line } else { rows.push((table, line)) }
    }
    rows.sort();
    rows
}

async fn elsewhere() -> (tempfile::TempDir, Database, Service) {
    let directory = tempfile::tempdir().unwrap();
    let database = Database::sqlite(directory.path());
    let service = Service::open(&database).await.unwrap();
    (directory, database, service)
}

async fn a_cluster_goes_to_sqlite_and_back_whole(database: &Database, service: Service) {
    let mut west = small_sweep(1);
    west.spec.cluster = "west".into();
    publish(&service, &west, "a", Tree).await;
    let [_, second, third] = three_sweeps(&service).await;
    service.undo(&second.id, false).await.unwrap();
    import_two_shapes(&service).await;
    // A run with wrong results is kept although it makes no sweep.
    let mut wrong = run("wrong", &[1.0]);
    (wrong.fault, wrong.testbed.ranks) = (Some("wrong elements".into()), 16);
    service
        .import(
            "east",
            &Import { name: Some("odd".into()), publish_unconfirmed: false, recordings: vec![wrong] },
        )
        .await
        .unwrap();
    let spec = CheckSpec { cluster: "east".into(), ..CheckSpec::default() };
    let nodes = ["a", "b"].map(|name| CheckNode { name: Some(name.into()), rack: None }).into();
    service.cancel_check(&service.create_check(&NewCheck { spec, nodes }).await.unwrap().id).await.unwrap();
    let (replica, api) = start(database).await;
    let pinned = "/v1/clusters/east/config?job=tr%C3%A4in%22&revision=2";
    let before = block_in_place(|| {
        let mut job = SimulatedJob::new("east", "watched", 1, 2);
        job.usage.push(job.calls("Cpu", "AllReduce", 1024, 10, 5.0));
        for (ending, state) in [(None, "Running"), (Some("Succeeded"), "Ended")] {
            job.ending = ending;
            eventually("the job is stored", || {
                job.send(&[&api]);
                (api.get("/v1/clusters/east/jobs").json()[0]["state"] == state).then_some(())
            });
        }
        api.get(pinned)
    });
    service.keep_dump("east", "watched", "rank_0", &[0, 255, 10]).await.unwrap();
    replica.stop().await;

    let (file, (_directory, other_database, other)) = (export(&service).await, elsewhere().await);
    let counts = import(&other, &file, false).await.unwrap().counts;
    assert_says(counts, &["5 sweeps, 5 revisions", "5 imported runs, 1 pin, 1 watched job, 1 dump, 1 check"]);
    let copy = export(&other).await;
    assert_eq!(rows(&copy), rows(&file));
    assert!(!file.contains("west"));
    assert_eq!(other.trials(&third.id).await.unwrap(), service.trials(&third.id).await.unwrap());
    let (_replica, api) = start(&other_database).await;
    let after = block_in_place(|| api.get(pinned));
    for header in ["etag", "ringtune-digest", "ringtune-pin"] {
        assert_eq!(after.header(header), before.header(header), "{header}");
    }

    assert_says(import(&service, &copy, true).await.unwrap_err(), &["a cluster east here already"]);
    service.delete_cluster("east", FORCE).await.unwrap();
    import(&service, &format!("\n{}", copy.replace('\n', "\r\n").trim_end()), false).await.unwrap();
    let back = export(&service).await;
    let is_of_deletion =
        |(table, _): &(&str, &str)| table.contains("\"deleted_revisions\"") || table.contains("\"clusters\"");
    let [back, file] =
        [&back, &file].map(|one| Vec::from_iter(rows(one).into_iter().filter(|row| !is_of_deletion(row))));
    assert_eq!(back, file);
    assert_eq!(publish(&service, &small_sweep(1), "a", Ring).await.revision, Some(6));
}

async fn an_export_that_is_not_whole_stores_nothing(_: &Database, service: Service) {
    let (_directory, _, other) = elsewhere().await;
    publish(&other, &small_sweep(1), "a", Tree).await;
    let file = export(&other).await;
    let lines = Vec::from_iter(file.lines());
    let without = |place: usize| [&lines[..place], &lines[place + 1..]].concat().join("\n") + "\n";
    let first_sweep = lines.iter().position(|line| line.contains("\"table\":\"sweeps\"")).unwrap() + 1;
    for (damaged, cause) in [
        (String::new(), "expected a file that `ringtune export-cluster` wrote"),
        ("{\"kind\": \"Sweep\"}\n".into(), "expected a file that"),
        (file[..file.len() / 2].into(), "cut short"),
        (without(lines.len() - 1), "cut short"),
        (without(lines.len() - 3), "checksum does not match"),
        (without(first_sweep), "checksum does not match"),
        (file.replace("Tree", "Ring"), "checksum does not match"),
        (file.replace("\"table\":\"samples\"", "\"table\":\"judges\""), "table \"judges\" is unknown"),
        (file.replace("\"repeat\"", "\"repeat)\""), "has other columns"),
        (
            file.replace("\"formatVersion\":1,\"cluster\"", "\"formatVersion\":2,\"cluster\""),
            "this version reads 1",
        ),
        (file.replace("\"schema\":", "\"schema\":9"), "upgrade first"),
        (file.repeat(2), "comes after the end"),
    ] {
        assert_says(import(&service, &damaged, false).await.unwrap_err(), &[cause]);
        assert_eq!(
            (service.clusters().await.unwrap(), service.sweeps(None, None, 9).await.unwrap()),
            (vec![], vec![])
        );
    }
    import(&service, &file.replace("\"columns\":[", "\"columns\": [ "), false).await.unwrap();
}

async fn an_import_gives_no_old_number_to_other_content(_: &Database, service: Service) {
    let (_directory, _, other) = elsewhere().await;
    publish(&other, &small_sweep(1), "a", Tree).await;
    for _ in 0..2 {
        publish(&service, &small_sweep(1), "a", Ring).await;
    }
    service.delete_cluster("east", DELETE).await.unwrap();
    let file = export(&other).await;
    assert_says(import(&service, &file, false).await.unwrap_err(), &["revision numbers 1;", "--force"]);
    import(&service, &file, true).await.unwrap();
    // New jobs get the same profiles under a number that no mirror has.
    let current = service.revision_detail("east", 3).await.unwrap();
    assert!(current.is_current && current.changes.is_empty() && current.summary.parent == 1);
    assert_eq!(current.figures[0].gain.to_string(), "2.00x");
    service.undo(&current.summary.sweep, false).await.unwrap();
    assert_eq!(service.revision("east", None).await.unwrap().profiles, []);
}

/// `file` with its first `old` after the start of `table` replaced, and a checksum that matches.
fn edited(file: &str, table: &str, old: &str, new: &str) -> String {
    let (before, rest) = file.split_at(file.find(&format!("{{\"table\":\"{table}\"")).unwrap());
    let text = format!("{before}{}", rest.replacen(old, new, 1));
    let (lines, _) = text.trim_end().rsplit_once('\n').unwrap();
    format!("{lines}\n{{\"sha256\":\"{}\"}}\n", hex::encode(Sha256::digest(lines.replace('\n', ""))))
}

async fn wrong_rows_under_a_matching_checksum_are_refused(_: &Database, service: Service) {
    let (_directory, _, other) = elsewhere().await;
    publish(&other, &small_sweep(1), "a", Tree).await;
    let file = export(&other).await;
    for (table, old, new, cause) in [
        ("samples", "\"repeat\"", "\"again\"", "samples do not fit"),
        ("clusters", "[\"east\",1,", "[\"east\",null,", "clusters do not fit"),
        ("clusters", "[\"east\",1,", "[\"east\",-1,", "cannot be used"),
        ("clusters", "[\"east\",1,", "[\"east\",\"one\",", "the export"),
        ("standings", "\"{\\\"cluster", "\"{\\\"other", "cannot be used"),
        ("standings", "[\"east\"", "[\"west\"", "not of cluster east"),
        ("revisions", "measuredAt", "other", "cannot be used"),
        ("revisions", "Tree", "Ring", "does not match its digests"),
    ] {
        let error = import(&service, &edited(&file, table, old, new), false).await.unwrap_err();
        assert!(matches!(error, Error::Invalid(_)), "{table} with {new}: {error}");
        assert_says(error, &[cause]);
    }
    import(&service, &edited(&file, "samples", "", ""), false).await.unwrap();
}
