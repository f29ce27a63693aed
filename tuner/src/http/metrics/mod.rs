//! The tuner's Prometheus metrics.

use std::time::Duration;

use axum::http::StatusCode;
use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, IntGauge, Opts, Registry, TextEncoder};
use ringtune_model::Outcome;

pub(super) struct Metrics {
    registry: Registry,
    requests: IntCounterVec,
    durations: HistogramVec,
    reports: IntCounterVec,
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
        };
        for result in Outcome::NAMES {
            metrics.reports.with_label_values(&[result]);
        }
        metrics.registry.register(Box::new(build))?;
        metrics.registry.register(Box::new(metrics.requests.clone()))?;
        metrics.registry.register(Box::new(metrics.durations.clone()))?;
        metrics.registry.register(Box::new(metrics.reports.clone()))?;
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

    pub(super) fn render(&self) -> prometheus::Result<String> {
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}
