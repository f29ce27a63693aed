//! The webhook's HTTPS routes.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{DefaultBodyLimit, Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::serve::Listener;
use axum::{Json, Router};
use kube::api::DynamicObject;
use kube::core::admission::{AdmissionResponse, AdmissionReview};
use ringtune_api::Proposal;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::server::TlsStream;

use super::admission::Admission;
use super::certificates::{ADMIT_PREFIX, CurrentCertificates};
use super::choices::Choices;
use crate::metrics::OperatorMetrics;

/// A review of an update holds two objects, each of up to the API server's 3 MiB.
const MAX_REVIEW_BYTES: usize = 7 << 20;
const MAX_PROPOSAL_BYTES: usize = 16 << 10;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct WebhookState {
    pub(super) admission: Admission,
    pub(super) choices: Choices,
    pub(super) metrics: Arc<OperatorMetrics>,
}

pub(super) async fn serve(listener: TcpListener, certificates: CurrentCertificates, state: WebhookState) {
    let router = Router::new()
        .route(
            &format!("{ADMIT_PREFIX}{{secret}}"),
            post(admit).layer(DefaultBodyLimit::max(MAX_REVIEW_BYTES)),
        )
        .route_layer(from_fn_with_state(certificates.clone(), require_secret_path))
        .route(
            "/v1/clusters/{cluster}/choices",
            post(propose).layer(DefaultBodyLimit::max(MAX_PROPOSAL_BYTES)),
        )
        .with_state(Arc::new(state));
    let _ = axum::serve(TlsListener { listener, certificates, handshakes: JoinSet::new() }, router).await;
}

/// A review makes pins and Events, so only the API server may send one.
async fn require_secret_path(
    State(certificates): State<CurrentCertificates>,
    request: Request,
    next: Next,
) -> Response {
    let is_known = certificates.borrow().as_ref().is_some_and(|held| held.accepts(request.uri().path()));
    match is_known {
        true => next.run(request).await,
        false => (StatusCode::FORBIDDEN, "only the API server may call this\n").into_response(),
    }
}

async fn admit(
    State(state): State<Arc<WebhookState>>,
    Json(review): Json<AdmissionReview<DynamicObject>>,
) -> Json<AdmissionReview<DynamicObject>> {
    let start = Instant::now();
    let response = match review.try_into() {
        Ok(request) => state.admission.review(&request).await,
        Err(error) => AdmissionResponse::invalid(error),
    };
    state.metrics.count_admission(start, response.allowed);
    Json(response.into_review())
}

async fn propose(
    State(state): State<Arc<WebhookState>>,
    Path(cluster): Path<String>,
    Json(proposal): Json<Proposal>,
) -> Response {
    let refuse = |status, detail: String| (status, Json(json!({"detail": detail}))).into_response();
    if let Err(invalid) = proposal.check() {
        return refuse(StatusCode::BAD_REQUEST, invalid.to_string());
    }
    match state.choices.agree(&cluster, &proposal).await {
        Ok(Some(first)) => Json([first]).into_response(),
        Ok(None) => {
            refuse(StatusCode::NOT_FOUND, format!("job {:?} has no pin with that token", proposal.job))
        }
        Err(error) => refuse(StatusCode::SERVICE_UNAVAILABLE, error.to_string()),
    }
}

/// Hands on connections whose handshake is done, so that a slow one holds up no other.
struct TlsListener {
    listener: TcpListener,
    certificates: CurrentCertificates,
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                Some(ended) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = ended {
                        return connection;
                    }
                }
                (stream, peer) = Listener::accept(&mut self.listener) => {
                    let acceptor = self.certificates.borrow().as_ref().map(|held| held.acceptor.clone());
                    let _ = stream.set_nodelay(true);
                    self.handshakes.spawn(async move {
                        let stream = tokio::time::timeout(HANDSHAKE_TIMEOUT, acceptor?.accept(stream)).await;
                        Some((stream.ok()?.ok()?, peer))
                    });
                }
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}
