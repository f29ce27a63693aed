//! The HTTP API, over a real socket.

mod common;

use common::{favouring, fingerprint, publish, small_sweep};
use ringtune_api::Assignment;
use ringtune_core::Algorithm::{self, Ring, Tree};
use ringtune_core::Profile;
use ringtune_testkit::{Api, assert_says};
use ringtune_tuner::{Database, ServerSettings, Service, Token, WorkerNodes, serve};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::Runtime;

const TOKEN: &str = "test-token";
const TAKES_A_PIN_S_SECRET: &str = "/v1/clusters/{cluster}/choices";
const SHAPE: &str = "/v1/clusters/east/config?backend=Cpu&nodes=1&ranks=2";

struct Tuner {
    api: Api,
    service: Service,
    runtime: Runtime,
    _directory: tempfile::TempDir,
}

fn secret(text: &str) -> Token {
    Token::new("TOKEN", text).unwrap()
}

impl Tuner {
    fn start(token: Option<&str>) -> Self {
        Self::with(ServerSettings { token: token.map(secret), ..ServerSettings::default() })
    }

    fn with(settings: ServerSettings) -> Self {
        let (runtime, directory) = (Runtime::new().unwrap(), tempfile::tempdir().unwrap());
        let service = runtime.block_on(Service::open(&Database::sqlite(directory.path()))).unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let api = Api::new(format!("http://{}", listener.local_addr().unwrap()));
        runtime.spawn(serve(listener, service.clone(), settings, std::future::pending()));
        Self { api, service, runtime, _directory: directory }
    }

    fn publish(&self, processor: &str, winner: Algorithm) {
        self.runtime.block_on(publish(&self.service, &small_sweep(1), processor, winner));
    }
}

#[test]
fn a_sweep_runs_over_http_and_its_profile_has_the_documented_keys() {
    let tuner = Tuner::start(Some(TOKEN));
    let api = tuner.api.with_token(TOKEN);
    let created = api.post("/v1/sweeps", json!(small_sweep(1)));
    let sweep = created.header("location");
    assert_eq!((created.status, api.get(sweep).json()["phase"].clone()), (201, json!("Pending")));
    api.post(&format!("{sweep}/agents"), json!({"node": 0, "fingerprint": fingerprint("a")})).json();
    let next = || serde_json::from_value(api.get(&format!("{sweep}/next?attempt=1&node=0")).json()).unwrap();
    while let Assignment::Run { trial, .. } = next() {
        let report = json!({
            "attempt": 1, "node": 0, "trial": trial.number, "fingerprint": fingerprint("a"),
            "elapsedSeconds": 0, "outcome": favouring(Tree, &trial),
        });
        for _ in 0..2 {
            assert_eq!(api.post(&format!("{sweep}/reports"), &report).status, 204);
        }
    }
    assert_eq!(api.get(&format!("{sweep}/trials")).json().as_array().unwrap().len(), 11);
    assert_says(api.get("/metrics").text, &[r#"ringtune_reports_total{result="Measured"} 11"#]);

    let profile = tuner.api.get(SHAPE).json();
    let expected = json!({
        "formatVersion": 1, "cluster": "east", "revision": 1, "digest": profile["digest"],
        "backend": "Cpu", "nodes": 1, "ranks": 2, "fingerprint": {"processor": "a"},
        "env": {}, "order": null, "buckets": {},
        "rules": [{
            "collective": "AllReduce", "minBytes": 1024, "maxBytes": 4096, "algorithm": "Tree",
            "protocol": "Simple", "channels": 1, "chunkBytes": 65536, "settings": {}, "speedup": 2.0,
            "speedupInterval": [2.0, 2.0],
        }],
    });
    assert_eq!(profile, expected);
    let yaml = tuner.api.get(&format!("{SHAPE}&format=YAML")).text;
    let read = Profile::read_all(yaml.as_bytes()).unwrap().remove(0);
    assert_eq!((json!(read), json!(read.content_digest())), (expected, profile["digest"].clone()));
}

#[test]
fn a_fetch_selects_by_shape_fingerprint_and_revision() {
    let tuner = Tuner::start(None);
    assert_eq!(tuner.api.get("/v1/clusters/east/config").json(), json!([]));
    tuner.publish("a", Tree);
    tuner.publish("b", Ring);
    let winner = |path: &str| tuner.api.get(path).json()["rules"][0]["algorithm"].clone();
    assert_eq!(winner("/v1/clusters/east/config?Backend=cpu&nodes=1&ranks=2&revision="), "Ring");
    assert_eq!(winner(&format!("{SHAPE}&fingerprint={}", fingerprint("a").id())), "Tree");
    assert_eq!(winner(&format!("{SHAPE}&revision=1")), "Tree");
    assert_eq!(tuner.api.get("/v1/clusters/east/config?backend=Cpu").json().as_array().unwrap().len(), 2);
    assert_eq!(tuner.api.get("/v1/clusters/east/config?backend=Nccl").json(), json!([]));

    for other in ["backend=Cpu&nodes=1&ranks=4", "backend=Nccl&nodes=1&ranks=2"] {
        let problem = tuner.api.get(&format!("/v1/clusters/east/config?{other}")).problem(404);
        assert_eq!(problem["tuned"], json!([{"backend": "Cpu", "nodes": 1, "ranks": 2}]));
    }
}

#[test]
fn a_job_that_found_nothing_goes_on_finding_nothing() {
    let tuner = Tuner::start(None);
    let fetch = |job| tuner.api.get(&format!("{SHAPE}&job={job}"));
    fetch("early").problem(404);
    tuner.publish("a", Tree);
    assert_eq!((fetch("early").status, fetch("early").header("ringtune-revision")), (404, "0"));
    assert_eq!(fetch("late").json()["revision"], 1);
}

#[test]
fn an_etag_holds_until_the_answer_changes() {
    let tuner = Tuner::start(None);
    tuner.publish("a", Tree);
    let cached = tuner.api.with_header("If-None-Match", tuner.api.get(SHAPE).header("etag"));
    assert_eq!(cached.get(SHAPE).status, 304);
    tuner.publish("a", Ring);
    assert_eq!(cached.get(SHAPE).json()["revision"], 2);
}

#[test]
fn every_write_needs_the_token() {
    let (tuner, read_only) = (Tuner::start(Some(TOKEN)), Tuner::start(None));
    let paths = tuner.api.get("/openapi.json").json()["paths"].as_object().unwrap().clone();
    let [own, other] = ["id", "other"].map(|id| {
        let api = tuner.api.with_token(TOKEN);
        api.send("PUT", &format!("/v1/sweeps/{id}"), &json!(small_sweep(1)).to_string()).json();
        api.post(&format!("/v1/sweeps/{id}/token"), "").json()["token"].as_str().unwrap().to_owned()
    });
    let mut open_to_agents = Vec::new();
    for (path, methods) in paths.into_iter().filter(|(path, _)| *path != TAKES_A_PIN_S_SECRET) {
        for method in methods.as_object().unwrap().keys().filter(|method| *method != "get") {
            let send = |api: &Api| api.send(&method.to_uppercase(), &path.replace(['{', '}'], ""), "{}");
            send(&tuner.api).problem(401);
            send(&tuner.api.with_token("test-toke")).problem(401);
            send(&tuner.api.with_token(&other)).problem(401);
            assert_says(send(&read_only.api.with_token(TOKEN)).problem(403), &["RINGTUNE_TOKEN"]);
            open_to_agents.extend((send(&tuner.api.with_token(&own)).status != 401).then(|| path.clone()));
        }
    }
    assert_eq!(open_to_agents, ["/v1/sweeps/{id}/agents", "/v1/sweeps/{id}/reports"]);
}

#[test]
fn with_a_read_token_every_route_but_the_probes_needs_one() {
    let read_token = Some(secret("reader"));
    let tuner =
        Tuner::with(ServerSettings { token: Some(secret(TOKEN)), read_token, ..ServerSettings::default() });
    let (writer, reader) = (tuner.api.with_token(TOKEN), tuner.api.with_token("reader"));
    // The password `reader`, as a browser sends it.
    let browser = tuner.api.with_header("Authorization", "Basic YW55b25lOnJlYWRlcg==");
    writer.send("PUT", "/v1/sweeps/id", &json!(small_sweep(1)).to_string()).json();
    let agent =
        tuner.api.with_token(writer.post("/v1/sweeps/id/token", "").json()["token"].as_str().unwrap());
    let mut paths = reader.get("/openapi.json").json()["paths"].as_object().unwrap().clone();
    paths.extend(
        ["/", "/sweeps/id", "/metrics", "/openapi.json", "/v1/sweeps/id2"]
            .map(|path| (path.into(), json!({"get": 1}))),
    );
    paths.remove(TAKES_A_PIN_S_SECRET).unwrap();
    let mut open = Vec::new();
    for (path, methods) in paths {
        for method in methods.as_object().unwrap().keys() {
            let is_admitted =
                |api: &Api| api.send(&method.to_uppercase(), &path.replace(['{', '}'], ""), "").status != 401;
            // An export holds secrets.
            let is_read = method == "get" && !path.ends_with("/export");
            assert_eq!([&reader, &browser].map(is_admitted), [is_read; 2], "{method} {path}");
            assert!(is_admitted(&writer), "{method} {path}");
            if [&tuner.api, &tuner.api.with_token("reade")].into_iter().any(is_admitted) {
                open.push(path.clone());
            } else if method == "get" {
                let is_own = path.starts_with("/v1/sweeps/{id}") && !path.ends_with("/undo");
                assert_eq!(is_admitted(&agent), is_own, "{path}");
            }
        }
    }
    assert_eq!(open, ["/healthz", "/readyz"]);
    // The same form, with the token that writes.
    let browser = tuner.api.with_header("Authorization", "Basic YW55b25lOnRlc3QtdG9rZW4=");
    assert_eq!([browser.get("/").status, browser.post("/v1/sweeps/id/suspend", "").status], [200, 401]);
}

#[test]
fn what_is_too_large_is_refused_with_its_limit() {
    let api = Tuner::start(Some(TOKEN));
    let writer = api.api.with_token(TOKEN);
    let long = "x".repeat(1025);
    assert_says(writer.get(&format!("{SHAPE}&fingerprint={long}")).problem(400), &["at most 1024 bytes"]);
    assert_says(writer.get("/v1/sweeps?limit=201").problem(400), &["1 to 200"]);
    assert_says(writer.get("/v1/clusters/east/revisions?limit=0").problem(400), &["1 to 1000"]);
    let body = " ".repeat(ringtune_core::MAX_DOCUMENT_BYTES + 1);
    assert_says(writer.post("/v1/sweeps", body).problem(413), &["a body may have"]);
    assert_eq!(writer.with_header("Cookie", &long.repeat(40)).get("/healthz").status, 431);
}

#[test]
fn revisions_are_listed_in_pages() {
    let tuner = Tuner::start(None);
    [Tree, Ring, Tree].into_iter().for_each(|winner| tuner.publish("a", winner));
    let list = |query: &str| -> Vec<_> {
        let page = tuner.api.get(&format!("/v1/clusters/east/revisions?{query}")).json();
        page.as_array().unwrap().iter().map(|one| one["revision"].as_u64().unwrap()).collect()
    };
    assert_eq!(
        ["", "limit=2", "before=2", "before=0"].map(list),
        [vec![3, 2, 1], vec![3, 2], vec![1], vec![]]
    );
}

#[tokio::test]
async fn without_a_secret_a_node_s_place_goes_to_one_address() {
    let directory = tempfile::tempdir().unwrap();
    let service = Service::open(&Database::sqlite(directory.path())).await.unwrap();
    let sweep = service.create_sweep(&small_sweep(2)).await.unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let workers = WorkerNodes::serve(listener, service, &sweep, None).unwrap();
    let arrive_from = async |source: &str| {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(format!("{source}:0").parse().unwrap()).unwrap();
        let (mut stream, mut answer) = (socket.connect(address).await.unwrap(), String::new());
        stream.write_all(b"POST /v1/guests/1 HTTP/1.0\r\n\r\n").await.unwrap();
        stream.read_to_string(&mut answer).await.unwrap();
        answer
    };
    for _ in 0..2 {
        assert_says(arrive_from("127.0.0.2").await, &["200 OK", &workers.invitation().token]);
        assert_says(arrive_from("127.0.0.3").await, &["409", "127.0.0.2 has already joined as node 1"]);
    }
}

#[test]
fn a_sweep_put_twice_is_stored_once() {
    let tuner = Tuner::start(Some(TOKEN));
    let put = |nodes| {
        tuner.api.with_token(TOKEN).send("PUT", "/v1/sweeps/mine", &json!(small_sweep(nodes)).to_string())
    };
    let first = put(1).json();
    assert_eq!(put(1).json(), first);
    assert_says(put(2).problem(409), &["another spec"]);
    assert_eq!(tuner.api.get("/v1/sweeps").json(), json!([first]));
}

#[test]
fn a_rollback_goes_where_it_is_told_or_nowhere() {
    let tuner = Tuner::start(Some(TOKEN));
    [Tree, Ring, Tree].into_iter().for_each(|winner| tuner.publish("a", winner));
    let (api, rollback) = (tuner.api.with_token(TOKEN), "/v1/clusters/east/rollback");
    api.post(&format!("{rollback}?revision=1"), "").problem(400);
    api.post(rollback, json!({"to": 1})).problem(400);
    api.post(rollback, json!({"revision": 7})).problem(404);
    assert_eq!(api.post(rollback, "").json()["currentRevision"], 2);
    assert_eq!(api.post(rollback, json!({"revision": 1})).json()["currentRevision"], 1);
    assert_eq!(api.get(SHAPE).json()["revision"], 1);
    assert_eq!(
        api.get("/v1/clusters").json(),
        json!([{"name": "east", "currentRevision": 1, "latestRevision": 3}])
    );
}

#[test]
fn wrong_requests_are_problems_that_name_the_field() {
    let tuner = Tuner::start(Some(TOKEN));
    for (query, field) in [
        ("backend=Gpu", "backend"),
        ("backend=Cpu&nodes=1", "ranks"),
        ("nodes=1&ranks=2", "backend"),
        ("backend=Cpu&nodes=-1&ranks=2", "nodes"),
        ("jobs=a", "jobs"),
        ("job=a&job=b", "job"),
        ("job=", "job"),
        ("job=%ff", "job"),
        ("revision=latest", "revision"),
        ("format=xml", "format"),
    ] {
        assert_eq!(tuner.api.get(&format!("/v1/clusters/east/config?{query}")).problem(400)["field"], field);
    }
    assert_eq!(tuner.api.get("/v1/clusters/a%20b/config").problem(400)["field"], "cluster");
    tuner.api.get("/v1/clusters/%ff/config").problem(400);
    tuner.api.get("/v2").problem(404);
    tuner.api.send("DELETE", "/v1/sweeps", "").problem(405);

    let mut sweep = json!(small_sweep(1));
    sweep["spec"]["collectives"] = json!(["AllReduse"]);
    let problem = tuner.api.with_token(TOKEN).post("/v1/sweeps", sweep).problem(400);
    assert_says(problem, &["spec.collectives[0]", "choose from AllReduce"]);
    assert_eq!(tuner.api.get("/v1/sweeps").json(), json!([]));
}

#[test]
fn without_its_database_the_tuner_is_alive_but_not_ready() {
    let tuner = Tuner::start(None);
    tuner.publish("a", Tree);
    assert_says(tuner.api.get("/").text, &["east"]);
    assert_eq!(tuner.api.get("/readyz").status, 200);
    tuner.runtime.block_on(tuner.service.close());
    assert_eq!(tuner.api.get("/healthz").status, 200);
    tuner.api.get("/readyz").problem(503);
    assert_eq!(tuner.api.get(&format!("{SHAPE}&job=new")).header("retry-after"), "2");
}

#[test]
fn only_agents_and_writers_see_the_values_of_variables() {
    let read_token = Some(secret("reader"));
    let tuner =
        Tuner::with(ServerSettings { token: Some(secret(TOKEN)), read_token, ..ServerSettings::default() });
    let (writer, mut sweep) = (tuner.api.with_token(TOKEN), json!(small_sweep(1)));
    sweep["spec"]["env"] = json!([{"name": "RINGTUNE_SECRET", "value": "hunter2"}]);
    let id = tuner
        .runtime
        .block_on(publish(&tuner.service, &serde_json::from_value(sweep).unwrap(), "a", Tree))
        .id;
    let (own, reader) = (format!("/v1/sweeps/{id}"), tuner.api.with_token("reader"));
    let agent =
        tuner.api.with_token(writer.post(&format!("{own}/token"), "").json()["token"].as_str().unwrap());
    let value = |api: &Api| api.get(&own).json()["spec"]["env"][0]["value"].clone();
    assert_eq!([&writer, &agent, &reader].map(value), ["hunter2", "hunter2", "(redacted)"]);
    let routes = ["config", "report", "fit", "explain?collective=AllReduce&bytes=1Ki"];
    let paths = ["/v1/sweeps", "/", "/sweeps", "/clusters/east", "/metrics"].map(String::from).into_iter();
    let paths = paths.chain(routes.map(|route| format!("/v1/clusters/east/{route}")));
    for path in paths.chain([format!("{own}/trials"), format!("/sweeps/{id}")]) {
        let answer = reader.get(&path);
        assert!(answer.status != 401 && !answer.text.contains("hunter2"), "{path}: {answer:?}");
    }
}

#[test]
fn on_loopback_a_foreign_host_name_needs_a_token() {
    let allowed_hosts = vec!["tuner.example".into()];
    let tuner = Tuner::with(ServerSettings {
        token: Some(secret(TOKEN)),
        allowed_hosts,
        ..ServerSettings::default()
    });
    for host in
        ["localhost:8080", "LOCALHOST.", "tuner.localhost", "127.0.0.1", "[::1]:80", "Tuner.example:443"]
    {
        tuner.api.with_header("Host", host).get("/v1/sweeps").json();
    }
    for host in ["site.example:8080", "localhost.site.example", "127.0.0.1.site.example"] {
        let api = tuner.api.with_header("Host", host);
        for path in ["/v1/sweeps", "/", "/metrics", "/v1/clusters/east/config?job=a"] {
            assert_says(api.get(path).problem(403), &["--allow-host"]);
        }
        assert_eq!([api.get("/healthz").status, api.with_token(TOKEN).get("/v1/sweeps").status], [200, 200]);
    }
}

#[test]
fn idle_connections_give_way_to_new_ones_at_the_limit() {
    use std::io::Read;

    let tuner = Tuner::with(ServerSettings { max_connections: 4, ..ServerSettings::default() });
    let connect = |_| std::net::TcpStream::connect(tuner.api.url.trim_start_matches("http://")).unwrap();
    let idle = Vec::from_iter((0..20).map(connect));
    assert_eq!(tuner.api.get("/healthz").status, 200);
    for mut oldest in &idle[..17] {
        oldest.set_read_timeout(Some(std::time::Duration::from_secs(30))).unwrap();
        assert_eq!(oldest.read(&mut [0]).unwrap(), 0);
    }
}
