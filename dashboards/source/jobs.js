// How watched jobs are doing, where their time in calls goes, and what tuning does for it.

import * as units from "@grafana/grafana-foundation-sdk/units";

import { CLUSTER, GOOD_AT_ZERO, bars, colours, dashboard, figure, row, rows, steps } from "./parts.js";

/**
 * Every replica has the same values.
 * @type {(metric: string, filter?: string) => string}
 */
const once = (metric, filter) =>
  `max by (cluster, state, code, backend, collective, size) (${metric}{${CLUSTER}${filter ? `, ${filter}` : ""}})`;

const LIVE = 'state=~"Running|Waiting|Degraded|Stalled"';
const WARN_ABOVE_ZERO = colours([null, "green"], [0.5, "orange"]);
const TIME_IN_CALLS = once("ringtune_job_call_rank_seconds");

/** @type {(label: string) => string} */
const shareBy = (label) => `sort_desc(sum by (${label}) (${TIME_IN_CALLS}) / scalar(sum(${TIME_IN_CALLS})))`;

export default dashboard({
  name: "jobs",
  title: "Jobs",
  description: "How watched jobs are doing. The tuner's page of each job names the ranks and hosts.",
  from: "now-6h",
  clustersOf: "ringtune_jobs",
})
  .withRow(row("Now"))
  .withPanel(
    figure({ title: "Live jobs", description: "Jobs whose nodes report.", unit: units.Short }, [
      `sum(${once("ringtune_jobs", LIVE)})`,
      "Jobs",
    ]),
  )
  .withPanel(
    figure({ title: "Stalled jobs", description: "Jobs that hang.", unit: units.Short }, [
      `sum(${once("ringtune_jobs", 'state="Stalled"')})`,
      "Jobs",
    ]).thresholds(GOOD_AT_ZERO),
  )
  .withPanel(
    figure({ title: "Stalled ranks", description: "All ranks of the jobs that hang.", unit: units.Short }, [
      `sum(${once("ringtune_job_ranks", 'state="Stalled"')})`,
      "Ranks",
    ]).thresholds(GOOD_AT_ZERO),
  )
  .withPanel(
    figure(
      {
        title: "Degraded jobs",
        description: "Jobs that go on, but have a finding such as a straggler.",
        unit: units.Short,
      },
      [`sum(${once("ringtune_jobs", 'state="Degraded"')})`, "Jobs"],
    ).thresholds(WARN_ABOVE_ZERO),
  )
  .withPanel(
    steps({ title: "Ranks", description: "By the state of their job.", unit: units.Short }, [
      `sum by (state) (${once("ringtune_job_ranks", LIVE)})`,
      "{{state}}",
    ]).min(0),
  )
  .withPanel(
    steps({ title: "Findings", description: "Live jobs that have a finding of each kind.", unit: units.Short }, [
      `sum by (code) (${once("ringtune_jobs_with_finding")})`,
      "{{code}}",
    ]).min(0),
  )
  .withRow(row("The last seven days"))
  .withPanel(
    bars({ title: "Time by collective", description: "Shares of the time in calls.", unit: units.PercentUnit }, [
      shareBy("collective"),
      "{{collective}}",
    ]).max(1),
  )
  .withPanel(
    bars({ title: "Time by size", description: "By the nearest power of four.", unit: units.PercentUnit }, [
      shareBy("size"),
      "{{size}}",
    ]).max(1),
  )
  .withPanel(
    rows(
      {
        title: "What tuning does for jobs",
        description:
          "Covered time has a rule, or was measured and is best at the default. The saving is an estimate from " +
          "measured speedups. A slow rule takes far longer in jobs than in its sweep.",
        hiddenLabels: [],
      },
      [
        ["Covered", units.PercentUnit, once("ringtune_job_covered_ratio")],
        ["Under a rule", units.PercentUnit, once("ringtune_job_tuned_ratio")],
        ["GPU-hours saved (estimate)", units.Short, `${once("ringtune_job_estimated_saved_gpu_seconds")} / 3600`],
        ["Slow rules", units.Short, once("ringtune_slow_rules")],
      ],
    ).height(7),
  );
