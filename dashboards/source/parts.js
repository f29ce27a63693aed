// What the dashboards are made of. Grafana's SDK builds every object, and its types check them.

import * as bargauge from "@grafana/grafana-foundation-sdk/bargauge";
import * as common from "@grafana/grafana-foundation-sdk/common";
import * as grafana from "@grafana/grafana-foundation-sdk/dashboard";
import * as prometheus from "@grafana/grafana-foundation-sdk/prometheus";
import * as stat from "@grafana/grafana-foundation-sdk/stat";
import * as table from "@grafana/grafana-foundation-sdk/table";
import * as timeseries from "@grafana/grafana-foundation-sdk/timeseries";

const datasource = { type: "prometheus", uid: "${datasource}" };

export const CLUSTER = 'cluster=~"$cluster"';

/**
 * @typedef {{title: string, description: string, unit: string}} About
 * @typedef {[expression: string, legend: string]} Query
 */

/** @type {(query: Query, index: number) => prometheus.DataqueryBuilder} */
const target = ([expression, legend], index) =>
  new prometheus.DataqueryBuilder()
    .datasource(datasource)
    .refId(String.fromCharCode(65 + index))
    .editorMode(prometheus.QueryEditorMode.Code)
    .expr(expression)
    .legendFormat(legend);

/** @type {(...steps: [number | null, string][]) => grafana.ThresholdsConfigBuilder} */
export const colours = (...steps) =>
  new grafana.ThresholdsConfigBuilder()
    .mode(grafana.ThresholdsMode.Absolute)
    .steps(steps.map(([value, color]) => ({ value, color })));

export const GOOD_AT_ZERO = colours([null, "green"], [0.5, "red"]);
export const BAD_AT_ZERO = colours([null, "red"], [0.5, "green"]);

const lastValue = new common.ReduceDataOptionsBuilder().calcs(["lastNotNull"]);

/**
 * @template {stat.PanelBuilder | timeseries.PanelBuilder | bargauge.PanelBuilder} Panel
 * @param {Panel} panel
 * @param {About} about
 */
function described(panel, { title, description, unit }) {
  panel.title(title).description(description).unit(unit).datasource(datasource);
  return panel;
}

/** @type {(about: About, query: Query) => stat.PanelBuilder} */
export const figure = (about, query) =>
  described(new stat.PanelBuilder(), about)
    .withTarget(target(query, 0).instant())
    .reduceOptions(lastValue)
    .graphMode(common.BigValueGraphMode.None)
    .thresholds(colours([null, "text"]))
    .height(5)
    .span(6);

/** @type {(about: About, ...queries: Query[]) => timeseries.PanelBuilder} */
export const graph = (about, ...queries) =>
  described(new timeseries.PanelBuilder(), about)
    .targets(queries.map((query, index) => target(query, index).range()))
    .legend(
      new common.VizLegendOptionsBuilder()
        .showLegend(true)
        .displayMode(common.LegendDisplayMode.List)
        .placement(common.LegendPlacement.Bottom),
    )
    .tooltip(
      new common.VizTooltipOptionsBuilder().mode(common.TooltipDisplayMode.Multi).sort(common.SortOrder.Descending),
    )
    .height(9)
    .span(12);

/**
 * For values that hold until the next sweep or event.
 * @type {typeof graph}
 */
export const steps = (about, ...queries) =>
  graph(about, ...queries).lineInterpolation(common.LineInterpolation.StepAfter);

/** @type {(about: About, query: Query) => bargauge.PanelBuilder} */
export const bars = (about, query) =>
  described(new bargauge.PanelBuilder(), about)
    .withTarget(target(query, 0).instant())
    .reduceOptions(lastValue)
    // Without a name of its own, a bar that is the only one has no label.
    .displayName(query[1].replaceAll(/{{(\w+)}}/g, "${__field.labels.$1}"))
    .orientation(common.VizOrientation.Horizontal)
    .displayMode(common.BarGaugeDisplayMode.Basic)
    .thresholds(colours([null, "blue"]))
    .min(0)
    .height(9)
    .span(12);

/**
 * A row for each set of labels, which all `columns` must share. It is sorted by the first.
 * @param {{title: string, description: string, hiddenLabels: string[]}} about
 * @param {[heading: string, unit: string, expression: string][]} columns
 */
export function rows({ title, description, hiddenLabels }, columns) {
  const targets = columns.map(([, , expression], index) => target([expression, ""], index));
  const excludeByName = Object.fromEntries(["Time", ...hiddenLabels].map((name) => [name, true]));
  const panel = new table.PanelBuilder()
    .title(title)
    .description(description)
    .datasource(datasource)
    .targets(targets.map((one) => one.instant().format(prometheus.PromQueryFormat.Table)))
    .withTransformation({ id: "merge", options: {} })
    .withTransformation({ id: "organize", options: { excludeByName } })
    .sortBy([new common.TableSortByFieldStateBuilder().displayName(columns[0][0]).desc(false)])
    .filterable(true);
  // Grafana tells columns apart by their queries only if there are several.
  columns.forEach(([heading, unit], index) =>
    panel.overrideByName(columns.length > 1 ? `Value #${targets[index].build().refId}` : "Value", [
      { id: "displayName", value: heading },
      { id: "unit", value: unit },
    ]),
  );
  return panel.height(11).span(24);
}

/** @type {(label: string, selector: string) => grafana.QueryVariableBuilder} */
export const variable = (label, selector) =>
  new grafana.QueryVariableBuilder(label)
    .label(label[0].toUpperCase() + label.slice(1))
    .datasource(datasource)
    .query(`label_values(${selector}, ${label})`)
    .refresh(grafana.VariableRefresh.OnTimeRangeChanged)
    .sort(grafana.VariableSort.NaturalAsc)
    .multi(true)
    .includeAll(true)
    .allValue(".*")
    .current({ text: "All", value: "$__all" });

/** @type {(title: string) => grafana.RowBuilder} */
export const row = (title) => new grafana.RowBuilder(title);

/** @param {{name: string, title: string, description: string, from: string, clustersOf?: string}} about */
export const dashboard = ({ name, title, description, from, clustersOf = "ringtune_sweeps" }) =>
  new grafana.DashboardBuilder(`ringtune / ${title}`)
    .uid(`ringtune-${name}`)
    .description(description)
    .tags(["ringtune"])
    .time({ from, to: "now" })
    .refresh("1m")
    .tooltip(grafana.DashboardCursorSync.Crosshair)
    .link(
      new grafana.DashboardLinkBuilder("ringtune")
        .type(grafana.DashboardLinkType.Dashboards)
        .tags(["ringtune"])
        .includeVars(true),
    )
    .withVariable(new grafana.DatasourceVariableBuilder("datasource").label("Data source").type("prometheus"))
    .withVariable(variable("cluster", clustersOf));
