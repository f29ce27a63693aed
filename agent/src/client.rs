//! The agent's side of the tuner's HTTP API.

use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ringtune_model::{Assignment, Invalid, Join, Joined, Report, SweepStatus, check_name};
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::http::{HeaderValue, Uri};

use crate::Error;

const REQUEST_TIME: Duration = Duration::from_secs(35);
/// Long enough for the tuner or its database to restart.
const RETRY_TIME: Duration = Duration::from_secs(120);

/// Speaks for one sweep. Every request can safely be sent twice, so all are retried.
pub struct TunerClient<'a> {
    http: ureq::Agent,
    base: String,
    pub(crate) sweep: String,
    authorization: HeaderValue,
    pub(crate) token: String,
    pub(crate) stop: &'a AtomicBool,
}

impl<'a> TunerClient<'a> {
    /// A client for the tuner at `url`. Setting `stop` ends its retries, and the agent that uses it.
    pub fn new(url: &str, sweep: &str, token: &str, stop: &'a AtomicBool) -> Result<Self, Invalid> {
        let uri =
            url.parse::<Uri>().ok().filter(|uri| uri.scheme_str() == Some("http") && uri.query().is_none());
        let host = uri.as_ref().and_then(Uri::host).map(|host| host.trim_matches(['[', ']']));
        let host = host
            .ok_or_else(|| Invalid::new("--url", format!("{url:?} is not of the form http://HOST:PORT")))?;
        check_name("--sweep", sweep)?;
        let authorization = HeaderValue::from_str(&format!("Bearer {token}"))
            .map_err(|_| Invalid::new("RINGTUNE_TOKEN", "must be printable ASCII"))?;
        let mut config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .timeout_global(Some(REQUEST_TIME))
            .max_redirects(0);
        if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
            // A proxy from the environment would see the token, and could not reach this tuner.
            config = config.proxy(None);
        }
        let base = url.trim_end_matches('/').to_owned();
        Ok(Self {
            http: config.build().new_agent(),
            base,
            sweep: sweep.into(),
            authorization,
            token: token.into(),
            stop,
        })
    }

    /// How the sweep stands.
    pub fn status(&self) -> Result<SweepStatus, Error> {
        parse(&self.request("", None::<&()>)?)
    }

    pub(crate) fn join(&self, join: &Join) -> Result<Joined, Error> {
        parse(&self.request("/agents", Some(join))?)
    }

    pub(crate) fn next(&self, attempt: u32, node: u32) -> Result<Assignment, Error> {
        parse(&self.request(&format!("/next?attempt={attempt}&node={node}"), None::<&()>)?)
    }

    pub(crate) fn report(&self, report: &Report) -> Result<(), Error> {
        self.request("/reports", Some(report)).map(drop)
    }

    fn request(&self, path: &str, body: Option<&impl Serialize>) -> Result<String, Error> {
        let url = format!("{}/v1/sweeps/{}{path}", self.base, self.sweep);
        let body =
            body.map(serde_json::to_vec).transpose().map_err(|error| Error::Tuner(error.to_string()))?;
        let (start, mut pause) = (Instant::now(), Duration::from_millis(50));
        loop {
            let trouble = match self.send(&url, body.as_deref()) {
                Ok((200..300, answer)) => return Ok(answer),
                Ok((status @ (408 | 429 | 500..), answer)) => problem(status, &answer),
                Ok((status, answer)) => {
                    return Err(Error::Tuner(format!("the tuner refused: {}", problem(status, &answer))));
                }
                Err(error) => error.to_string(),
            };
            let unreachable = format!("the tuner at {} is not available: {trouble}", self.base);
            if start.elapsed() > RETRY_TIME {
                return Err(Error::Tuner(unreachable));
            }
            tracing::warn!("{unreachable}; trying again");
            self.pause(pause)?;
            pause = (pause * 2).min(Duration::from_secs(3));
        }
    }

    fn send(&self, url: &str, body: Option<&[u8]>) -> Result<(u16, String), ureq::Error> {
        let mut response = match body {
            None => self.http.get(url).call()?,
            Some(body) => self
                .http
                .post(url)
                .header("Authorization", &self.authorization)
                .content_type("application/json")
                .send(body)?,
        };
        Ok((response.status().as_u16(), response.body_mut().read_to_string()?))
    }

    /// Sleeps, unless the stop flag is set.
    pub(crate) fn pause(&self, duration: Duration) -> Result<(), Error> {
        let start = Instant::now();
        while !self.stop.load(Ordering::Relaxed) {
            match duration.checked_sub(start.elapsed()) {
                Some(left) => std::thread::sleep(left.min(Duration::from_millis(50))),
                None => return Ok(()),
            }
        }
        Err(Error::Interrupted)
    }
}

fn problem(status: u16, answer: &str) -> String {
    let document: serde_json::Value = serde_json::from_str(answer).unwrap_or_default();
    format!("{} (HTTP {status})", document["detail"].as_str().unwrap_or("no reason was given"))
}

fn parse<T: DeserializeOwned>(answer: &str) -> Result<T, Error> {
    serde_json::from_str(answer)
        .map_err(|error| Error::Tuner(format!("cannot read the tuner's answer: {error}")))
}
