//! A tuner for the other nodes of one sweep. It shows them that sweep, and nothing else in the store.

use std::collections::BTreeSet;
use std::io;

use axum::Json;
use axum::extract::{Path, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::{self, Next};
use axum::response::IntoResponse;
use axum::routing::post;
use axum::serve::ListenerExt;
use ringtune_model::{Invitation, SweepStatus};
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::{Problem, Settings, Token, Tuner, router};
use crate::Store;

/// The nodes that were invited to a sweep.
pub struct Guests {
    invitation: Invitation,
    present: watch::Receiver<BTreeSet<u32>>,
}

impl Guests {
    /// Starts serving `sweep` on the current runtime. With a `secret`, only those who send it are invited.
    pub fn invite(
        listener: TcpListener,
        store: Store,
        sweep: &SweepStatus,
        secret: Option<Token>,
    ) -> io::Result<Self> {
        let token = Token::random();
        let invitation = Invitation {
            sweep: sweep.id.clone(),
            attempt: sweep.attempt,
            token: token.for_sweep(&sweep.id).as_str().into(),
        };
        let (register, present) = watch::channel(BTreeSet::new());
        let (nodes, leaving, offered) = (sweep.spec.nodes, register.clone(), invitation.clone());
        let arrive = async move |Path(node): Path<u32>, request: Parts| {
            if secret.is_some_and(|secret| !secret.is_carried_by(&request)) {
                return Err(Problem::new(StatusCode::UNAUTHORIZED, "RINGTUNE_TOKEN differs from node 0's"));
            }
            if !(1..nodes).contains(&node) {
                let detail = format!("NODE_RANK is {node}, but node 0's sweep has {nodes} node(s)");
                return Err(Problem::new(StatusCode::BAD_REQUEST, detail));
            }
            register.send_modify(|present| present.extend([node]));
            Ok(Json(offered))
        };
        let leave = async move |Path(node): Path<u32>| {
            leaving.send_modify(|present| present.retain(|one| *one != node))
        };
        let own = format!("/v1/sweeps/{}", sweep.id);
        let confine = move |request: Request, next: Next| {
            let is_allowed = request.uri().path().starts_with(&own);
            async move {
                if is_allowed {
                    return next.run(request).await;
                }
                Problem::new(StatusCode::NOT_FOUND, "this tuner serves only its own sweep").into_response()
            }
        };
        let routes = router(Tuner::new(store, Settings { token: Some(token), ..Settings::default() })?)
            .layer(middleware::from_fn(confine))
            .route("/v1/guests/{node}", post(arrive).delete(leave));
        tokio::spawn(
            axum::serve(listener.tap_io(|connection| drop(connection.set_nodelay(true))), routes)
                .into_future(),
        );
        Ok(Self { invitation, present })
    }

    /// What the agents of all nodes need.
    pub fn invitation(&self) -> &Invitation {
        &self.invitation
    }

    /// Completes once every node that came has left.
    pub async fn gone(&mut self) {
        let _ = self.present.wait_for(BTreeSet::is_empty).await;
    }
}
