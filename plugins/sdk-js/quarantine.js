/** Rules that decide what a fault means for its node. */

/** @import * as wit from "haulout:plugin/types@0.1.0" */
/** @import { Plugin } from "./plugin.js" */
/** @import { Fields, Values } from "./settings.js" */
/** @import { Request, Strings } from "./types.js" */

import { returned } from "./plugin.js";
import { dictionary, fromWitRequest } from "./types.js";

/** The known values of an event's `recommendedAction`. */
export const RecommendedAction = Object.freeze({
  NONE: 0,
  COMPONENT_RESET: 2,
  CONTACT_SUPPORT: 5,
  RUN_FIELDDIAG: 6,
  RESTART_VM: 15,
  RESTART_BM: 24,
  REPLACE_VM: 25,
  RUN_DCGMEUD: 26,
  CUSTOM: 27,
  UNKNOWN: 99,
});

/**
 * A monitor's report. `wit/quarantine.wit` says what each field means.
 * @typedef {object} HealthEvent
 * @property {number} version
 * @property {string} agent
 * @property {string} componentClass
 * @property {string} checkName
 * @property {boolean} isFatal
 * @property {boolean} isHealthy
 * @property {string} message
 * @property {number} recommendedAction
 * @property {string[]} errorCode
 * @property {{ entityType: string, entityValue: string }[]} entitiesImpacted
 * @property {Strings} metadata
 * @property {Date} [generatedTimestamp]
 * @property {string} nodeName
 * @property {{ force: boolean, skip: boolean }} [quarantineOverrides]
 * @property {{ force: boolean, skip: boolean }} [drainOverrides]
 * @property {number} processingStrategy
 * @property {string} id
 * @property {string} customRecommendedAction
 */

/**
 * @typedef {Omit<HealthEvent, "metadata" | "generatedTimestamp">
 *   & { metadata: wit.Pairs, generatedTimestamp?: { seconds: bigint, nanos: number } }} WitEvent
 */

/**
 * What a rule wants for as long as the fault is open.
 * @typedef {object} Wishes
 * @property {number} [priority] Where matches disagree on a taint or a label, the highest wins.
 * @property {boolean} [cordon]
 * @property {boolean} [drain] Whether the node's pods are to leave. It implies `cordon`.
 * @property {{ key: string, value?: string, effect: string }[]} [taints]
 * @property {Record<string, string>} [labels]
 * @property {string[]} [tests] Validation tests for the node to pass once it has recovered.
 */

/** What came of one rule. */
export class Rule {
  /**
   * @param {string} tag
   * @param {object} val
   */
  constructor(tag, val) {
    this.tag = tag;
    this.val = val;
  }

  /**
   * The rule of this name applies.
   * @param {string} rule
   * @param {Wishes} [wishes]
   * @returns {Rule}
   */
  static matched(rule, wishes = {}) {
    const { priority = 0, cordon, drain, taints = [], labels = {}, tests = [], ...rest } = wishes;
    // A misspelt wish would leave a broken node in service.
    const [unknown] = Object.keys(rest);
    if (unknown) throw new TypeError(`a match has no \`${unknown}\``);
    if ((priority | 0) !== priority) throw new RangeError(`${priority} is no 32-bit priority`);
    if (!Array.isArray(tests)) throw new TypeError("`tests` must be a list of names");
    return new Rule("matched", {
      rule,
      priority,
      cordon: Boolean(cordon || drain),
      taints: taints.map(({ key, value = "", effect }) => ({ key, value, effect })),
      labels: Object.entries(labels),
      drain: Boolean(drain),
      tests,
    });
  }

  /**
   * It could not be evaluated. The host reports that, keeps the event and asks again.
   * @param {string} rule
   * @param {string} why
   * @returns {Rule}
   */
  static failed(rule, why) {
    return new Rule("failed", { rule, why });
  }
}

/**
 * `judge` returns a `Rule` for each that applies. An error fails them all; to fail just one, return
 * `Rule.failed` beside the others. A cordon waits for the answer, so avoid reading the cluster.
 * @template {Fields} F
 * @typedef {Plugin<F> & {
 *   judge: (request: Request, event: HealthEvent, settings: Values<F>) => Rule[],
 * }} QuarantineRules
 */

/**
 * Makes quarantine rules, to be the module's default export.
 * @template {Fields} F
 * @param {QuarantineRules<F>} rules
 * @returns {QuarantineRules<F> & { kind: string }}
 */
export function defineQuarantineRules(rules) {
  if (typeof rules.judge !== "function") throw new TypeError("quarantine rules need `judge`");
  return Object.assign(rules, { kind: "quarantine" });
}

/**
 * @param {QuarantineRules<Fields>} rules
 * @param {Values<Fields>} settings
 * @param {wit.Request} request
 * @param {WitEvent} raw
 * @returns {Rule[]}
 */
export function judge(rules, settings, request, raw) {
  const time = raw.generatedTimestamp;
  const event = {
    ...raw,
    metadata: dictionary(raw.metadata),
    generatedTimestamp: time && new Date(Number(time.seconds) * 1e3 + Math.floor(time.nanos / 1e6)),
  };
  const advice = "`judge` must return a list of Rule";
  const rulings = returned(rules.judge(fromWitRequest(request), event, settings), Array, advice);
  return rulings.map((each) => returned(each, Rule, advice));
}
