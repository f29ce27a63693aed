// Holds the chart's dashboards against @grafana/schema, which is generated from Grafana's own definitions.
//
// That package has only types, so each file's JSON goes through the compiler as a literal of its type.

import { readFileSync, readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";

import ts from "typescript";

const FOLDER = new URL("../../charts/ringtune/dashboards/", import.meta.url);
/** @type {Record<string, string>} */
const PANELS = { bargauge: "BarGauge", stat: "Stat", table: "Table", timeseries: "TimeSeries" };

// JSON has an enum's value, where the types have its member.
const PRELUDE = `
  import type { Dashboard } from "@grafana/schema";
  type Json<T> = T extends string ? \`\${T}\` : T extends object ? { [Key in keyof T]: Json<T[Key]> } : T;`;

/** @type {(type: string, value: unknown, title: string) => string} */
const literal = (type, value, title) => `/* ${title} */ (${JSON.stringify(value)}) satisfies Json<${type}>;`;

/**
 * A dashboard's type leaves open what depends on the kind of panel.
 * @type {(panel: any, file: string) => string[]}
 */
function panelLiterals({ type, title, options, fieldConfig }, file) {
  const module = `import("@grafana/schema/dist/esm/raw/composable/${type}/panelcfg/x/${PANELS[type]}PanelCfg_types.gen")`;
  const [custom, place] = [fieldConfig.defaults.custom, `${file}, ${title}`];
  return [
    literal(`${module}.Options`, options, place),
    ...(custom ? [literal(`Partial<${module}.FieldConfig>`, custom, place)] : []),
  ];
}

const literals = readdirSync(FOLDER).flatMap((file) => {
  const dashboard = JSON.parse(readFileSync(new URL(file, FOLDER), "utf8"));
  /** @type {any[]} */
  const panels = dashboard.panels.filter((/** @type {any} */ panel) => panel.type !== "row");
  return [literal("Dashboard", dashboard, file), ...panels.flatMap((panel) => panelLiterals(panel, file))];
});

const lines = [...PRELUDE.split("\n"), ...literals];
const name = fileURLToPath(new URL("literals.ts", import.meta.url));
const options = {
  strict: true,
  skipLibCheck: true,
  types: [],
  target: ts.ScriptTarget.ES2023,
  module: ts.ModuleKind.Preserve,
};
const host = ts.createCompilerHost(options);
host.readFile = (/** @type {string} */ file) => (file === name ? lines.join("\n") : ts.sys.readFile(file));
for (const { file, start, messageText } of ts.getPreEmitDiagnostics(ts.createProgram([name], options, host))) {
  const line = lines[file?.getLineAndCharacterOfPosition(start ?? 0).line ?? 0];
  console.error(`${line.slice(0, line.indexOf("*/") + 2)} ${ts.flattenDiagnosticMessageText(messageText, "\n")}`);
  process.exitCode = 1;
}
