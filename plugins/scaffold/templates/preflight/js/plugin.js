/** Holds a node while it carries a label. */

import { Answer, definePreflight, setting } from "haulout-sdk";

export default definePreflight({
  settings: {
    label: setting.string({
      description: "The label that holds a node.",
      default: "example.com/do-not-drain",
    }),
  },

  check({ node }, { label }) {
    if (!(label in node.labels)) return Answer.pass();
    const fix = `kubectl label node ${node.name} ${label}-`;
    return Answer.fail(`the node is labelled ${label}; run \`${fix}\``);
  },
});
