//! Accepting connections, with or without TLS. One that stalls is closed, and holds up no other.

use std::pin::pin;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::{DRAIN_TIME, Tls};

const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// For a request's head, from the end of the last answer. Proxies keep idle connections for a minute.
const IDLE_TIME: Duration = Duration::from_secs(75);
const MAX_HEAD_BYTES: usize = 32 << 10;
const PLAIN_REFUSAL: &str = "HTTP/1.1 400 Bad Request\r\ncontent-type: application/problem+json\r\nconnection: close\r\n\r\n\
    {\"title\":\"Bad Request\",\"status\":400,\"detail\":\"this tuner serves only https://\"}\n";

/// Serves `router` until `shutdown` completes, and gives the requests in flight a moment to finish.
pub(super) async fn serve(
    listener: TcpListener,
    router: Router,
    tls: Option<&Tls>,
    shutdown: impl Future<Output = ()>,
) {
    let ((drain, draining), mut shutdown) = (watch::channel(()), pin!(shutdown));
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut shutdown => break,
        };
        match accepted {
            Ok((stream, _)) => {
                let _ = stream.set_nodelay(true);
                let (router, draining) = (router.clone(), draining.clone());
                match tls {
                    Some(tls) => tokio::spawn(secure(stream, tls.acceptor(), router, draining)),
                    None => tokio::spawn(converse(stream, router, draining)),
                };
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

async fn secure(mut stream: TcpStream, acceptor: TlsAcceptor, router: Router, draining: watch::Receiver<()>) {
    let handshake = async {
        let mut start = [0];
        // A request in plain text begins with its method.
        if stream.peek(&mut start).await.ok()? == 1 && start[0].is_ascii_uppercase() {
            stream.write_all(PLAIN_REFUSAL.as_bytes()).await.and(stream.shutdown().await).ok()?;
            // Closing with the request unread would reset the connection, and the answer with it.
            let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
            return None;
        }
        acceptor.accept(stream).await.inspect_err(|error| tracing::debug!("a handshake failed: {error}")).ok()
    };
    if let Ok(Some(stream)) = timeout(HANDSHAKE_TIME, handshake).await {
        converse(stream, router, draining).await;
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    router: Router,
    mut draining: watch::Receiver<()>,
) {
    let mut options = http1::Builder::new();
    options.timer(TokioTimer::new()).header_read_timeout(IDLE_TIME).max_header_size(MAX_HEAD_BYTES);
    let mut connection =
        pin!(options.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)));
    tokio::select! {
        _ = connection.as_mut() => return,
        _ = draining.changed() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}
