/**
 * Holds a node that runs Elasticsearch until the cluster can spare it.
 *
 * A member is Ready long before its shards have recovered, so draining nodes one after another can
 * take away the last copy of a shard. An index with no replicas counts as green, and is not protected.
 *
 *     plugins:
 *       - name: elasticsearch-health
 *         source: file:elasticsearch-health.wasm
 *         settings: {cluster: logs}
 *         grants:
 *           kubernetes: [{apiGroups: [""], resources: [pods], verbs: [list]}]
 *           http: [{name: elasticsearch, url: "https://search.example.com:9200"}]
 */

import {
  Answer,
  Need,
  definePreflight,
  http,
  kubernetes,
  setting,
  target,
  text,
} from "haulout-sdk";

const ENDPOINT = "elasticsearch";
// The operator cannot watch an HTTP endpoint.
const POLL = { retryAfterMs: 15_000 };

export default definePreflight({
  settings: {
    label: setting.string({
      description: "The pod label whose value names the cluster.",
      default: "elasticsearch.k8s.elastic.co/cluster-name",
    }),
    cluster: setting.optional(
      setting.string({ description: "The cluster behind the endpoint, if there are several." }),
    ),
  },
  needs: [Need.http(ENDPOINT), Need.list(kubernetes.PODS)],

  check(request, { label, cluster }) {
    const members = target
      .leavingPods()
      .filter(({ labels }) =>
        cluster === undefined ? label in labels : labels[label] === cluster,
      );
    if (members.length === 0) return Answer.pass();
    const subject = text.summary(members.map((pod) => pod.qualifiedName));

    // The cluster is still green while another node's member is only about to leave.
    const rival = departingNodeWith(cluster === undefined ? label : `${label}=${cluster}`);
    if (rival !== undefined) {
      return Answer.wait(`${subject} must stay while another member leaves ${rival}`, POLL);
    }

    const { name, status, shards } = health();
    const stranger = members.find(({ labels }) => labels[label] !== (cluster ?? name));
    if (stranger !== undefined) {
      const fix = "set `cluster`, in an entry for each cluster";
      throw new Error(`${stranger.qualifiedName} is not of ${name}, at the endpoint; ${fix}`);
    }
    if (status === "green" && shards.length === 0) return Answer.pass();
    const state = [`Elasticsearch is ${status}`, ...shards].join(", ");
    return status === "red"
      ? Answer.fail(`${subject} must stay: ${state}; restore its primary shards first`)
      : Answer.wait(`${subject} must stay: ${state}`, POLL);
  },
});

/**
 * @param {string} labels
 * @returns {string | undefined}
 */
function departingNodeWith(labels) {
  return target.departingNodes().find((node) => {
    const pods = kubernetes.PODS.list({ labels, fields: `spec.nodeName=${node}` });
    return !pods.next().done;
  });
}

/** @returns {{ name: string, status: string, shards: string[] }} With the unsettled shards. */
function health() {
  const report = http.fetch(ENDPOINT, "/_cluster/health");
  if (!["green", "yellow", "red"].includes(report?.status)) {
    throw new Error(`endpoint \`${ENDPOINT}\` gave no health report; check its URL`);
  }
  const shards = ["unassigned", "initializing", "relocating"]
    .filter((state) => report[`${state}_shards`] > 0)
    .map((state) => `${report[`${state}_shards`]} ${state} shards`);
  return { name: report.cluster_name, status: report.status, shards };
}
