/**
 * The quarantine template, moved to `sample.js`, and an act for each part of the SDK's rules.
 *
 * The event's check name chooses the act. `rules.py` is its twin, and the two pass the same cases.
 */

import { RecommendedAction, Rule, defineQuarantineRules } from "haulout-sdk";

// @ts-expect-error The test puts it there.
import sample from "./sample.js";

export default defineQuarantineRules({
  settings: sample.settings,

  judge(request, event, settings) {
    /** @type {Record<string, (() => unknown) | undefined>} */
    const acts = {
      echo: () => [
        Rule.failed("echo", echo(event)),
        Rule.matched("all", {
          priority: -7,
          cordon: true,
          labels: { "example.com/a": "b" },
          tests: ["burn"],
        }),
      ],
      nothing: () => undefined,
      // @ts-expect-error It is the mistake.
      "one-test": () => [Rule.matched("a", { tests: "burn" })],
    };
    const act = acts[event.checkName];
    return act ? act() : sample.judge(request, event, settings);
  },
});

/** @type {(event: import("haulout-sdk").HealthEvent) => string} */
const echo = (event) =>
  JSON.stringify([
    event.recommendedAction === RecommendedAction.RESTART_VM,
    event.errorCode,
    event.entitiesImpacted[0].entityValue,
    event.metadata.a,
    event.generatedTimestamp?.getTime(),
    event.drainOverrides?.skip,
    event.quarantineOverrides,
  ]);
