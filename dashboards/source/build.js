// Writes the dashboards into the chart. With --check, it only fails if those there are stale.

import { readFileSync, writeFileSync } from "node:fs";

import cluster from "./cluster.js";
import jobs from "./jobs.js";
import service from "./service.js";
import sweeps from "./sweeps.js";

// The SDK adds these, which Grafana's schema does not have.
const UNKNOWN_KEYS = ["auto", "auto_count", "auto_min", "footer"];

for (const [name, builder] of Object.entries({ cluster, jobs, sweeps, service })) {
  const dashboard = builder.build();
  dashboard.panels?.forEach((panel, index) => (panel.id = index + 1));
  const text = JSON.stringify(dashboard, (key, value) => (UNKNOWN_KEYS.includes(key) ? undefined : value), 2) + "\n";
  const file = new URL(`../../charts/ringtune/dashboards/${name}.json`, import.meta.url);
  if (!process.argv.includes("--check")) {
    writeFileSync(file, text);
  } else if (readFileSync(file, "utf8") !== text) {
    console.error(`dashboards/${name}.json is stale; run: npm run dashboards`);
    process.exitCode = 1;
  }
}
