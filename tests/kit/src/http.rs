//! A plain client for a tuner that a test started.

use std::io::{BufRead, BufReader};

use serde_json::Value;
use ureq::http::{HeaderMap, Request, Response};

/// A tuner, and the headers to send it.
#[derive(Clone)]
pub struct Api {
    /// As in `http://127.0.0.1:8080`.
    pub url: String,
    headers: Vec<(&'static str, String)>,
}

/// A response of any status.
#[derive(Debug)]
pub struct Answer {
    /// The status.
    pub status: u16,
    /// The body.
    pub text: String,
    headers: HeaderMap,
}

impl Api {
    /// A client that sends no token.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), headers: Vec::new() }
    }

    /// A client that also sends this header.
    pub fn with_header(&self, name: &'static str, value: &str) -> Self {
        let mut api = self.clone();
        api.headers.push((name, value.into()));
        api
    }

    /// A client that sends `token`.
    pub fn with_token(&self, token: &str) -> Self {
        self.with_header("Authorization", &format!("Bearer {token}"))
    }

    /// Sends a GET.
    pub fn get(&self, path: &str) -> Answer {
        self.send("GET", path, "")
    }

    /// Sends a POST.
    pub fn post(&self, path: &str, body: impl ToString) -> Answer {
        self.send("POST", path, &body.to_string())
    }

    /// Sends any request.
    pub fn send(&self, method: &str, path: &str, body: &str) -> Answer {
        let (parts, mut body) = self.run(method, path, body).into_parts();
        Answer { status: parts.status.as_u16(), text: body.read_to_string().unwrap(), headers: parts.headers }
    }

    /// The number of lines in an answer that is too large to hold.
    pub fn count_lines(&self, path: &str) -> usize {
        BufReader::new(self.run("GET", path, "").into_body().into_reader())
            .lines()
            .map(Result::unwrap)
            .count()
    }

    fn run(&self, method: &str, path: &str, body: &str) -> Response<ureq::Body> {
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        let response = match body {
            "" => agent.run(request.body(()).unwrap()),
            _ => agent.run(request.body(body).unwrap()),
        };
        response.unwrap()
    }
}

impl Answer {
    /// The body of a success.
    #[track_caller]
    pub fn json(&self) -> Value {
        assert!((200..300).contains(&self.status), "{self:?}");
        serde_json::from_str(&self.text).unwrap()
    }

    /// The body of a failure with `status`.
    #[track_caller]
    pub fn problem(&self, status: u16) -> Value {
        assert_eq!(
            (self.status, self.header("content-type")),
            (status, "application/problem+json"),
            "{self:?}"
        );
        serde_json::from_str(&self.text).unwrap()
    }

    /// A header's value, or nothing.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}
