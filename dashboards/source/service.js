// Whether the tuner, its database and the operator are well.

import * as common from "@grafana/grafana-foundation-sdk/common";
import * as units from "@grafana/grafana-foundation-sdk/units";

import { BAD_AT_ZERO, CLUSTER, dashboard, figure, graph, row } from "./parts.js";

/** @type {(label: string, metric: string) => string} */
const rateBy = (label, metric) => `sum by (${label}) (rate(${metric}[$__rate_interval]))`;

/** @type {(label: string, histogram: string) => string} */
const slowest = (label, histogram) => `histogram_quantile(0.99, ${rateBy(`le, ${label}`, `${histogram}_bucket`)})`;

export default dashboard({
  name: "service",
  title: "Service health",
  description: "Whether the tuner, its database and the operator are well. The cluster selects only fetches.",
  from: "now-6h",
})
  .withRow(row("Now"))
  .withPanel(
    figure({ title: "Tuners", description: "Replicas that answer.", unit: units.Short }, [
      "count(ringtune_build_info)",
      "Replicas",
    ])
      .thresholds(BAD_AT_ZERO)
      .noValue("0"),
  )
  .withPanel(
    figure(
      {
        title: "Tuners that reach the database",
        description: "Replicas whose last scrape could read it.",
        unit: units.Short,
      },
      ["sum(ringtune_database_up)", "Replicas"],
    )
      .thresholds(BAD_AT_ZERO)
      .noValue("0"),
  )
  .withPanel(
    figure({ title: "Leading operators", description: "On Kubernetes there should be one.", unit: units.Short }, [
      "sum(ringtune_operator_leader)",
      "Replicas",
    ])
      .thresholds(BAD_AT_ZERO)
      .noValue("0"),
  )
  .withPanel(
    figure({ title: "Versions", description: "Those of the running tuners and operators.", unit: units.NoUnit }, [
      'count by (version) ({__name__=~"ringtune(_operator)?_build_info"})',
      "{{version}}",
    ]).textMode(common.BigValueTextMode.Name),
  )
  .withRow(row("Tuner"))
  .withPanel(
    graph(
      {
        title: "Fetches",
        description: "What jobs got. Fetches of revision 0 have no cluster, and show under All.",
        unit: units.RequestsPerSecond,
      },
      [
        `sum by (result) (max by (cluster, result) (rate(ringtune_fetches_total{${CLUSTER}}[$__rate_interval])))`,
        "{{result}}",
      ],
    ).min(0),
  )
  .withPanel(
    graph(
      {
        title: "Requests",
        description: "By HTTP status. A 503 means that the database was away.",
        unit: units.RequestsPerSecond,
      },
      [rateBy("code", "ringtune_http_requests_total"), "{{code}}"],
    ).min(0),
  )
  .withPanel(
    graph({ title: "Time to answer", description: "The 99th percentile, by route.", unit: units.Seconds }, [
      slowest("route", "ringtune_http_request_duration_seconds"),
      "{{route}}",
    ]).min(0),
  )
  .withPanel(
    graph({ title: "Time to read the database", description: "What each scrape waited for it.", unit: units.Seconds }, [
      "max by (instance) (ringtune_database_read_duration_seconds)",
      "{{instance}}",
    ]).min(0),
  )
  .withRow(row("Operator"))
  .withPanel(
    graph({ title: "Reconciles", description: "By controller.", unit: units.OpsPerSecond }, [
      rateBy("controller", "ringtune_operator_reconciles_total"),
      "{{controller}}",
    ])
      .min(0)
      .span(8),
  )
  .withPanel(
    graph(
      {
        title: "Errors",
        description: "Reconciles that failed, and are tried again. A few conflicts are normal.",
        unit: units.OpsPerSecond,
      },
      [rateBy("reason", "ringtune_operator_errors_total"), "{{reason}}"],
    )
      .min(0)
      .span(8),
  )
  .withPanel(
    graph({ title: "Time to reconcile", description: "The 99th percentile, by controller.", unit: units.Seconds }, [
      slowest("controller", "ringtune_operator_reconcile_duration_seconds"),
      "{{controller}}",
    ])
      .min(0)
      .span(8),
  );
