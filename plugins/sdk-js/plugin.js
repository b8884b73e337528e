/** What all kinds of plugin have in common. */

/** @import { Resource } from "./kubernetes.js" */
/** @import { Fields, Values } from "./settings.js" */

/**
 * @template {Fields} F
 * @typedef {object} Plugin
 * @property {F} [settings] Each key that the plugin takes, made with `setting`.
 * @property {Grant[]} [needs] The grants that it expects, made with `Need`.
 * @property {(settings: Values<F>) => void} [validate] Throws a `SettingsError` for settings whose
 *   types are right but whose values are not.
 */

/** @typedef {{ tag: string, val?: unknown }} Grant */

/** A grant that a plugin expects. Naming one does not confer it. */
export const Need = {
  /** @type {(resource: Resource) => Grant} Reading objects by name. */
  get: (resource) => reading(resource, "get"),
  /** @type {(resource: Resource) => Grant} Listing objects. */
  list: (resource) => reading(resource, "list"),
  /** @type {(endpoint: string) => Grant} Calling the HTTP endpoint of this name. */
  http: (endpoint) => ({ tag: "http", val: endpoint }),
  /** @type {(directory: string) => Grant} Reading the directory of this name. */
  files: (directory) => ({ tag: "files", val: directory }),
  /** @type {() => Grant} Reading the node's storage backends. */
  storage: () => ({ tag: "storage" }),
  /** @type {() => Grant} Writing to the operator's log. */
  log: () => ({ tag: "log" }),
};

/**
 * @param {Resource} resource
 * @param {string} verb
 * @returns {Grant}
 */
function reading({ apiVersion, plural }, verb) {
  const apiGroup = apiVersion.split("/").slice(0, -1).join("/");
  return { tag: "kubernetes", val: { apiGroup, resource: plural, verbs: [verb] } };
}

/**
 * A forgotten `return`, or an `async`, must not let a node go.
 * @template T
 * @param {unknown} value
 * @param {new (...args: never[]) => T} expected
 * @param {string} advice
 * @returns {T}
 */
export function returned(value, expected, advice) {
  if (value instanceof expected) return value;
  throw new Error(`${advice}, not ${value instanceof Promise ? "a Promise" : typeof value}`);
}
