//! Who may write: the holder of the tuner's token anything, and a sweep's agents its results.

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use hmac::{Hmac, KeyInit, Mac};
use ringtune_model::Invalid;
use sha2::Sha256;
use subtle::ConstantTimeEq;

use super::Tuner;
use super::problem::Problem;

/// The secret that requests need in order to write.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    /// Takes `text`, which must fit in an HTTP header. Space around it is dropped.
    pub fn new(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Invalid::new("RINGTUNE_TOKEN", "must be printable ASCII without spaces"));
        }
        Ok(Self(text.to_owned()))
    }

    /// A token that no one can guess.
    pub fn random() -> Self {
        Self(uuid::Uuid::new_v4().simple().to_string())
    }

    /// The secret itself.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The token of one sweep's agents. It is derived, so every replica knows it and none stores it.
    pub(super) fn for_sweep(&self, id: &str) -> Self {
        let mut mac = Hmac::<Sha256>::new_from_slice(self.0.as_bytes()).expect("a key may have any length");
        mac.update(format!("sweep {id}").as_bytes());
        Self(hex::encode(mac.finalize().into_bytes()))
    }

    pub(super) fn is_carried_by(&self, request: &Parts) -> bool {
        let header =
            request.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        header.is_some_and(|(scheme, given)| {
            scheme.eq_ignore_ascii_case("Bearer") && given.trim().as_bytes().ct_eq(self.0.as_bytes()).into()
        })
    }
}

/// Proof that the request carries the tuner's token.
pub(super) struct Writer(pub(super) Token);

impl FromRequestParts<Tuner> for Writer {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, tuner: &Tuner) -> Result<Self, Problem> {
        let token = tuner_token(tuner)?;
        if !token.is_carried_by(request) {
            return Err(unauthorized("the tuner's RINGTUNE_TOKEN"));
        }
        Ok(Self(token.clone()))
    }
}

/// The id in the path, and proof that the request carries that sweep's token or the tuner's.
pub(super) struct AgentOf(pub(super) String);

impl FromRequestParts<Tuner> for AgentOf {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, tuner: &Tuner) -> Result<Self, Problem> {
        let token = tuner_token(tuner)?;
        let path = Path::<String>::from_request_parts(request, tuner).await;
        let Path(id) = path.map_err(|rejection| Invalid::new("id", rejection))?;
        if !token.is_carried_by(request) && !token.for_sweep(&id).is_carried_by(request) {
            return Err(unauthorized("this sweep's token or the tuner's RINGTUNE_TOKEN"));
        }
        Ok(Self(id))
    }
}

fn tuner_token(tuner: &Tuner) -> Result<&Token, Problem> {
    let detail = "this tuner is read-only, because it was started without RINGTUNE_TOKEN";
    tuner.token.as_ref().ok_or_else(|| Problem::new(StatusCode::FORBIDDEN, detail))
}

fn unauthorized(needed: &str) -> Problem {
    let detail = format!("writing needs the header `Authorization: Bearer TOKEN`, with {needed}");
    Problem::new(StatusCode::UNAUTHORIZED, detail)
}
