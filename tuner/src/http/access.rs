//! Who may do what. The tuner's token allows anything, a sweep's token that sweep's work, and the read token reads.

use axum::extract::{FromRequestParts, Path, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use ringtune_core::Invalid;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::Tuner;
use super::problem::Problem;

/// A secret that requests show. It has no `Debug` or `Display`, so that no log can hold it.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    /// Takes the `text` of a `variable`, which must fit in an HTTP header. Space around it is dropped.
    pub fn new(variable: &str, text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Invalid::new(variable, "must be printable ASCII without spaces"));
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
        credentials(&request.headers, "Bearer").is_some_and(|given| self.is(given.as_bytes()))
    }

    /// Hashes are compared, so that the time tells nothing of the token, not even its length.
    fn is(&self, given: &[u8]) -> bool {
        Sha256::digest(given)[..].ct_eq(&Sha256::digest(&self.0)[..]).into()
    }
}

fn credentials<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (given, text) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    given.eq_ignore_ascii_case(scheme).then(|| text.trim())
}

/// The refusal of a request that lacks a token, where reads need one.
///
/// Browsers can show it only as a password. They add that to other sites' requests too, so it is good for no write.
pub(super) fn refuse_stranger(tuner: &Tuner, request: &Request) -> Option<Response> {
    let (read_token, token) = (tuner.settings.read_token.as_ref()?, tuner.settings.token.as_ref());
    let (path, headers) = (request.uri().path(), request.headers());
    // Writes are checked by their routes.
    if matches!(path, "/healthz" | "/readyz") || matches!(*request.method(), Method::POST | Method::PUT) {
        return None;
    }
    let password = || {
        let pair = BASE64_STANDARD.decode(credentials(headers, "Basic")?).ok()?;
        Some(pair[pair.iter().position(|byte| *byte == b':')? + 1..].to_vec())
    };
    let opens_sweep = |token: &Token, given: &[u8]| {
        let id = path.strip_prefix("/v1/sweeps/").and_then(|rest| rest.split('/').next());
        id.is_some_and(|id| token.for_sweep(id).is(given))
    };
    let given = credentials(headers, "Bearer").map(Vec::from).or_else(password).unwrap_or_default();
    if read_token.is(&given) || token.is_some_and(|token| token.is(&given) || opens_sweep(token, &given)) {
        return None;
    }
    let detail = "reading needs the header `Authorization: Bearer TOKEN`, with the tuner's RINGTUNE_READ_TOKEN; \
                  in a browser, give that as the password, with any name";
    let mut response = Problem::new(StatusCode::UNAUTHORIZED, detail).into_response();
    response
        .headers_mut()
        .append(header::WWW_AUTHENTICATE, HeaderValue::from_static(r#"Basic realm="ringtune""#));
    Some(response)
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
    tuner.settings.token.as_ref().ok_or_else(|| Problem::new(StatusCode::FORBIDDEN, detail))
}

fn unauthorized(needed: &str) -> Problem {
    let detail = format!("writing needs the header `Authorization: Bearer TOKEN`, with {needed}");
    Problem::new(StatusCode::UNAUTHORIZED, detail)
}
