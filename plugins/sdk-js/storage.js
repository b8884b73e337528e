/** Reads the storage systems that the node in question belongs to. Sizes are bytes, as `bigint`. */

/** @import * as wit from "haulout:plugin/storage@0.1.0" */
/** @import { Strings } from "./types.js" */

import * as host from "haulout:plugin/storage@0.1.0";

import { dictionary, payloadOf } from "./types.js";

/** @typedef {wit.Volume} Volume */
/** @typedef {Omit<wit.Member, "details"> & { details: Strings }} Member */
/**
 * @typedef {Omit<wit.Cluster, "members" | "details"> & { members: Member[], details: Strings }} Cluster
 */
/** @typedef {Omit<wit.View, "cluster"> & { cluster: Cluster }} View */

/**
 * One view for each backend that has a member on the node. It throws if one cannot be read.
 * @returns {View[]}
 */
export function read() {
  try {
    return host.read().map((view) => {
      const members = view.cluster.members.map(withDetails);
      return { ...view, cluster: { ...withDetails(view.cluster), members } };
    });
  } catch (error) {
    throw new Error(`cannot read the node's storage: ${payloadOf(error)}`, { cause: error });
  }
}

/**
 * @template {{ details: [string, string][] }} T
 * @param {T} object
 * @returns {Omit<T, "details"> & { details: Strings }}
 */
function withDetails(object) {
  return { ...object, details: dictionary(object.details) };
}
