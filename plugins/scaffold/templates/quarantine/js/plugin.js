/** Drains a node on a fatal fault, and taints it on any other. */

import { Rule, defineQuarantineRules, setting } from "haulout-sdk";

export default defineQuarantineRules({
  settings: {
    agent: setting.string({
      description: "The monitor whose events count.",
      default: "gpu-health-monitor",
    }),
  },

  judge(request, event, { agent }) {
    if (event.agent !== agent) return [];
    if (event.isFatal) return [Rule.matched("fatal", { drain: true })];
    const taint = { key: "example.com/degraded", value: "true", effect: "PreferNoSchedule" };
    return [Rule.matched("degraded", { taints: [taint] })];
  },
});
