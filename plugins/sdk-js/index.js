/**
 * Write Haulout plugins in JavaScript. A plugin is its module's default export:
 *
 *     export default definePreflight({
 *       settings: { limit: setting.integer({ default: 50 }) },
 *       check(request, { limit }) {
 *         const count = target.leavingPods().length;
 *         return count > limit ? Answer.wait(`too many pods: ${count}`) : Answer.pass();
 *       },
 *     });
 *
 * Every call to the host is synchronous, and so is a plugin.
 */

/// <reference path="./wit.d.ts" />

export { Ruling, defineAnnotationPolicy } from "./annotation.js";
export * as files from "./files.js";
export * as http from "./http.js";
export * as kubernetes from "./kubernetes.js";
export * as log from "./log.js";
export { Need } from "./plugin.js";
export { Answer, definePreflight } from "./preflight.js";
export { RecommendedAction, Rule, defineQuarantineRules } from "./quarantine.js";
export { SettingsError, setting } from "./settings.js";
export * as storage from "./storage.js";
export * as target from "./target.js";
export * as text from "./text.js";

/** @typedef {import("./types.js").Claim} Claim */
/** @typedef {import("./quarantine.js").HealthEvent} HealthEvent */
/** @typedef {import("./types.js").Node} Node */
/** @typedef {import("./types.js").Pod} Pod */
/** @typedef {import("./types.js").Request} Request */
