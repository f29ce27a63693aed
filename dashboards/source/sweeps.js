// What sweeps are doing, and what they cost.

import * as units from "@grafana/grafana-foundation-sdk/units";

import { CLUSTER, GOOD_AT_ZERO, colours, dashboard, figure, graph, row, steps } from "./parts.js";

/** @type {(metric: string, filter?: string) => string} */
const inRange = (metric, filter = "") => `sum(max by (cluster) (increase(${metric}{${CLUSTER}${filter}}[$__range])))`;

/** @type {(part: string) => string} */
const waits = (part) =>
  `sum by (cluster) (increase(ringtune_operator_sweep_wait_seconds_${part}{${CLUSTER}}[$__range]))`;

const WAITING_SINCE = `max by (cluster) (ringtune_operator_waiting_since_timestamp_seconds{${CLUSTER}})`;

export default dashboard({
  name: "sweeps",
  title: "Sweeps",
  description: "What sweeps are doing, and what they cost.",
  from: "now-24h",
})
  .withRow(row("Summary"))
  .withPanel(
    figure({ title: "Running", description: "Sweeps that are running trials now.", unit: units.Short }, [
      `sum(max by (cluster) (ringtune_sweeps{${CLUSTER}, phase="Running"}))`,
      "Sweeps",
    ]),
  )
  .withPanel(
    figure(
      {
        title: "GPU time",
        description: "Time in trials times their GPUs, in this time range.",
        unit: "suffix: GPU-hours",
      },
      [`${inRange("ringtune_gpu_seconds_total")} / 3600`, "Spent"],
    ).decimals(1),
  )
  .withPanel(
    figure(
      { title: "Wrong results", description: "Trials whose output was wrong, in this time range.", unit: units.Short },
      [`ceil(${inRange("ringtune_trials_total", ', result="Wrong"')})`, "Trials"],
    ).thresholds(GOOD_AT_ZERO),
  )
  .withPanel(
    figure(
      {
        title: "Rejected candidates",
        description: "Settings that the latest sweeps barred for being wrong, hanging or crashing.",
        unit: units.Short,
      },
      [
        `sum(max by (cluster, backend, nodes, ranks, collective) (ringtune_rejected_candidates{${CLUSTER}}))`,
        "Candidates",
      ],
    ).thresholds(colours([null, "green"], [0.5, "orange"])),
  )
  .withRow(row("Measuring"))
  .withPanel(
    graph(
      { title: "Progress", description: "The share of each running sweep that is done.", unit: units.PercentUnit },
      [
        `max by (cluster, backend, nodes, ranks) (ringtune_sweep_progress_ratio{${CLUSTER}})`,
        "{{cluster}} {{backend}} {{ranks}} ranks on {{nodes}}",
      ],
    )
      .min(0)
      .max(1),
  )
  .withPanel(
    graph({ title: "Trials", description: "Finished trials, by how they ended.", unit: units.OpsPerSecond }, [
      `sum by (result) (max by (cluster, result) (rate(ringtune_trials_total{${CLUSTER}}[$__rate_interval])))`,
      "{{result}}",
    ]).min(0),
  )
  .withPanel(
    graph({ title: "Ranks in trials", description: "With Cuda and Nccl, each takes a GPU.", unit: units.Short }, [
      `sum by (backend) (max by (cluster, backend) (rate(ringtune_rank_seconds_total{${CLUSTER}}[$__rate_interval])))`,
      "{{backend}}",
    ]).min(0),
  )
  .withPanel(
    graph(
      {
        title: "Sent by agents",
        description: "What the engine sends, by transport. NCCL's own traffic is not counted.",
        unit: units.BytesPerSecondSI,
      },
      [`sum by (transport) (rate(ringtune_agent_sent_bytes_total{${CLUSTER}}[$__rate_interval]))`, "{{transport}}"],
    ).min(0),
  )
  .withRow(row("On Kubernetes"))
  .withPanel(
    steps({ title: "Sweeps by phase", description: "Sweep resources, as the operator sees them.", unit: units.Short }, [
      `sum by (phase) (max by (cluster, phase) (ringtune_operator_sweeps{${CLUSTER}}))`,
      "{{phase}}",
    ])
      .decimals(0)
      .min(0),
  )
  .withPanel(
    graph(
      {
        title: "Agents' progress",
        description: "An agent that stays behind the others is stuck.",
        unit: units.PercentUnit,
      },
      [`max by (cluster, instance) (ringtune_agent_progress_ratio{${CLUSTER}})`, "{{cluster}} {{instance}}"],
    )
      .min(0)
      .max(1),
  )
  .withPanel(
    graph(
      {
        title: "Longest wait",
        description: "How long the Sweep that has waited longest for its nodes has done so.",
        unit: units.Seconds,
      },
      [`(time() - ${WAITING_SINCE}) * (${WAITING_SINCE} > bool 0)`, "{{cluster}}"],
    ).min(0),
  )
  .withPanel(
    figure(
      {
        title: "Mean wait",
        description: "From a Sweep's creation, or the end of an attempt, until it ran trials, in this time range.",
        unit: units.Seconds,
      },
      [`${waits("sum")} / (${waits("count")} > 0)`, "{{cluster}}"],
    )
      .noValue("None started")
      .height(9)
      .span(12),
  );
