//! A tuner on a store of the suite's.

use ringtune_testkit::{Answer, Api};
use ringtune_tuner::{Database, Service, Settings, serve};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, block_in_place};

pub struct Replica {
    pub store: Service,
    pub api: Api,
    stop: oneshot::Sender<()>,
    server: JoinHandle<std::io::Result<()>>,
}

impl Replica {
    /// It shares nothing with any other but the database.
    pub async fn start(database: &Database) -> Self {
        Self::with(database, Settings::default()).await
    }

    pub async fn with(database: &Database, settings: Settings) -> Self {
        let (store, listener) =
            (Service::open(database).await.unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let api =
            Api::new(format!("http://{}", listener.local_addr().unwrap())).with_header("Accept", "text/html");
        let (stop, stopped) = oneshot::channel();
        let server = tokio::spawn(serve(listener, store.clone(), settings, async { drop(stopped.await) }));
        Self { store, api, stop, server }
    }

    pub fn get(&self, path: &str) -> Answer {
        block_in_place(|| self.api.get(path))
    }

    pub async fn stop(self) {
        drop(self.stop);
        self.server.await.unwrap().unwrap();
    }
}
