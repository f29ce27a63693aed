//! Strict readers of requests. A misspelt parameter is an error, never a silently different answer.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use ringtune_model::Invalid;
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
}

/// Proof that the request carries the token.
pub(super) struct Writer;

impl FromRequestParts<Tuner> for Writer {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, tuner: &Tuner) -> Result<Self, Problem> {
        let Some(Token(token)) = &tuner.token else {
            let detail = "this tuner is read-only, because it was started without RINGTUNE_TOKEN";
            return Err(Problem::new(StatusCode::FORBIDDEN, detail));
        };
        let header =
            parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        match header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("Bearer")) {
            Some((_, given)) if given.trim().as_bytes().ct_eq(token.as_bytes()).into() => Ok(Self),
            _ => {
                let detail =
                    "writing needs the header `Authorization: Bearer TOKEN`, with the tuner's RINGTUNE_TOKEN";
                Err(Problem::new(StatusCode::UNAUTHORIZED, detail))
            }
        }
    }
}

/// A query string whose names are all known, and each given once.
pub(super) struct Parameters(BTreeMap<&'static str, String>);

impl Parameters {
    pub(super) fn new(query: Option<String>, names: &[&'static str]) -> Result<Self, Invalid> {
        let mut values = BTreeMap::new();
        for (given, value) in url::form_urlencoded::parse(query.unwrap_or_default().as_bytes()) {
            let Some(name) = names.iter().find(|name| name.eq_ignore_ascii_case(&given)) else {
                let choices = if names.is_empty() {
                    "it takes none".into()
                } else {
                    format!("choose from {}", names.join(", "))
                };
                return Err(Invalid::new(given, format!("is not a parameter of this route; {choices}")));
            };
            if value.contains(char::REPLACEMENT_CHARACTER) {
                return Err(Invalid::new(*name, "is not UTF-8 text"));
            }
            if values.insert(*name, value.into_owned()).is_some() {
                return Err(Invalid::new(*name, "is given twice"));
            }
        }
        Ok(Self(values))
    }

    /// The value as given, even if it is empty.
    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The parsed value. An empty one counts as left out.
    pub(super) fn get<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Invalid> {
        let text = self.text(name).filter(|text| !text.is_empty());
        text.map(|text| text.parse().map_err(|error| Invalid::new(name, error))).transpose()
    }

    pub(super) fn number<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Invalid> {
        let text = self.text(name).unwrap_or_default();
        self.get(name).map_err(|_| Invalid::new(name, format!("{text:?} is not a whole number in range")))
    }
}
