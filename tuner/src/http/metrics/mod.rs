//! The tuner's Prometheus metrics. Those here are of this process, and those in [`stored`] are the database's.

mod stored;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use prometheus::{Gauge, HistogramOpts, HistogramVec, IntCounterVec, IntGauge, Opts, Registry, TextEncoder};
use ringtune_api::Outcome;

use super::{Problem, Tuner};
use crate::Store;
use crate::store::Overview;

/// Well within Prometheus's usual 10 s, so that a silent database does not pass for a dead tuner.
const DATABASE_TIME: Duration = Duration::from_secs(4);

pub(super) struct Metrics {
    registry: Registry,
    requests: IntCounterVec,
    durations: HistogramVec,
    reports: IntCounterVec,
    database_up: IntGauge,
    database_time: Gauge,
    /// What the database last said. It stands in during an outage, so that alerts do not end and begin again.
    overview: Mutex<Arc<Overview>>,
}

impl Metrics {
    pub(super) fn new() -> prometheus::Result<Self> {
        let build = Opts::new("ringtune_build_info", "The tuner's version.")
            .const_label("version", env!("CARGO_PKG_VERSION"));
        let build = IntGauge::with_opts(build)?;
        build.set(1);
        let requests = Opts::new("ringtune_http_requests_total", "HTTP requests answered.");
        let durations =
            HistogramOpts::new("ringtune_http_request_duration_seconds", "Time to answer an HTTP request.")
                .buckets(prometheus::exponential_buckets(0.000_25, 4.0, 9)?);
        let reports =
            Opts::new("ringtune_reports_total", "Trial results stored, one for each node of a trial.");
        let metrics = Self {
            registry: Registry::new(),
            requests: IntCounterVec::new(requests, &["route", "code"])?,
            durations: HistogramVec::new(durations, &["route"])?,
            reports: IntCounterVec::new(reports, &["result"])?,
            database_up: IntGauge::new("ringtune_database_up", "Whether the database answered this scrape.")?,
            database_time: Gauge::new(
                "ringtune_database_read_duration_seconds",
                "Time that this scrape waited for the database.",
            )?,
            overview: Mutex::default(),
        };
        for result in Outcome::NAMES {
            metrics.reports.with_label_values(&[result]);
        }
        metrics.registry.register(Box::new(build))?;
        metrics.registry.register(Box::new(metrics.requests.clone()))?;
        metrics.registry.register(Box::new(metrics.durations.clone()))?;
        metrics.registry.register(Box::new(metrics.reports.clone()))?;
        metrics.registry.register(Box::new(metrics.database_up.clone()))?;
        metrics.registry.register(Box::new(metrics.database_time.clone()))?;
        Ok(metrics)
    }

    /// `route` is the pattern, not the path, so that callers cannot make up series.
    pub(super) fn count_request(&self, route: &str, status: StatusCode, duration: Duration) {
        self.requests.with_label_values(&[route, status.as_str()]).inc();
        self.durations.with_label_values(&[route]).observe(duration.as_secs_f64());
    }

    pub(super) fn count_report(&self, outcome: &Outcome) {
        self.reports.with_label_values(&[outcome.name()]).inc();
    }

    async fn read_database(&self, store: &Store) -> Arc<Overview> {
        let start = Instant::now();
        let fresh = match tokio::time::timeout(DATABASE_TIME, store.overview()).await {
            Ok(result) => result.map_err(|error| error.to_string()),
            Err(_) => Err("the database does not answer".into()),
        };
        self.database_time.set(start.elapsed().as_secs_f64());
        self.database_up.set(fresh.is_ok().into());
        let mut known = self.overview.lock().unwrap_or_else(PoisonError::into_inner);
        match fresh {
            Ok(overview) => *known = Arc::new(overview),
            Err(cause) => tracing::warn!("a scrape gets earlier results, because {cause}"),
        }
        known.clone()
    }

    fn render(&self, overview: &Overview) -> prometheus::Result<String> {
        let families = [self.registry.gather(), stored::registry(overview)?.gather()].concat();
        TextEncoder::new().encode_to_string(&families)
    }
}

pub(super) async fn scrape(State(tuner): State<Tuner>) -> Result<impl IntoResponse, Problem> {
    let overview = tuner.metrics.read_database(&tuner.store).await;
    let text = tuner
        .metrics
        .render(&overview)
        .map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text))
}
