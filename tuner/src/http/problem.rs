//! Errors as `application/problem+json` (RFC 9457).

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use ringtune_core::{Invalid, Shape};
use serde::Serialize;
use utoipa::ToSchema;

use crate::Error;

pub(super) const MEDIA_TYPE: &str = "application/problem+json";

pub(super) type JsonResult<T> = Result<Json<T>, Problem>;

/// Why a request failed.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub(super) struct Problem {
    /// The name of the HTTP status.
    title: &'static str,
    /// The HTTP status.
    pub(super) status: u16,
    /// What went wrong, and what would be right.
    pub(super) detail: String,
    /// The field or parameter at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
    /// For an untuned shape: the shapes that the revision does have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tuned: Option<Vec<Shape>>,
}

impl Problem {
    pub(super) fn new(status: StatusCode, detail: impl ToString) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self { title, status: status.as_u16(), detail: detail.to_string(), field: None, tuned: None }
    }
}

impl From<Invalid> for Problem {
    fn from(invalid: Invalid) -> Self {
        let problem = Self::new(StatusCode::BAD_REQUEST, &invalid);
        Self { field: Some(invalid.field).filter(|field| !field.is_empty()), ..problem }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (status, detail) = match error {
            Error::Invalid(invalid) => return invalid.into(),
            Error::NotFound(detail) => return Self::new(StatusCode::NOT_FOUND, detail),
            Error::Conflict(detail) => return Self::new(StatusCode::CONFLICT, detail),
            Error::RevisionTooLarge { .. } => return Self::new(StatusCode::CONFLICT, error),
            Error::Expired(detail) => return Self::new(StatusCode::GONE, detail),
            Error::NeedsToken => return Self::new(StatusCode::UNAUTHORIZED, error),
            Error::TooManyPins(_) => return Self::new(StatusCode::TOO_MANY_REQUESTS, error),
            Error::Silent => return Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
            Error::Open(_) | Error::Incompatible(_) | Error::Database(_) => {
                (StatusCode::SERVICE_UNAVAILABLE, "the database is not available")
            }
            Error::Unreadable(_) => (StatusCode::INTERNAL_SERVER_ERROR, "stored data cannot be read"),
        };
        tracing::error!("{error}");
        Self::new(status, format!("{detail}; the tuner's log has the cause"))
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = (status, [(header::CONTENT_TYPE, MEDIA_TYPE)], Json(self)).into_response();
        let extra: &[_] = match status {
            StatusCode::UNAUTHORIZED => &[(header::WWW_AUTHENTICATE, "Bearer")],
            StatusCode::TOO_MANY_REQUESTS => &[(header::RETRY_AFTER, "60")],
            // A new connection may lead to a replica that does reach the database.
            StatusCode::SERVICE_UNAVAILABLE => &[(header::RETRY_AFTER, "2"), (header::CONNECTION, "close")],
            _ => &[],
        };
        for (name, value) in extra {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        response
    }
}
