//! Tokens and TLS, between the commands.

use ringtune_testkit::{Process, assert_says, eventually};

use crate::common::{BINARY, Home, TOKEN};

const READ_TOKEN: &str = "reading-token";

/// Writes `NAME-ca.crt`, and `NAME.crt` and `NAME.key` for 127.0.0.1, signed by that.
fn issue_certificate(home: &Home, name: &str) {
    let key = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
    for line in [
        format!("{key} -subj /CN={name} -keyout {name}-ca.key -out {name}-ca.crt"),
        format!(
            "{key} -subj /CN=server -keyout {name}.key -out {name}.crt -CA {name}-ca.crt -CAkey {name}-ca.key \
             -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
        ),
    ] {
        Process::start(&mut home.program(&["openssl"], &line)).wait().text();
    }
}

#[test]
fn a_sweep_and_its_jobs_work_over_tls_with_tokens_that_no_log_holds() {
    let home = Home::new();
    issue_certificate(&home, "tuner");
    let tuner = home.start(&format!(
        "RINGTUNE_TOKEN={TOKEN} RINGTUNE_READ_TOKEN={READ_TOKEN} serve --listen 127.0.0.1:0 --log debug \
         --tls-cert tuner.crt --tls-key tuner.key"
    ));
    let url = eventually("it listens", || {
        Some(tuner.stderr().split_once(" at ")?.1.split_once('\n')?.0.to_owned())
    });
    home.write_sweep("collectives: [Barrier], budgetSeconds: 2");
    let put =
        format!("-fsS --cacert tuner-ca.crt --oauth2-bearer {TOKEN} -T sweep.yaml {url}/v1/sweeps/mine");
    Process::start(&mut home.program(&["curl"], &put)).wait().json();

    let (trust, mut logs) =
        (format!("RINGTUNE_CA_CERT=tuner-ca.crt RINGTUNE_URL={url} RINGTUNE_LOG=debug"), String::new());
    let mut run = |line: &str| {
        let ended = home.run(&format!("{trust} {line}"));
        logs += &ended.stderr;
        ended
    };
    let fetch = "fetch --cluster local --job a --out out --timeout 1 --json";
    run(&format!("RINGTUNE_TOKEN={TOKEN} agent --sweep mine")).text();
    assert_eq!(run(&format!("RINGTUNE_READ_TOKEN={READ_TOKEN} {fetch}")).json()["revision"], 1);
    run(&format!("RINGTUNE_TOKEN={READ_TOKEN} explain barrier 0 --json")).json();
    run(&format!("RINGTUNE_TOKEN={READ_TOKEN} approve 1")).assert_fails(1, &["writing needs", "HTTP 401"]);
    run(fetch).assert_fails(1, &["RINGTUNE_READ_TOKEN", "HTTP 401"]);
    run(&format!("{fetch} --url {}", url.replace("https", "http")))
        .assert_fails(2, &["serves only https://"]);
    run(&format!("{fetch} --url {}", url.replace("//", &format!("//me:{TOKEN}@"))))
        .assert_fails(2, &["no password"]);
    logs += &tuner.stderr();
    assert!(!logs.contains(TOKEN) && !logs.contains(READ_TOKEN), "{logs}");
}

#[test]
fn a_renewed_certificate_is_served_with_no_restart_and_a_broken_one_is_not() {
    let home = Home::new();
    ["old", "new"].into_iter().for_each(|name| issue_certificate(&home, name));
    let (tuner, api) = home.serve("--tls-cert old.crt --tls-key old.key");
    let fetch = |ca: &str| {
        // The variable may hold the text itself.
        let text = std::fs::read_to_string(home.0.path().join(format!("{ca}-ca.crt"))).unwrap();
        let line = format!("fetch --url {} --cluster local --job a --out out --timeout 2", api.url);
        Process::start(home.program(&[BINARY], &line).env("RINGTUNE_CA_CERT", text)).wait()
    };
    let replace = |kind: &str| {
        std::fs::rename(home.0.path().join(format!("new.{kind}")), home.0.path().join(format!("old.{kind}")))
            .unwrap()
    };
    // A connection that says nothing holds up no other.
    let _silent = std::net::TcpStream::connect(api.url.trim_start_matches("https://")).unwrap();
    fetch("new").assert_fails(1, &["UnknownIssuer", "RINGTUNE_CA_CERT"]);
    replace("crt");
    eventually("the mismatch is noticed", || {
        fetch("old").text();
        tuner.stderr().contains("keeping the earlier certificate").then_some(())
    });
    replace("key");
    eventually("the new certificate is served", || (fetch("new").code == Some(0)).then_some(()));
}

#[test]
fn wrong_settings_stop_the_tuner_before_it_listens() {
    let home = Home::new();
    ["one", "other"].into_iter().for_each(|name| issue_certificate(&home, name));
    for (line, phrase) in [
        ("serve --tls-cert one.crt", "--tls-key"),
        ("serve --tls-cert absent --tls-key one.key", "--tls-cert: cannot read absent"),
        ("serve --tls-cert one.key --tls-key one.key", "--tls-cert: holds no certificate"),
        ("serve --tls-cert one.crt --tls-key other.key", "cannot be used with that certificate"),
        ("RINGTUNE_TOKEN=same RINGTUNE_READ_TOKEN=same serve", "every job could write"),
        ("RINGTUNE_READ_TOKEN=é serve", "RINGTUNE_READ_TOKEN: must be printable"),
        ("serve --keep-pins-days 0", "--keep-pins-days"),
    ] {
        home.run(&format!("{line} --listen 127.0.0.1:0")).assert_fails(2, &[phrase]);
    }
    let fetch = "RINGTUNE_CA_CERT=one.key fetch --url https://127.0.0.1:1 --cluster local --job a --out out";
    home.run(fetch).assert_fails(2, &["RINGTUNE_CA_CERT: holds no certificate"]);
    assert_says(home.run("serve --help").text(), &["[default: 127.0.0.1:8080]"]);
}

mod root_suite {
    mod postgres_suite {
        use std::os::unix::fs::{PermissionsExt, chown};

        use ringtune_testkit::{PostgresServer, Racks};

        use super::super::*;

        fn check_verification() {
            let (racks, home) = (Racks::new([1000; 4], 1000), Home::new());
            racks.move_thread_to(0);
            let mut server = PostgresServer::create();
            let plain = PostgresServer::url_at(server.port());
            let sql = |statement: &str| {
                Process::start(&mut home.program(&["psql", "-XAt", &plain, "-c", statement], ""))
                    .wait()
                    .text()
            };
            let url = |ca: &str| plain.replace("disable", &format!("verify-full&sslrootcert={ca}-ca.crt"));
            let refuses = |url: String, cause| {
                home.run(&format!("serve --listen 127.0.0.1:0 --database-url {url}"))
                    .assert_fails(1, &[cause])
            };
            ["database", "other"].into_iter().for_each(|name| issue_certificate(&home, name));
            refuses(url("database"), "does not support TLS");

            let data = sql("SHOW data_directory");
            for kind in ["crt", "key"] {
                let file = format!("{}/server.{kind}", data.trim());
                std::fs::copy(home.0.path().join(format!("database.{kind}")), &file).unwrap();
                std::fs::set_permissions(&file, PermissionsExt::from_mode(0o600)).unwrap();
                chown(&file, Some(65534), None).unwrap();
            }
            sql("ALTER SYSTEM SET ssl = on");
            server.stop();
            server.start();
            refuses(url("other"), "UnknownIssuer");
            refuses(url("database").replace("127.0.0.1", "localhost"), "not valid for name");

            let (_tuner, api) = home.serve(&format!("--database-url {}", url("database")));
            api.get("/v1/clusters/local/config?job=a").json();
            let others = "FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE client_addr IS NOT NULL AND pid <> pg_backend_pid()";
            assert_eq!(sql(&format!("SELECT bool_and(ssl) {others}")), "t\n");
        }

        #[test]
        #[ignore = "needs root, for namespaces, and PostgreSQL's programs"]
        fn the_database_is_reached_by_tls_and_verified() {
            // It moves its thread to another network.
            std::thread::spawn(check_verification).join().unwrap();
        }
    }
}
