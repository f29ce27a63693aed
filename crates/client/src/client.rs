//! Connecting, authenticating and retrying.

use std::io::Read;
use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ringtune_core::Invalid;
use ureq::http::{HeaderValue, Method, Request, Response, Uri, request};
use ureq::{AsSendBody, Body, SendBody};

use crate::error::Error;
use crate::trust;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(35);
/// A Service with no pod behind it may drop packets in silence, and a fresh try may find one.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ANSWER_BYTES: u64 = 256 << 20;
const MAX_PAUSE: Duration = Duration::from_secs(3);

/// A client for one tuner, with a method for each route.
///
/// Make one with [`Client::new`] or [`Client::reader`], and add [`Client::with_token`] and [`Client::retrying`] as
/// needed. Calls block. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    http: ureq::Agent,
    base: String,
    ca_certificate: Option<String>,
    authorization: Option<HeaderValue>,
    retry_time: Duration,
    stop: Option<&'static AtomicBool>,
}

impl Client {
    /// A client that sends no token, and tries each request once.
    pub fn new(url: &str) -> Result<Self, Invalid> {
        Self::build(url, false, trust::ca_certificate)
    }

    /// As [`Client::new`], trusting the issuer whose PEM text is `ca_certificate`, or else the environment's.
    pub fn trusting(url: &str, ca_certificate: Option<String>) -> Result<Self, Invalid> {
        Self::build(url, false, || ca_certificate.map_or_else(trust::ca_certificate, |pem| Ok(Some(pem))))
    }

    /// As [`Client::new`], with the token in `RINGTUNE_READ_TOKEN` or `RINGTUNE_TOKEN`, if there is one.
    pub fn reader(url: &str) -> Result<Self, Invalid> {
        Self::new(url)?.with_token_in(&["RINGTUNE_READ_TOKEN", "RINGTUNE_TOKEN"])
    }

    /// Sends the token in the first of `variables` that is set, if any is.
    pub fn with_token_in(self, variables: &[&str]) -> Result<Self, Invalid> {
        let given = |name| Some((name, std::env::var_os(name).filter(|token| !token.is_empty())?));
        match variables.iter().copied().find_map(given) {
            Some((name, token)) => self
                .with_token(token.to_string_lossy().trim())
                .map_err(|invalid| Invalid::new(name, invalid.problem)),
            None => Ok(self),
        }
    }

    /// As [`Client::new`], for a tuner on the same network, whatever proxy the environment names.
    pub fn without_proxy(url: &str) -> Result<Self, Invalid> {
        Self::build(url, true, trust::ca_certificate)
    }

    fn build(
        url: &str,
        skips_proxy: bool,
        issuer: impl FnOnce() -> Result<Option<String>, Invalid>,
    ) -> Result<Self, Invalid> {
        if url.contains('@') {
            // Errors repeat the URL, so it must hold no secret.
            return Err(Invalid::new("--url", "must hold no password; put the token in RINGTUNE_TOKEN"));
        }
        let is_usable =
            |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none();
        let uri = url.parse::<Uri>().ok().filter(is_usable);
        let host = uri.as_ref().and_then(Uri::host).map(|host| host.trim_matches(['[', ']']));
        let host = host.ok_or_else(|| {
            Invalid::new("--url", format!("{url:?} is not of the form http://HOST:PORT or https://HOST:PORT"))
        })?;
        let mut config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .max_redirects(0);
        let is_secure = uri.as_ref().and_then(Uri::scheme_str) == Some("https");
        let ca_certificate = if is_secure { issuer()? } else { None };
        config = config.tls_config(trust::tls_config(is_secure, ca_certificate.as_deref())?);
        let is_inside = host == "localhost" || host.ends_with(".svc") || host.ends_with(".svc.cluster.local");
        if skips_proxy || is_inside || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
            // A proxy from the environment would see the token, and could not reach this tuner.
            config = config.proxy(None);
        }
        Ok(Self {
            http: config.build().new_agent(),
            base: url.trim_end_matches('/').to_owned(),
            ca_certificate,
            authorization: None,
            retry_time: Duration::ZERO,
            stop: None,
        })
    }

    /// Sends `token` with every request.
    pub fn with_token(self, token: &str) -> Result<Self, Invalid> {
        let mut header = HeaderValue::from_str(&format!("Bearer {token}"))
            .map_err(|_| Invalid::new("RINGTUNE_TOKEN", "must be printable ASCII"))?;
        header.set_sensitive(true);
        Ok(Self { authorization: Some(header), ..self })
    }

    /// Retries each request, with back-off, for up to `time` or until `stop` is set.
    pub fn retrying(self, time: Duration, stop: &'static AtomicBool) -> Self {
        Self { retry_time: time, stop: Some(stop), ..self }
    }

    /// The tuner's address.
    pub fn url(&self) -> &str {
        &self.base
    }

    /// The PEM text of the issuer that it trusts in place of the system's.
    pub fn ca_certificate(&self) -> Option<&str> {
        self.ca_certificate.as_deref()
    }

    /// Sleeps, unless the stop flag is set.
    pub fn pause(&self, duration: Duration) -> Result<(), Error> {
        let start = Instant::now();
        while !self.stop.is_some_and(|stop| stop.load(Ordering::Relaxed)) {
            match duration.checked_sub(start.elapsed()) {
                Some(left) => std::thread::sleep(left.min(Duration::from_millis(50))),
                None => return Ok(()),
            }
        }
        Err(Error::Interrupted)
    }

    pub(crate) fn request(&self, method: Method, path: &str, body: &str) -> Result<Response<String>, Error> {
        let response = self.exchange(method, path, body.as_bytes(), "application/json")?;
        Ok(response.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// As [`Client::request`], for bodies that are not text.
    pub(crate) fn exchange(
        &self,
        method: Method,
        path: &str,
        body: &[u8],
        media_type: &str,
    ) -> Result<Response<Vec<u8>>, Error> {
        let (start, mut pause) = (Instant::now(), Duration::from_millis(50));
        loop {
            let left = self.retry_time.saturating_sub(start.elapsed());
            let limit = if self.retry_time.is_zero() {
                REQUEST_TIMEOUT
            } else {
                left.clamp(Duration::from_secs(1), REQUEST_TIMEOUT)
            };
            let trouble = match self.send(&method, path, body, media_type, limit) {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response) => passing_trouble(response.status().as_u16(), response.body())?,
                Err(error) => trust::describe(&error),
            };
            let unavailable = self.unavailable(trouble);
            if start.elapsed() >= self.retry_time {
                return Err(unavailable);
            }
            tracing::warn!("{unavailable}; trying again");
            // The clock's low bits keep a thousand pods from all coming back at once.
            let jitter = 0.5 + f64::from(start.elapsed().subsec_nanos() % 997) / 997.0;
            self.pause(pause.mul_f64(jitter).min(left))?;
            pause = (pause * 2).min(MAX_PAUSE);
        }
    }

    /// Sends a request once, and returns its answer as that arrives. Neither needs to fit in memory.
    pub(crate) fn stream(
        &self,
        method: Method,
        path: &str,
        body: Option<&mut dyn Read>,
        limit: Duration,
    ) -> Result<impl Read + use<>, Error> {
        let head = self.head(&method, path);
        let response = match body {
            Some(body) => {
                // The tuner can then refuse the token before a large body is on its way.
                let head = head.header("Expect", "100-continue").header("Content-Type", "application/jsonl");
                self.run(head, SendBody::from_reader(body), limit)
            }
            None => self.run(head, (), limit),
        };
        let mut response = response.map_err(|error| self.unavailable(trust::describe(&error)))?;
        if response.status().is_success() {
            return Ok(response.into_body().into_reader());
        }
        let problem = response.body_mut().read_to_vec().unwrap_or_default();
        Err(self.unavailable(passing_trouble(response.status().as_u16(), &problem)?))
    }

    fn unavailable(&self, trouble: String) -> Error {
        Error::Unavailable(format!("the tuner at {} is not available: {trouble}", self.base))
    }

    fn head(&self, method: &Method, path: &str) -> request::Builder {
        let head = Request::builder().method(method).uri(format!("{}{path}", self.base));
        self.authorization.iter().fold(head, |head, token| head.header("Authorization", token))
    }

    fn run(
        &self,
        head: request::Builder,
        body: impl AsSendBody,
        limit: Duration,
    ) -> Result<Response<Body>, ureq::Error> {
        self.http.run(self.http.configure_request(head.body(body)?).timeout_global(Some(limit)).build())
    }

    fn send(
        &self,
        method: &Method,
        path: &str,
        body: &[u8],
        media_type: &str,
        limit: Duration,
    ) -> Result<Response<Vec<u8>>, ureq::Error> {
        let request = self.head(method, path);
        let response = if method == Method::GET {
            self.run(request, (), limit)
        } else {
            self.run(request.header("Content-Type", media_type), body, limit)
        };
        let (head, mut body) = response?.into_parts();
        Ok(Response::from_parts(head, body.with_config().limit(MAX_ANSWER_BYTES).read_to_vec()?))
    }
}

/// What went wrong, if another try may succeed. Any other failure is a refusal.
fn passing_trouble(status: u16, problem: &[u8]) -> Result<String, Error> {
    let document: serde_json::Value = serde_json::from_slice(problem).unwrap_or_default();
    let detail = document["detail"].as_str().unwrap_or("no reason was given");
    match status {
        408 | 429 | 500.. => Ok(format!("{detail} (HTTP {status})")),
        _ => Err(Error::Refused { status, detail: detail.into() }),
    }
}
