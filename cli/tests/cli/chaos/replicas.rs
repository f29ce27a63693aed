//! The client of the two tuners, which checks what must hold for every answer.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use serde_json::Value;
use ureq::http::{Request, Response};

use super::{Count, RunRecord, SLACK};
use crate::common::TOKEN;

pub const REPLICAS: usize = 2;
/// A tuner answers every request within this.
const REQUEST_TIME: Duration = Duration::from_secs(30);

pub struct Replicas {
    http: ureq::Agent,
    /// How often each has come up or gone down, which is odd while it is up.
    changes: [AtomicU32; REPLICAS],
    record: Arc<RunRecord>,
}

/// The network is the deployment's own, so the ports are free.
pub fn address(replica: usize) -> String {
    format!("127.0.0.1:{}", 8081 + replica)
}

impl Replicas {
    pub fn new(record: &Arc<RunRecord>) -> Self {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        // A kept connection to a tuner that was killed would pass for a fault of its successor.
        let config = config.max_idle_connections(0).timeout_global(Some(REQUEST_TIME + SLACK));
        Self { http: config.build().new_agent(), changes: Default::default(), record: record.clone() }
    }

    /// Call it after a replica has come up, and before it goes down.
    pub fn note_change(&self, replica: usize) {
        self.changes[replica].fetch_add(1, SeqCst);
    }

    /// A number for the process that is `replica` now, if there is one.
    pub fn life(&self, replica: usize) -> Option<u32> {
        Some(self.changes[replica].load(SeqCst)).filter(|changes| changes % 2 == 1)
    }

    /// The answer, unless the replica is down.
    pub fn send(&self, replica: usize, method: &str, path: &str, body: &str) -> Option<Response<String>> {
        let life = self.life(replica);
        let request = Request::builder().method(method).uri(format!("http://{}{path}", address(replica)));
        let request = request.header("Authorization", format!("Bearer {TOKEN}"));
        let response = match method {
            "GET" => self.http.run(request.body(()).unwrap()),
            _ => self.http.run(request.header("Content-Type", "application/json").body(body).unwrap()),
        };
        let answer = response.and_then(|response| {
            let (head, mut body) = response.into_parts();
            Ok(Response::from_parts(head, body.read_to_string()?))
        });
        let blame =
            |what| self.record.violation(format!("tuner {replica} answered {method} {path} with {what}"));
        match &answer {
            Ok(answer) if answer.status() == 503 && answer.headers().contains_key("retry-after") => {
                self.record.add(Count::Unavailable, 1);
            }
            Ok(answer) if answer.status().is_server_error() => blame(format!("{answer:?}")),
            Err(error) if life.is_some() && life == self.life(replica) => blame(format!("nothing: {error}")),
            _ => {}
        }
        answer.ok()
    }

    /// The body of a success, or nothing if the request should be made again later.
    pub fn call(&self, method: &str, path: &str, body: &str) -> Option<Value> {
        let replica = (0..REPLICAS).find(|replica| self.life(*replica).is_some())?;
        let answer = self.send(replica, method, path, body)?;
        if answer.status().is_client_error() {
            self.record.violation(format!("{method} {path} {body} was refused: {}", answer.body()));
        }
        answer.status().is_success().then(|| serde_json::from_str(answer.body()).unwrap_or_default())
    }
}
