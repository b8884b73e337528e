/** Reads from the Kubernetes API. Needs a `kubernetes` grant. */

/** @import { Json } from "./types.js" */

import * as host from "haulout:plugin/kubernetes@0.1.0";

import { payloadOf } from "./types.js";

/** The cluster does not serve a resource, as when its CRD is not installed. */
export class UnknownResourceError extends Error {}

/** A kind of object, such as `new Resource("apps/v1", "deployments")`. */
export class Resource {
  /**
   * @param {string} apiVersion
   * @param {string} plural
   */
  constructor(apiVersion, plural) {
    this.apiVersion = apiVersion;
    this.plural = plural;
  }

  /**
   * Reads one object, or `undefined` if it does not exist.
   * @param {string} name
   * @param {{ namespace?: string }} [options]
   * @returns {Json | undefined}
   */
  get(name, { namespace } = {}) {
    const collection = { apiVersion: this.apiVersion, resource: this.plural, namespace };
    const found = attempt(`get \`${name}\` from ${this.plural}`, () => host.get(collection, name));
    return found === undefined ? undefined : JSON.parse(found);
  }

  /**
   * Reads objects a page at a time, from all namespaces unless one is named. `labels` and `fields`
   * are selectors, such as `app=db` and `spec.nodeName=worker-1`.
   * @param {{ namespace?: string, labels?: string, fields?: string, pageSize?: number }} [options]
   * @returns {Generator<Json, void, undefined>}
   */
  list({ namespace, labels, fields, pageSize } = {}) {
    const collection = { apiVersion: this.apiVersion, resource: this.plural, namespace };
    const query = { labelSelector: labels, fieldSelector: fields, limit: pageSize };
    // Left undefined, `length > 0` would say that there are none.
    return Object.defineProperty(objectsOf(collection, query), "length", {
      get() {
        throw new TypeError("`list` gives an iterator; write [...list()] for an array");
      },
    });
  }
}

/**
 * @param {Parameters<typeof host.list>[0]} collection
 * @param {host.Query} query
 * @returns {Generator<Json, void, undefined>}
 */
function* objectsOf(collection, query) {
  do {
    const page = attempt(`list ${collection.resource}`, () => host.list(collection, query));
    for (const item of page.items) yield JSON.parse(item);
    query.cursor = page.next;
  } while (query.cursor !== undefined);
}

export const CONFIG_MAPS = new Resource("v1", "configmaps");
export const NODES = new Resource("v1", "nodes");
export const PERSISTENT_VOLUME_CLAIMS = new Resource("v1", "persistentvolumeclaims");
export const PERSISTENT_VOLUMES = new Resource("v1", "persistentvolumes");
export const POD_DISRUPTION_BUDGETS = new Resource("policy/v1", "poddisruptionbudgets");
export const PODS = new Resource("v1", "pods");

/**
 * @template T
 * @param {string} what
 * @param {() => T} read
 * @returns {T}
 */
function attempt(what, read) {
  try {
    return read();
  } catch (error) {
    const { tag, val } = payloadOf(error);
    if (tag === "failed") throw new Error(`cannot ${what}: ${val}`, { cause: error });
    const advice = "the cluster does not serve this resource; is its CRD installed?";
    throw new UnknownResourceError(`cannot ${what}: ${advice}`);
  }
}
