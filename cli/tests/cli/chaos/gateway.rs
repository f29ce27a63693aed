//! A load balancer between the agents and the tuners, which records every report and its answer.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{Method, StatusCode, Uri};
use tokio::runtime::{Builder, Runtime};

use super::nodes::SERVICE_ADDRESS;
use super::replicas::{REPLICAS, Replicas};
use super::samples::Samples;

const PORT: u16 = 8080;

pub struct Gateway {
    relay: Arc<Relay>,
    _runtime: Runtime,
}

struct Relay {
    replicas: Arc<Replicas>,
    samples: Arc<Samples>,
    reports: AtomicUsize,
    others: AtomicUsize,
    only_replica: Mutex<Option<usize>>,
    loses_next_acknowledgement: AtomicBool,
}

pub fn url() -> String {
    format!("http://{SERVICE_ADDRESS}:{PORT}")
}

impl Gateway {
    pub fn open(replicas: &Arc<Replicas>, samples: &Arc<Samples>) -> Self {
        let relay = Arc::new(Relay {
            replicas: replicas.clone(),
            samples: samples.clone(),
            reports: AtomicUsize::new(0),
            others: AtomicUsize::new(0),
            only_replica: Mutex::new(None),
            loses_next_acknowledgement: AtomicBool::new(false),
        });
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind((SERVICE_ADDRESS, PORT))).unwrap();
        let shared = relay.clone();
        let pass = async move |method: Method, uri: Uri, body: String| {
            tokio::task::spawn_blocking(move || shared.pass(method.as_str(), &uri.to_string(), &body))
                .await
                .unwrap()
        };
        runtime.spawn(axum::serve(listener, Router::new().fallback(pass)).into_future());
        Self { relay, _runtime: runtime }
    }

    /// Sends every request to one replica, or with `None` to each in turn.
    pub fn route_to(&self, replica: Option<usize>) {
        *self.relay.only_replica.lock().unwrap() = replica;
    }

    pub fn lose_next_acknowledgement(&self) {
        self.relay.loses_next_acknowledgement.store(true, SeqCst);
    }

    pub fn has_lost_it(&self) -> bool {
        !self.relay.loses_next_acknowledgement.load(SeqCst)
    }
}

impl Relay {
    fn pass(&self, method: &str, path: &str, body: &str) -> (StatusCode, String) {
        let sweep = path.strip_prefix("/v1/sweeps/").and_then(|rest| rest.strip_suffix("/reports"));
        // Reports take turns of their own, or their rhythm might keep them all from one replica.
        let turn = if sweep.is_some() { &self.reports } else { &self.others }.fetch_add(1, SeqCst);
        let replica = self.only_replica.lock().unwrap().unwrap_or(turn % REPLICAS);
        let report = sweep.map(|sweep| self.samples.note_sent(sweep, body));
        let Some(answer) = self.replicas.send(replica, method, path, body) else {
            return (StatusCode::BAD_GATEWAY, String::new());
        };
        if let Some(report) = report.filter(|_| answer.status().is_success()) {
            self.samples.note_acknowledged(&report);
            if self.loses_next_acknowledgement.swap(false, SeqCst) {
                return (StatusCode::BAD_GATEWAY, String::new());
            }
        }
        (answer.status(), answer.into_body())
    }
}
