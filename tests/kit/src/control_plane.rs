//! A real Kubernetes API server on loopback, with no controllers and no nodes.

use std::path::PathBuf;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use crate::{Ended, Process, eventually, free_port};

/// The server, which stops when this value is dropped.
pub struct ControlPlane {
    processes: [Process; 2],
    directory: TempDir,
}

fn program(name: &str) -> Command {
    let lab = std::env::var_os("LAB").unwrap_or("/tmp/ringtune-cluster".into());
    let path = PathBuf::from(lab).join("k8s/bin").join(name);
    assert!(path.exists(), "{} is missing; run: scripts/kubernetes install", path.display());
    Command::new(path)
}

impl ControlPlane {
    /// Returns once it is ready.
    pub fn start() -> Self {
        let (directory, token) = (tempfile::tempdir().unwrap(), uuid::Uuid::new_v4());
        let start = |mut command: Command, line: &str| {
            Process::start(command.args(line.split_whitespace()).current_dir(directory.path()))
        };
        let ([clients, peers], port) =
            ([(); 2].map(|()| format!("http://127.0.0.1:{}", free_port())), free_port());
        let config = json!({
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": format!("https://127.0.0.1:{port}"), "insecure-skip-tls-verify": true}}],
            "users": [{"name": "test", "user": {"token": token.to_string()}}],
        });
        std::fs::write(directory.path().join("config"), config.to_string()).unwrap();
        std::fs::write(directory.path().join("tokens"), format!("{token},admin,admin,system:masters\n"))
            .unwrap();
        start(Command::new("openssl"), "genrsa -out accounts.key 2048").wait().text();
        let etcd = format!(
            "--data-dir etcd --listen-client-urls {clients} --advertise-client-urls {clients} --listen-peer-urls {peers}"
        );
        let server = format!(
            "--etcd-servers {clients} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port {port}
             --endpoint-reconciler-type none --service-cluster-ip-range 10.96.0.0/16 --cert-dir . --token-auth-file tokens
             --authorization-mode RBAC
             --service-account-issuer test --service-account-key-file accounts.key --service-account-signing-key-file accounts.key"
        );
        let mut plane = Self {
            processes: [start(program("etcd"), &etcd), start(program("kube-apiserver"), &server)],
            directory,
        };
        eventually("the API server is ready", || {
            plane
                .processes
                .iter_mut()
                .for_each(|process| assert!(!process.has_ended(), "{}", process.stderr()));
            (plane.run("kubectl get --raw /readyz").code == Some(0)).then_some(())
        });
        plane
    }

    /// The file for `KUBECONFIG`.
    pub fn config(&self) -> PathBuf {
        self.directory.path().join("config")
    }

    /// Runs the words of `line`, of which the first is `kubectl` or `helm`, in the repository's root.
    pub fn run(&self, line: &str) -> Ended {
        self.spawn(line).wait()
    }

    /// As [`ControlPlane::run`], without waiting for the end.
    pub fn spawn(&self, line: &str) -> Process {
        let words: Vec<_> = line.split_whitespace().collect();
        let mut command = program(words[0]);
        command.args(&words[1..]).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
        Process::start(
            command.env_clear().env("HOME", self.directory.path()).env("KUBECONFIG", self.config()),
        )
    }

    /// Applies `manifest`.
    #[track_caller]
    pub fn apply(&self, manifest: impl ToString) {
        self.run_on("kubectl apply", manifest).text();
    }

    /// Creates what `manifest` holds, with one request for each object.
    #[track_caller]
    pub fn create(&self, manifest: impl ToString) {
        self.run_on("kubectl create --validate=false", manifest).text();
    }

    /// Runs `line` with `-f` and a file that holds `content`.
    pub fn run_on(&self, line: &str, content: impl ToString) -> Ended {
        let file = self.directory.path().join("manifest");
        std::fs::write(&file, content.to_string()).unwrap();
        self.run(&format!("{line} -f {}", file.display()))
    }
}
