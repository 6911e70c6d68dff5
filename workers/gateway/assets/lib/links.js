// Where each thing that the pages mention has its own screen.

import { href } from "./url.js";

/** The parameters of a search that describe spans, apart from status and duration. */
export const SPAN_FILTERS = [
  ...["service", "name", "kind", "entry", "version", "method", "route", "system", "statement"],
  ...["http_status", "error_type", "error_message", "attr", "q"],
];

/** @param {string} service */
export function serviceHref(service) {
  return href("/service", { service });
}

/**
 * @param {string} traceId
 * @param {string} [spanId]
 */
export function traceHref(traceId, spanId) {
  return href(`/traces/${encodeURIComponent(traceId)}`, { span: spanId });
}

/** @param {{ service: string, type: string, message: string }} group */
export function errorHref({ service, type, message }) {
  return href("/error", { service, error_type: type, error_message: message });
}

/**
 * The filter that selects a statement, a route or else a span name.
 * @param {Partial<Api.Operation>} operation
 * @returns {Params}
 */
export function operationFilter({ service, name, method, route, system, statement }) {
  if (system != null) return { service, system, statement };
  return method != null ? { service, kind: "server", method, route } : { service, name };
}

/**
 * @param {Partial<Api.Operation>} operation
 * @param {Params} [more]
 */
export function operationHref(operation, more = {}) {
  const path = operation.system != null ? "/statement" : operation.method != null ? "/route" : "/operation";
  return href(path, { ...operationFilter(operation), kind: undefined, ...more });
}

/**
 * The trace id in a pasted id or `traceparent`, if there is one.
 * @param {string} text
 */
export function pastedTrace(text) {
  const parent = /\b[0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}\b/i.exec(text);
  if (parent) return { traceId: parent[1].toLowerCase(), spanId: parent[2].toLowerCase() };
  const id = /^[0-9a-f]{1,32}$/i.exec(text.trim());
  return id ? { traceId: id[0].toLowerCase().padStart(32, "0"), spanId: undefined } : undefined;
}
