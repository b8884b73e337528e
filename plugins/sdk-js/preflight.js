/** Checks that decide whether a node may go out of service now. */

/** @import * as wit from "haulout:plugin/types@0.1.0" */
/** @import { Plugin } from "./plugin.js" */
/** @import { Fields, Values } from "./settings.js" */
/** @import { Request } from "./types.js" */

import { returned } from "./plugin.js";
import { fromWitRequest, toWitDuration } from "./types.js";

/**
 * One check and its answer.
 * @typedef {{ check: string, verdict: { tag: string, val?: bigint }, message: string }} Finding
 */

/** One or more findings. The node is held unless all of them pass. */
export class Answer {
  /** @param {Finding[]} findings */
  constructor(findings) {
    this.findings = findings;
  }

  /**
   * The node may go.
   * @param {string} [message]
   * @returns {Answer}
   */
  static pass(message = "") {
    return new Answer([{ check: "", verdict: { tag: "pass" }, message }]);
  }

  /**
   * Not now, but this should clear. The host asks again after `retryAfterMs` at the latest.
   * @param {string} message
   * @param {{ retryAfterMs?: number }} [options]
   * @returns {Answer}
   */
  static wait(message, { retryAfterMs } = {}) {
    const verdict = { tag: "wait", val: toWitDuration(retryAfterMs) };
    return new Answer([{ check: "", verdict, message }]);
  }

  /**
   * Not until someone acts.
   * @param {string} message What they must do.
   * @returns {Answer}
   */
  static fail(message) {
    return new Answer([{ check: "", verdict: { tag: "fail" }, message }]);
  }

  /**
   * The findings of several checks together. With none, the node may go.
   * @param {Iterable<Answer>} answers
   * @returns {Answer}
   */
  static all(answers) {
    const findings = [...answers].flatMap((answer) => answer.findings);
    return findings.length > 0 ? new Answer(findings) : Answer.pass();
  }

  /**
   * Names the check, to tell it from the plugin's others.
   * @param {string} name
   * @returns {Answer}
   */
  named(name) {
    return new Answer(this.findings.map((finding) => ({ ...finding, check: name })));
  }
}

/**
 * `check` says whether the node may go, and throws when that cannot be known. An error holds the
 * node, unless the plugin's entry says `onError: ignore`.
 * @template {Fields} F
 * @typedef {Plugin<F> & { check: (request: Request, settings: Values<F>) => Answer }} Preflight
 */

/**
 * Makes a preflight check, to be the module's default export.
 * @template {Fields} F
 * @param {Preflight<F>} plugin
 * @returns {Preflight<F> & { kind: string }}
 */
export function definePreflight(plugin) {
  if (typeof plugin.check !== "function") throw new TypeError("a preflight check needs `check`");
  return Object.assign(plugin, { kind: "preflight" });
}

/**
 * @param {Preflight<Fields>} plugin
 * @param {Values<Fields>} settings
 * @param {wit.Request} request
 * @returns {Finding[]}
 */
export function check(plugin, settings, request) {
  const answer = plugin.check(fromWitRequest(request), settings);
  return returned(answer, Answer, "`check` must return an Answer").findings;
}
