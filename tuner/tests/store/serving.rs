//! A tuner on a store of the suite's.

use ringtune_testkit::{Answer, Api};
use ringtune_tuner::{Database, ServerSettings, Service, serve};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, block_in_place};

pub struct Replica {
    pub service: Service,
    pub api: Api,
    stop: oneshot::Sender<()>,
    server: JoinHandle<std::io::Result<()>>,
}

impl Replica {
    /// It shares nothing with any other but the database.
    pub async fn start(database: &Database) -> Self {
        Self::with(database, ServerSettings::default()).await
    }

    pub async fn with(database: &Database, settings: ServerSettings) -> Self {
        let (service, listener) =
            (Service::open(database).await.unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let api =
            Api::new(format!("http://{}", listener.local_addr().unwrap())).with_header("Accept", "text/html");
        let (stop, stopped) = oneshot::channel();
        let server = tokio::spawn(serve(listener, service.clone(), settings, async { drop(stopped.await) }));
        Self { service, api, stop, server }
    }

    pub fn get(&self, path: &str) -> Answer {
        block_in_place(|| self.api.get(path))
    }

    pub async fn stop(self) {
        drop(self.stop);
        self.server.await.unwrap().unwrap();
    }
}
