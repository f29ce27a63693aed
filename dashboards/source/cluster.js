// What was tuned, what it gained, and whether it has become slower.

import * as common from "@grafana/grafana-foundation-sdk/common";
import * as units from "@grafana/grafana-foundation-sdk/units";

import { CLUSTER, GOOD_AT_ZERO, bars, colours, dashboard, figure, row, rows, steps, variable } from "./parts.js";

const FACTOR = "suffix:×";
const SHAPE = `${CLUSTER}, backend=~"$backend", ranks=~"$ranks"`;
const SHAPE_LABELS = "cluster, backend, nodes, ranks";
const SHAPE_LEGEND = "{{cluster}} {{backend}} {{ranks}} ranks on {{nodes}}";
const SIZE_LEGEND = `{{collective}} {{size}}, ${SHAPE_LEGEND}`;

/** @type {(metric: string) => string} */
const byShape = (metric) => `max by (${SHAPE_LABELS}) (${metric}{${SHAPE}})`;

/** @type {(metric: string, setting?: string) => string} */
const bySize = (metric, setting) =>
  `max by (${SHAPE_LABELS}, collective, size) (${metric}{${SHAPE}, collective=~"$collective", size=~"$size"` +
  `${setting ? `, setting="${setting}"` : ""}})`;

/** @type {(about: import("./parts.js").About, metric: string) => ReturnType<typeof steps>} */
const againstDefault = (about, metric) =>
  steps(about, [bySize(metric, "Tuned"), SIZE_LEGEND], [bySize(metric, "Default"), `Default: ${SIZE_LEGEND}`])
    .scaleDistribution(new common.ScaleDistributionConfigBuilder().type(common.ScaleDistribution.Log).log(10))
    .overrideByQuery("B", [
      { id: "custom.lineStyle", value: new common.LineStyleBuilder().fill("dash").dash([6, 6]).build() },
    ]);

export default dashboard({
  name: "cluster",
  title: "Cluster performance",
  description: "What was tuned, what it gained, and whether the cluster has become slower.",
  from: "now-30d",
})
  .withVariable(variable("backend", `ringtune_latency_seconds{${CLUSTER}}`))
  .withVariable(variable("ranks", `ringtune_latency_seconds{${CLUSTER}, backend=~"$backend"}`))
  .withVariable(
    variable("collective", `ringtune_latency_seconds{${SHAPE}}`).current({ text: "AllReduce", value: "AllReduce" }),
  )
  .withVariable(variable("size", `ringtune_latency_seconds{${SHAPE}}`))
  .withRow(row("Health"))
  .withPanel(
    figure(
      {
        title: "Slower sizes",
        description: "Sizes that are slower than in the sweep before, beyond noise.",
        unit: units.Short,
      },
      [`sum(max by (${SHAPE_LABELS}, collective) (ringtune_regressed_sizes{${SHAPE}}))`, "Sizes"],
    ).thresholds(GOOD_AT_ZERO),
  )
  .withPanel(
    figure(
      {
        title: "Slow links",
        description:
          "Nodes and links much slower than their peers. Only the engine's sweeps of several nodes probe them.",
        unit: units.Short,
      },
      [`sum(${byShape("ringtune_slow_links")})`, "Links"],
    )
      .thresholds(GOOD_AT_ZERO)
      .noValue("Not probed"),
  )
  .withPanel(
    figure(
      {
        title: "Stale profiles",
        description: "Profiles that a job with another GPU model or NCCL has been refused.",
        unit: units.Short,
      },
      [`sum(${byShape("ringtune_profile_stale")})`, "Profiles"],
    ).thresholds(GOOD_AT_ZERO),
  )
  .withPanel(
    figure({ title: "Revision", description: "The revision that new jobs get.", unit: units.NoUnit }, [
      `max by (cluster) (ringtune_current_revision{${CLUSTER}})`,
      "{{cluster}}",
    ]),
  )
  .withRow(row("What jobs get"))
  .withPanel(
    bars(
      {
        title: "Mean speedup",
        description: "The default's time over the profile's: the geometric mean over all sizes.",
        unit: FACTOR,
      },
      [`sort_desc(${byShape("ringtune_profile_speedup_factor")})`, SHAPE_LEGEND],
    )
      .decimals(2)
      .height(7),
  )
  .withPanel(
    bars(
      { title: "Age of the profile", description: "Time since it was last measured.", unit: units.DurationSeconds },
      [`sort_desc(time() - ${byShape("ringtune_profile_timestamp_seconds")})`, SHAPE_LEGEND],
    )
      .thresholds(colours([null, "blue"], [30 * 86400, "orange"]))
      .height(7),
  )
  .withRow(row("The latest sweep"))
  .withPanel(
    rows(
      {
        title: "By size",
        description:
          "The measured size nearest to each power of four. Bandwidth is bus bandwidth, as nccl-tests defines it.",
        hiddenLabels: ["size"],
      },
      [
        ["Size", units.BytesIEC, bySize("ringtune_measured_size_bytes")],
        ["Default bandwidth", units.BytesPerSecondSI, bySize("ringtune_bus_bandwidth_bytes_per_second", "Default")],
        ["Tuned bandwidth", units.BytesPerSecondSI, bySize("ringtune_bus_bandwidth_bytes_per_second", "Tuned")],
        ["Default latency", units.Seconds, bySize("ringtune_latency_seconds", "Default")],
        ["Tuned latency", units.Seconds, bySize("ringtune_latency_seconds", "Tuned")],
        ["Speedup", FACTOR, bySize("ringtune_speedup_factor")],
        ["Since the sweep before", units.PercentUnit, `${bySize("ringtune_bandwidth_change_factor")} - 1`],
      ],
    ),
  )
  .withRow(row("Fabric"))
  .withPanel(
    steps(
      {
        title: "Nodes",
        description: "Nodes by their verdict in the latest check that measured them.",
        unit: units.Short,
      },
      [`max by (cluster, verdict) (ringtune_nodes{${CLUSTER}})`, "{{cluster}} {{verdict}}"],
    )
      .decimals(0)
      .height(11),
  )
  .withPanel(
    rows({ title: "Bad nodes", description: "The nodes that would hold a job back, and why.", hiddenLabels: [] }, [
      [
        "Checked",
        units.DateTimeFromNow,
        `max by (cluster, node, verdict, code) (ringtune_bad_node_timestamp_seconds{${CLUSTER}}) * 1000`,
      ],
    ]).span(12),
  )
  .withRow(row("From sweep to sweep"))
  .withPanel(
    againstDefault(
      { title: "Bus bandwidth", description: "Tuned, and dashed for the default.", unit: units.BytesPerSecondSI },
      "ringtune_bus_bandwidth_bytes_per_second",
    ),
  )
  .withPanel(
    againstDefault(
      {
        title: "Latency",
        description: "The default's median time of a call, dashed, and that over the tuned setting's speedup.",
        unit: units.Seconds,
      },
      "ringtune_latency_seconds",
    ),
  )
  .withPanel(
    steps({ title: "Speedup", description: "The default's time over the tuned one.", unit: FACTOR }, [
      bySize("ringtune_speedup_factor"),
      SIZE_LEGEND,
    ]).decimals(2),
  )
  .withPanel(
    steps(
      {
        title: "Change in bandwidth",
        description: "Tuned bandwidth against the sweep before, noise included. Below zero is slower.",
        unit: units.PercentUnit,
      },
      [`${bySize("ringtune_bandwidth_change_factor")} - 1`, SIZE_LEGEND],
    ).axisCenteredZero(true),
  );
