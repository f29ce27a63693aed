//! Accepting connections, with or without TLS. One that stalls is closed, and holds up no other.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use futures::FutureExt;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;

use super::settings::ServerSettings;

/// How long requests in flight get to finish at shutdown.
pub(super) const DRAIN_TIME: Duration = Duration::from_secs(5);
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// For a request's head, from the end of the last answer. Proxies keep idle connections for a minute.
const IDLE_TIME: Duration = Duration::from_secs(75);
/// How long a client may accept none of its answer.
const WRITE_TIME: Duration = Duration::from_secs(30);
const MAX_HEAD_BYTES: usize = 32 << 10;
/// What is buffered for a client that reads slowly. hyper's own limit is 400 KiB.
const MAX_BUFFER_BYTES: usize = 64 << 10;
const PLAIN_REFUSAL: &str = "HTTP/1.1 400 Bad Request\r\ncontent-type: application/problem+json\r\nconnection: close\r\n\r\n\
    {\"title\":\"Bad Request\",\"status\":400,\"detail\":\"this tuner serves only https://\"}\n";

/// Serves `router` until `shutdown` completes, and gives the requests in flight a moment to finish.
///
/// At the limit on connections, each new one closes the oldest. Refusing the new one would let idle clients lock
/// all jobs out, and every request of ringtune's own clients can safely be sent again.
pub(super) async fn serve(
    listener: TcpListener,
    router: Router,
    settings: &ServerSettings,
    shutdown: impl Future<Output = ()>,
) {
    let ((drain, draining), mut shutdown) = (watch::channel(()), pin!(shutdown));
    let (mut tasks, mut by_age, mut serial) = (JoinSet::new(), BTreeMap::new(), 0_u64);
    loop {
        let accepted = tokio::select! {
            biased;
            () = &mut shutdown => break,
            Some(ended) = tasks.join_next() => {
                ended.map(|serial| by_age.remove(&serial)).ok();
                continue;
            }
            // A task that was aborted holds its socket until it has ended.
            accepted = listener.accept(), if tasks.len() <= settings.max_connections => accepted,
        };
        match accepted {
            Ok((stream, peer)) => {
                let _ = stream.set_nodelay(true);
                let connection = ClientConnection {
                    peer,
                    router: router.clone(),
                    draining: draining.clone(),
                    idle_time: IDLE_TIME,
                    write_time: WRITE_TIME,
                };
                serial += 1;
                let task = match &settings.tls {
                    Some(tls) => {
                        tasks.spawn(connection.serve_tls(stream, tls.acceptor()).map(move |()| serial))
                    }
                    None => tasks.spawn(connection.serve(stream).map(move |()| serial)),
                };
                by_age.insert(serial, task);
                if by_age.len() > settings.max_connections {
                    by_age.pop_first().inspect(|(_, oldest)| oldest.abort());
                }
            }
            Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        }
    }
    drop((listener, draining));
    drain.send_replace(());
    let _ = timeout(DRAIN_TIME, drain.closed()).await;
}

struct ClientConnection {
    peer: SocketAddr,
    router: Router,
    draining: watch::Receiver<()>,
    idle_time: Duration,
    write_time: Duration,
}

impl ClientConnection {
    async fn serve_tls(self, mut stream: TcpStream, acceptor: TlsAcceptor) {
        let handshake = async {
            let mut start = [0];
            // A request in plain text begins with its method.
            if stream.peek(&mut start).await.ok()? == 1 && start[0].is_ascii_uppercase() {
                stream.write_all(PLAIN_REFUSAL.as_bytes()).await.and(stream.shutdown().await).ok()?;
                // Closing with the request unread would reset the connection, and the answer with it.
                let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
                return None;
            }
            acceptor
                .accept(stream)
                .await
                .inspect_err(|error| tracing::debug!("a handshake failed: {error}"))
                .ok()
        };
        if let Ok(Some(stream)) = timeout(HANDSHAKE_TIME, handshake).await {
            self.serve(stream).await;
        }
    }

    async fn serve(mut self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(self.write_time));
        let (router, peer) = (TowerToHyperService::new(self.router), self.peer);
        let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
            request.extensions_mut().insert(ConnectInfo(peer));
            router.call(request)
        });
        let mut options = http1::Builder::new();
        options.timer(TokioTimer::new()).header_read_timeout(self.idle_time);
        options.max_header_size(MAX_HEAD_BYTES).max_buf_size(MAX_BUFFER_BYTES);
        let mut connection = pin!(options.serve_connection(TokioIo::new(Box::pin(stream)), service));
        tokio::select! {
            _ = connection.as_mut() => return,
            _ = self.draining.changed() => connection.as_mut().graceful_shutdown(),
        }
        let _ = connection.await;
    }
}

#[cfg(test)]
mod tests {
    use axum::routing::get;
    use tokio::io::duplex;

    use super::*;

    #[tokio::test]
    async fn a_client_that_never_reads_or_never_finishes_is_dropped() {
        let (short, long) = (Duration::from_millis(50), Duration::from_secs(3600));
        for (request, idle_time, write_time) in
            [("GET / HTTP/1.1\r\n\r\n", long, short), ("GET / HT", short, long), ("", short, long)]
        {
            let ((mut client, server), (_drain, draining)) = (duplex(1024), watch::channel(()));
            client.write_all(request.as_bytes()).await.unwrap();
            let router = Router::new().route("/", get(async || "x".repeat(1 << 20)));
            let peer = ([127, 0, 0, 1], 1).into();
            let connection = ClientConnection { peer, router, draining, idle_time, write_time };
            timeout(Duration::from_secs(60), connection.serve(server)).await.expect(request);
        }
    }
}
