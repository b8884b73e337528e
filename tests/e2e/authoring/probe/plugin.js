/**
 * The annotation template, moved to `sample.js`, and one act for each part of the SDK.
 *
 * The request's reason chooses the act. `plugin.py` is its twin, and the two pass the same cases.
 */

import * as sdk from "haulout-sdk";

// @ts-expect-error The test puts it there.
import sample from "./sample.js";

const { Answer, Need, Ruling, files, http, kubernetes, log, setting, storage, target, text } = sdk;
const WIDGETS = new kubernetes.Resource("example.com/v1", "widgets");

/** @type {(value: unknown) => sdk.Ruling} */
const report = (value) => Ruling.skip(JSON.stringify(value));

const policy = sdk.defineAnnotationPolicy({
  needs: [Need.list(WIDGETS), Need.http("api"), Need.files("data"), Need.storage(), Need.log()],
  settings: {
    .../** @type {{}} */ (sample.settings),
    mode: setting.oneOf(["fast", "safe"], { description: "How to go about it.", default: "safe" }),
    note: setting.optional(setting.string()),
    windows: setting.list(
      setting.object({ startHour: setting.integer(), share: setting.number({ default: 0.5 }) }),
      { default: [] },
    ),
    pools: setting.map(setting.boolean(), { default: {} }),
  },

  validate({ note }) {
    if (note === "") throw new sdk.SettingsError(["note"], "is empty");
  },

  claim: (request, { annotations, storageClass, persistentVolume, leaving }) =>
    annotations.to
      ? Ruling.moveTo(annotations.to)
      : report([storageClass, persistentVolume, leaving]),

  pod(request, pod, settings) {
    const { mode, note, windows, pools } = settings;
    const { workflow, now, node } = request;
    /** @type {Record<string, () => any>} */
    const acts = {
      "": () => sample.pod(request, pod, settings),
      wait: () =>
        Ruling.wait("soon", { retryAfterMs: 90_000 }).ordered(-3).waiving({ emptyDir: true }),
      settings: () => report([mode, note, windows.map((w) => [w.startHour, w.share]), pools]),
      request: () =>
        report([workflow, now.getUTCHours(), node.labels, node.taints[0].effect, pod.phase]),
      target: () =>
        report([
          text.summary(target.leavingPods().map((each) => each.qualifiedName)),
          target.departingNodes(),
          target.nodeObject().metadata.name,
          target.podObjects().length,
        ]),
      get: () =>
        report(
          ["a", "none"].map((name) => kubernetes.CONFIG_MAPS.get(name, { namespace: "ops" })?.data),
        ),
      list: () =>
        report(
          [...kubernetes.CONFIG_MAPS.list({ labels: "pick", pageSize: 1 })].map(
            (each) => each.metadata.name,
          ),
        ),
      count: () => report(Reflect.get(kubernetes.CONFIG_MAPS.list(), "length")),
      unknown: () => report([...WIDGETS.list()]),
      post() {
        const reply = http.send("POST", "api", "/echo", {
          query: { q: "a b" },
          json: { word: "x" },
        });
        return report([reply.status, reply.headers["x-trace"], reply.json()]);
      },
      files: () =>
        report([files.names("data"), files.readText("data", "a"), files.read("data", "none")]),
      storage() {
        const [{ name, cluster, volumes }] = storage.read();
        const [[member], [volume]] = [cluster.members, volumes];
        return report([
          ...[name, cluster.details.version, cluster.voters[0].healthy],
          ...[member.state, Number(member.pools[0].room), member.details.rack],
          ...[volume.kind, volume.replicas[0].member, volume.survivesOutage],
        ]);
      },
      answers: () =>
        report(
          [[], [Answer.pass("a").named("x"), Answer.fail("b")]]
            .flatMap((answers) => Answer.all(answers).findings)
            .map(({ check, message }) => [check, message]),
        ),
      nothing: () => log.warn("returning nothing"),
      bug() {
        throw new RangeError("the bug");
      },
    };
    return acts[request.reason]();
  },
});

// Its methods are inherited, as those of a class are.
export default sdk.defineAnnotationPolicy(Object.create(policy));
