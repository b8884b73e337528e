/** The node that the current question is about. Needs no grant. */

/** @import { Json, Pod } from "./types.js" */

import * as host from "haulout:plugin/target@0.1.0";

import { fromWitPod, payloadOf } from "./types.js";

/**
 * The pods bound to the node, sorted by namespace and name. `leaves` is false for one that the
 * drain leaves in place, as it does a DaemonSet's.
 * @returns {{ pod: Pod, leaves: boolean }[]}
 */
export function pods() {
  return host.pods().map(({ pod, leaves }) => ({ pod: fromWitPod(pod), leaves }));
}

/**
 * The pods that the drain would evict.
 * @returns {Pod[]}
 */
export function leavingPods() {
  return pods().flatMap(({ pod, leaves }) => (leaves ? [pod] : []));
}

/**
 * The other nodes that are out of service or about to be. Do not count them as spare.
 * @returns {string[]}
 */
export function departingNodes() {
  return host.departingNodes();
}

/**
 * The whole Node, read from the API server.
 * @returns {Json}
 */
export function nodeObject() {
  try {
    return JSON.parse(host.nodeObject());
  } catch (error) {
    throw new Error(`cannot read the node: ${payloadOf(error)}`, { cause: error });
  }
}

/**
 * Every whole Pod bound to the node, read from the API server.
 * @returns {Json[]}
 */
export function podObjects() {
  try {
    return host.podObjects().map((pod) => JSON.parse(pod));
  } catch (error) {
    throw new Error(`cannot read the node's pods: ${payloadOf(error)}`, { cause: error });
  }
}
