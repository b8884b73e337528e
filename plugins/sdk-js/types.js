/** The records that the host passes in, with objects for labels and Dates for times. */

/** @import * as wit from "haulout:plugin/types@0.1.0" */

/** @typedef {Record<string, string | undefined>} Strings */

/**
 * Whatever `JSON.parse` returns.
 * @typedef {any} Json
 */

/**
 * The parts of a Node that most plugins need. `target.nodeObject` has the rest.
 * @typedef {object} Node
 * @property {string} name
 * @property {string} uid
 * @property {Strings} labels
 * @property {Strings} annotations
 * @property {{ key: string, value: string, effect: string }[]} taints
 * @property {boolean} unschedulable Whether it is cordoned, by anyone.
 * @property {boolean} ready
 */

/**
 * The parts of a Pod that most plugins need. `target.podObjects` has the rest.
 * @typedef {object} Pod
 * @property {string} namespace
 * @property {string} name
 * @property {string} qualifiedName `namespace/name`.
 * @property {string} uid
 * @property {Strings} labels
 * @property {Strings} annotations
 * @property {{ apiVersion: string, kind: string, name: string }} [controller]
 * @property {"Pending" | "Running" | "Succeeded" | "Failed" | "Unknown"} phase
 * @property {boolean} isFinished Whether it has succeeded or failed.
 * @property {boolean} ready
 * @property {boolean} terminating
 * @property {Date} [startedAt]
 * @property {string[]} emptyDirs The names of its emptyDir volumes.
 * @property {string[]} claims The names of the PersistentVolumeClaims that it mounts.
 */

/**
 * A PersistentVolumeClaim whose data a workflow would move.
 * @typedef {object} Claim
 * @property {string} namespace
 * @property {string} name
 * @property {string} uid
 * @property {Strings} labels
 * @property {Strings} annotations
 * @property {string} [storageClass]
 * @property {string} persistentVolume Its PersistentVolume's name, by which `storage` knows it too.
 * @property {string[]} leaving The ids of the members that its data is to leave.
 */

/**
 * What every question carries.
 * @typedef {object} Request
 * @property {string} workflow By the name that configuration uses, such as `NodeMaintenance`.
 * @property {string} reason The requester's own words.
 * @property {Node} node
 * @property {Date} now Use it in place of the clock, so that cases can set it.
 */

/**
 * It has no prototype, so that a label may be called `constructor`.
 * @template T
 * @param {[string, T][]} pairs
 * @returns {Record<string, T | undefined>}
 */
export function dictionary(pairs) {
  return Object.setPrototypeOf(Object.fromEntries(pairs), null);
}

/**
 * @template {wit.Metadata} T
 * @param {T} object
 * @returns {Omit<T, "labels" | "annotations"> & { labels: Strings, annotations: Strings }}
 */
export function withDictionaries(object) {
  const { labels, annotations } = object;
  return { ...object, labels: dictionary(labels), annotations: dictionary(annotations) };
}

/**
 * @param {wit.Request} request
 * @returns {Request}
 */
export function fromWitRequest({ workflow, reason, node, now }) {
  return {
    workflow: upperCamelCase(workflow),
    reason,
    node: withDictionaries(node),
    now: new Date(Number(now)),
  };
}

/**
 * @param {wit.Pod} pod
 * @returns {Pod}
 */
export function fromWitPod(pod) {
  return {
    ...withDictionaries(pod),
    qualifiedName: `${pod.namespace}/${pod.name}`,
    phase: /** @type {Pod["phase"]} */ (upperCamelCase(pod.phase)),
    isFinished: pod.phase === "succeeded" || pod.phase === "failed",
    startedAt: pod.startedAt === undefined ? undefined : new Date(Number(pod.startedAt)),
  };
}

/**
 * @param {number | undefined} milliseconds
 * @returns {bigint | undefined}
 */
export function toWitDuration(milliseconds) {
  return milliseconds === undefined ? undefined : BigInt(Math.max(Math.ceil(milliseconds), 0));
}

/**
 * The WIT error of a failed call to the host. Anything else is a bug, and is thrown on.
 * @param {unknown} error
 * @returns {Json}
 */
export function payloadOf(error) {
  // The bindings run in another realm, so their errors are no `instanceof` our Error or Object.
  if (typeof error === "object" && error !== null && "payload" in error) return error.payload;
  throw error;
}

/**
 * @param {string} kebabCase
 * @returns {string}
 */
function upperCamelCase(kebabCase) {
  const words = kebabCase.split("-");
  return words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join("");
}
