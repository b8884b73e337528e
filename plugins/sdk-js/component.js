/** The module that is built into a component. It implements the WIT exports for the project. */

/** @import * as wit from "haulout:plugin/types@0.1.0" */
/** @import { AnnotationPolicy, Ruling, Subject } from "./annotation.js" */
/** @import { Finding, Preflight } from "./preflight.js" */
/** @import { QuarantineRules, Rule, WitEvent } from "./quarantine.js" */
/** @import { Fields, Values } from "./settings.js" */

import exported from "haulout-project";
import manifest from "haulout-project/package.json";

import { review } from "./annotation.js";
import { check } from "./preflight.js";
import { judge } from "./quarantine.js";
import { SettingsError, setting } from "./settings.js";

/** @typedef {Preflight<Fields> & AnnotationPolicy<Fields> & QuarantineRules<Fields>} AnyKind */

const plugin = /** @type {AnyKind & { kind?: string }} */ (exported);
// This runs at build time, so that the mistake fails the build.
if (plugin?.kind !== manifest.haulout.kind) {
  const { kind } = manifest.haulout;
  throw new TypeError(`the default export is not a plugin of the kind in package.json, ${kind}`);
}

const fields = plugin.settings ?? {};
const shape = setting.object(fields);
/** @type {Values<Fields> | undefined} */
let configured;

export const lifecycle = {
  /** @returns {object} */
  describe: () => ({
    name: manifest.name.replace(/^(.*\/)?(haulout-plugin-)?/, ""),
    version: manifest.version ?? "",
    description: manifest.description ?? "",
    settingsSchema: Object.keys(fields).length > 0 ? JSON.stringify(shape.schema) : undefined,
    needs: plugin.needs ?? [],
  }),

  /** @type {(json: string) => void} */
  configure(json) {
    try {
      const settings = shape.read(JSON.parse(json), []);
      const outcome = /** @type {unknown} */ (plugin.validate?.(settings));
      if (outcome instanceof Promise) throw new TypeError("`validate` must not be async");
      configured = settings;
    } catch (error) {
      const path = error instanceof SettingsError ? error.path.map(String) : [];
      throw refusal({ path, message: explain(error) });
    }
  },
};

// Only the one in the plugin's world is exported from the component.

export const preflight = {
  /** @type {(request: wit.Request) => Finding[]} */
  check: (request) => ask((settings) => check(plugin, settings, request)),
};

export const annotation = {
  /** @type {(request: wit.Request, subjects: Subject[]) => Ruling[]} */
  review: (request, subjects) => ask((settings) => review(plugin, settings, request, subjects)),
};

export const quarantine = {
  /** @type {(request: wit.Request, event: WitEvent) => Rule[]} */
  judge: (request, event) => ask((settings) => judge(plugin, settings, request, event)),
};

/**
 * An exception becomes the call's error. Uncaught, it would be a crash with no message.
 * @template T
 * @param {(settings: Values<Fields>) => T} question
 * @returns {T}
 */
function ask(question) {
  try {
    if (configured === undefined) throw new Error("the plugin was asked before it was configured");
    return question(configured);
  } catch (error) {
    throw refusal(explain(error));
  }
}

/**
 * What the bindings turn into the error of a WIT result.
 * @param {unknown} payload
 * @returns {Error}
 */
function refusal(payload) {
  return Object.assign(new Error("refused"), { payload });
}

/**
 * @param {unknown} error
 * @returns {string}
 */
function explain(error) {
  return error instanceof Error && error.name === "Error" ? error.message : String(error);
}
