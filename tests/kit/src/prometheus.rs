//! A Prometheus server on loopback.

use std::net::TcpStream;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Api, Process, eventually, free_port};

/// A running server, which scrapes twice a second.
pub struct Prometheus {
    api: Api,
    _process: Process,
    _directory: TempDir,
}

impl Prometheus {
    /// Scrapes each `HOST:PORT` of `targets`, which get `labels`, and evaluates the rule file `rules`.
    pub fn start(targets: &[&str], labels: &Value, rules: &Value) -> Self {
        let (directory, address) = (tempfile::tempdir().unwrap(), format!("127.0.0.1:{}", free_port()));
        let config = json!({
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": ["rules.json"],
            "scrape_configs": [{"job_name": "ringtune", "static_configs": [{"targets": targets, "labels": labels}]}],
        });
        for (name, document) in [("config.json", &config), ("rules.json", rules)] {
            std::fs::write(directory.path().join(name), document.to_string()).unwrap();
        }
        let flags = [
            "--config.file=config.json",
            "--storage.tsdb.path=data",
            &format!("--web.listen-address={address}"),
        ];
        let mut process =
            Process::start(Command::new("prometheus").args(flags).current_dir(directory.path()));
        let api = Api::new(format!("http://{address}"));
        eventually("Prometheus is ready", || {
            assert!(!process.has_ended(), "{}", process.stderr());
            (TcpStream::connect(&address).is_ok() && api.get("/-/ready").status == 200).then_some(())
        });
        Self { api, _process: process, _directory: directory }
    }

    /// The `data` of a route under `/api/v1/`.
    #[track_caller]
    pub fn ask(&self, route: &str, parameters: &[(&str, &str)]) -> Value {
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
        self.api.get(&format!("/api/v1/{route}?{query}")).json()["data"].take()
    }

    /// The value of each series of `query`, now.
    #[track_caller]
    pub fn values(&self, query: &str) -> Vec<f64> {
        let series = self.ask("query", &[("query", query)])["result"].take();
        series
            .as_array()
            .unwrap()
            .iter()
            .map(|one| one["value"][1].as_str().unwrap().parse().unwrap())
            .collect()
    }

    /// The same, once there are any.
    pub fn await_values(&self, query: &str) -> Vec<f64> {
        eventually(&format!("Prometheus has {query}"), || {
            Some(self.values(query)).filter(|values| !values.is_empty())
        })
    }
}
