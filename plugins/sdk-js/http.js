/** Calls HTTP endpoints, granted by name. The host adds the address, credentials and TLS. */

/** @import { Json, Strings } from "./types.js" */

import * as host from "haulout:plugin/http@0.1.0";

import { clip } from "./text.js";
import { dictionary, payloadOf } from "./types.js";

/** A reply. */
export class Response {
  /** @param {ReturnType<typeof host.send>} reply */
  constructor({ status, headers, body }) {
    this.status = status;
    /** @type {Strings} By name, in lowercase. */
    this.headers = dictionary(lowercased(headers));
    this.body = body;
  }

  /** @returns {string} The body, as UTF-8. */
  text() {
    return new TextDecoder().decode(this.body);
  }

  /** @returns {Json} The body, decoded. */
  json() {
    try {
      return JSON.parse(this.text());
    } catch (error) {
      throw new Error(`the reply is not JSON: ${this.excerpt()}`, { cause: error });
    }
  }

  /** @returns {string} The start of the body, for a message. */
  excerpt() {
    return clip(this.text().trim()) || "no body";
  }
}

/**
 * @typedef {object} Options
 * @property {Record<string, string>} [query] As plain text. The host encodes it.
 * @property {Record<string, string>} [headers]
 * @property {string | Uint8Array} [body]
 * @property {Json} [json] Sets the body and its content type.
 */

/**
 * Sends a request to `path` below the endpoint's URL. Any status is a response, 5xx included.
 * @param {"GET" | "HEAD" | "POST" | "PUT" | "PATCH" | "DELETE"} method
 * @param {string} endpoint
 * @param {string} [path]
 * @param {Options} [options]
 * @returns {Response}
 */
export function send(
  method,
  endpoint,
  path = "",
  { query = {}, headers = {}, body = "", json } = {},
) {
  const sent = new Map(lowercased(Object.entries(headers)));
  if (json !== undefined && !sent.has("content-type")) sent.set("content-type", "application/json");
  const content = json === undefined ? body : JSON.stringify(json);
  const request = {
    endpoint,
    method: method.toLowerCase(),
    path,
    query: Object.entries(query),
    headers: [...sent],
    body: typeof content === "string" ? new TextEncoder().encode(content) : content,
  };
  try {
    return new Response(host.send(request));
  } catch (error) {
    const { tag, val } = payloadOf(error);
    const what = tag === "not-sent" ? "cannot reach" : "no reply from";
    throw new Error(`${what} endpoint \`${endpoint}\`: ${val}`, { cause: error });
  }
}

/**
 * Sends a GET and decodes a JSON reply. A status other than 200 is an error.
 * @param {string} endpoint
 * @param {string} [path]
 * @param {Pick<Options, "query">} [options]
 * @returns {Json}
 */
export function fetch(endpoint, path = "", options = {}) {
  const response = send("GET", endpoint, path, options);
  if (response.status !== 200) {
    throw new Error(`endpoint \`${endpoint}\` answered ${response.status}: ${response.excerpt()}`);
  }
  return response.json();
}

/**
 * @param {[string, string][]} headers
 * @returns {[string, string][]}
 */
function lowercased(headers) {
  return headers.map(([name, value]) => [name.toLowerCase(), value]);
}
