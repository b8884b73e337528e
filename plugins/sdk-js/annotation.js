/** Policies that decide what a drain may do with each pod or claim. */

/** @import * as wit from "haulout:plugin/types@0.1.0" */
/** @import { Plugin } from "./plugin.js" */
/** @import { Fields, Values } from "./settings.js" */
/** @import { Claim, Pod, Request } from "./types.js" */

import { returned } from "./plugin.js";
import { fromWitPod, fromWitRequest, toWitDuration, withDictionaries } from "./types.js";

/** @typedef {{ unmanaged?: boolean, emptyDir?: boolean }} Waivers */

/** A policy's answer for one pod or claim. */
export class Ruling {
  /**
   * @param {{ tag: string, val?: unknown }} action
   * @param {number} [order]
   * @param {Waivers} [waivers]
   */
  constructor(action, order, waivers = {}) {
    this.action = action;
    this.order = order;
    this.waivers = waivers;
  }

  /**
   * It may be evicted or moved.
   * @returns {Ruling}
   */
  static proceed() {
    return new Ruling({ tag: "proceed" });
  }

  /**
   * Move a claim's data to the member with this id. For a pod this is an error.
   * @param {string} target
   * @returns {Ruling}
   */
  static moveTo(target) {
    return new Ruling({ tag: "move-to", val: target });
  }

  /**
   * Leave it on the node, and finish without it.
   * @param {string} message
   * @returns {Ruling}
   */
  static skip(message) {
    return new Ruling({ tag: "skip", val: message });
  }

  /**
   * Start the drain, but leave it until it changes, or at the latest `retryAfterMs`.
   * @param {string} message
   * @param {{ retryAfterMs?: number }} [options]
   * @returns {Ruling}
   */
  static wait(message, { retryAfterMs } = {}) {
    return new Ruling({ tag: "wait", val: { message, retryAfter: toWitDuration(retryAfterMs) } });
  }

  /**
   * Do not start the drain.
   * @param {string} reason An Event reason, such as `NotSafeToEvict`.
   * @param {string} message
   * @param {string} fix
   * @returns {Ruling}
   */
  static block(reason, message, fix) {
    return new Ruling({ tag: "block", val: { reason, message, fix } });
  }

  /**
   * Lower orders leave first. Without one it is 0.
   * @param {number} order
   * @returns {Ruling}
   */
  ordered(order) {
    // The bindings would wrap it around, and turn last into first.
    if ((order | 0) !== order) throw new RangeError(`the order ${order} is no 32-bit integer`);
    return new Ruling(this.action, order, this.waivers);
  }

  /**
   * Lets a pod go although nothing will recreate it, or its emptyDir data will be lost.
   * @param {Waivers} waivers
   * @returns {Ruling}
   */
  waiving(waivers) {
    return new Ruling(this.action, this.order, waivers);
  }
}

/**
 * A subject with no method for its sort proceeds. An error for one subject keeps them all in place;
 * to hold just one, return `Ruling.block`.
 * @template {Fields} F
 * @typedef {Plugin<F> & {
 *   pod?: (request: Request, pod: Pod, settings: Values<F>) => Ruling,
 *   claim?: (request: Request, claim: Claim, settings: Values<F>) => Ruling,
 * }} AnnotationPolicy
 */

/**
 * @typedef {{ tag: "pod", val: wit.Pod }
 *   | { tag: "claim", val: wit.Metadata & Omit<Claim, keyof wit.Metadata> }} Subject
 */

/**
 * Makes an annotation policy, to be the module's default export.
 * @template {Fields} F
 * @param {AnnotationPolicy<F>} policy
 * @returns {AnnotationPolicy<F> & { kind: string }}
 */
export function defineAnnotationPolicy(policy) {
  if (!policy.pod && !policy.claim) throw new TypeError("a policy needs `pod`, `claim` or both");
  // A method that is never called would let all its subjects go.
  const plural = ["pods", "claims"].find((name) => typeof Reflect.get(policy, name) === "function");
  if (plural) throw new TypeError(`rename \`${plural}\` to \`${plural.slice(0, -1)}\``);
  // Not a copy, which would lose the methods of a class.
  return Object.assign(policy, { kind: "annotation" });
}

/**
 * @param {AnnotationPolicy<Fields>} policy
 * @param {Values<Fields>} settings
 * @param {wit.Request} request
 * @param {Subject[]} subjects
 * @returns {Ruling[]}
 */
export function review(policy, settings, request, subjects) {
  const asked = fromWitRequest(request);
  /** @type {(subject: Subject) => unknown} */
  const rule = ({ tag, val }) => {
    if (tag === "pod" && policy.pod) return policy.pod(asked, fromWitPod(val), settings);
    if (tag === "claim" && policy.claim)
      return policy.claim(asked, withDictionaries(val), settings);
    return Ruling.proceed();
  };
  return subjects.map((each) =>
    returned(rule(each), Ruling, `\`${each.tag}\` must return a Ruling`),
  );
}
