/** Blocks a drain while a pod carries an annotation. */

import { Ruling, defineAnnotationPolicy, setting } from "haulout-sdk";

export default defineAnnotationPolicy({
  settings: {
    annotation: setting.string({
      description: "The annotation that keeps a pod in place.",
      default: "example.com/do-not-evict",
    }),
  },

  pod(request, pod, { annotation }) {
    if (!(annotation in pod.annotations)) return Ruling.proceed();
    const message = `${pod.qualifiedName} must not be evicted`;
    return Ruling.block("DoNotEvict", message, `remove its annotation ${annotation}`);
  },
});
