// The service map: who calls whom, as a graph that the server has laid out and as a table.

import { linkButton } from "../components/controls.js";
import { countText, errorRate, errorRateText, percentileText, samplingBadge } from "../components/figures.js";
import { graph } from "../components/graph.js";
import { noSpans } from "../components/no-spans.js";
import { deferred, heading, nothing, panel } from "../components/panel.js";
import { fieldSelector } from "../components/suggestions.js";
import { table, tableFilter } from "../components/table.js";
import { get, scope } from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { serviceHref } from "../lib/links.js";
import { elapsedMinutes } from "../lib/time.js";
import { href, param } from "../lib/url.js";

/** @param {Visit} visit */
export function mapScreen(visit) {
  const { period } = visit;
  const service = param("service");
  const body = deferred(async () => {
    const map = await get("service-map", { ...scope(period), service });
    if (map.edges.length === 0) return h("div", { class: "panel" }, noSpans("calls between services", visit));
    const edges = table({
      columns: edgeColumns(period),
      rows: map.edges,
      sort: "count",
      href: edgeHref,
      text: (edge) => `${edge.client} ${edge.server}`,
    });
    const picture = map.layout
      ? graph(map, map.layout)
      : nothing("Too many edges to draw. Choose a service to see its part.");
    return [
      h("section", { class: "panel map", "aria-label": "Graph" }, picture),
      panel(
        {
          title: "Edges",
          note: [samplingBadge(map.edges), !map.exact && " whole minutes only, and the last five may be missing"],
          tools: tableFilter("Filter edges"),
        },
        edges,
      ),
    ];
  }, 480);
  body.classList.add("stack");
  const tools = [
    service && linkButton("Open service", serviceHref(service)),
    fieldSelector("Service", "service", period, {}),
  ];
  return [heading({ title: "Service map", tools }), body];
}

/** @param {Api.MapEdge} edge */
function edgeHref({ client, server, kind }) {
  if (kind === "database") return href("/database", { service: client });
  if (kind === "publish") return href("/search", { service: client, kind: "producer" });
  return href("/search", { service: server, entry: "true" });
}

/**
 * @param {Period} period
 * @returns {Column<Api.MapEdge>[]}
 */
function edgeColumns(period) {
  /** @param {Api.MapEdge} edge */
  const calls = (edge) => edge.estimated_count;
  return [
    {
      id: "edge",
      label: "Client → server",
      style: "main",
      value: (edge) => `${edge.client} ${edge.server}`,
      cell: (edge) => h("span", {}, edge.client, h("span", { class: "muted" }, " → "), edge.server),
    },
    { id: "kind", label: "Kind", value: (edge) => edge.kind, cell: (edge) => h("span", { class: "muted" }, edge.kind) },
    { id: "count", label: "Calls", style: "number", value: calls, cell: countText },
    {
      id: "rate",
      label: "Rate",
      style: "number",
      value: calls,
      cell: (edge) => format.rate(calls(edge) / elapsedMinutes(period)),
    },
    {
      id: "errors",
      label: "Errors",
      style: "number",
      value: (edge) => edge.estimated_errors,
      cell: (edge) => countText({ count: edge.errors, estimated_count: edge.estimated_errors }),
    },
    {
      id: "error_rate",
      label: "Error rate",
      style: "number",
      value: errorRate,
      cell: (edge) => errorRateText(errorRate(edge)),
    },
    {
      id: "p95",
      label: "P95",
      style: "number",
      value: (edge) => edge.weighted_p95_ms,
      cell: (edge) => percentileText(edge, "p95"),
    },
  ];
}
