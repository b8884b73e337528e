"""The annotation template, moved to `sample.py`, and one act for each part of the SDK.

The request's reason chooses the act. `plugin.js` is its twin, and the two pass the same cases.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Annotated, Any, Literal

from haulout_sdk import (
    Answer,
    Claim,
    Need,
    Pod,
    Request,
    Ruling,
    SettingsError,
    _plugin,
    export,
    files,
    http,
    kubernetes,
    log,
    storage,
    target,
    text,
)
from sample import Policy  # type: ignore[import-not-found]

WIDGETS = kubernetes.Resource("example.com/v1", "widgets")
_plugin.exported.remove(Policy)


@dataclass
class Window:
    start_hour: int
    share: float = 0.5


@export
class Probe(Policy):  # type: ignore[misc]
    needs = (Need.list(WIDGETS), Need.http("api"), Need.files("data"), Need.storage(), Need.log())

    mode: Annotated[Literal["fast", "safe"], "How to go about it."] = "safe"
    note: str | None = None
    windows: list[Window] = field(default_factory=list)
    pools: dict[str, bool] = field(default_factory=dict)

    def validate(self) -> None:
        if self.note == "":
            raise SettingsError(["note"], "is empty")

    def claim(self, request: Request, claim: Claim) -> Ruling:
        if "to" in claim.annotations:
            return Ruling.move_to(claim.annotations["to"])
        return report([claim.storage_class, claim.persistent_volume, claim.leaving])

    def pod(self, request: Request, pod: Pod) -> Any:
        node = request.node
        acts: dict[str, Callable[[], Any]] = {
            "": lambda: Policy.pod(self, request, pod),
            "wait": lambda: (
                Ruling.wait("soon", retry_after=timedelta(seconds=90))
                .ordered(-3)
                .waiving(empty_dir=True)
            ),
            "settings": lambda: report(
                [self.mode, self.note, [[w.start_hour, w.share] for w in self.windows], self.pools]
            ),
            "request": lambda: report(
                [request.workflow, request.now.hour, node.labels, node.taints[0].effect, pod.phase]
            ),
            "target": lambda: report(
                [
                    text.summary(each.qualified_name for each in target.leaving_pods()),
                    target.departing_nodes(),
                    target.node_object()["metadata"]["name"],
                    len(target.pod_objects()),
                ]
            ),
            "get": lambda: report(
                [
                    (kubernetes.CONFIG_MAPS.get(name, namespace="ops") or {}).get("data")
                    for name in ("a", "none")
                ]
            ),
            "list": lambda: report(
                [
                    each["metadata"]["name"]
                    for each in kubernetes.CONFIG_MAPS.list(labels="pick", page_size=1)
                ]
            ),
            "count": lambda: report(len(kubernetes.CONFIG_MAPS.list())),  # type: ignore[arg-type]
            "unknown": lambda: report(list(WIDGETS.list())),
            "post": post,
            "files": lambda: report(
                [files.names("data"), files.read_text("data", "a"), files.read("data", "none")]
            ),
            "storage": backend,
            "answers": lambda: report(
                [
                    [finding.check, finding.message]
                    for answers in ([], [Answer.pass_("a").named("x"), Answer.fail("b")])
                    for finding in Answer.all(answers).findings
                ]
            ),
            "nothing": lambda: log.warn("returning nothing"),
            "bug": lambda: int("the bug"),
        }
        return acts[request.reason]()


def post() -> Ruling:
    reply = http.send("POST", "api", "/echo", query={"q": "a b"}, json={"word": "x"})
    return report([reply.status, reply.headers["x-trace"], reply.json()])


def backend() -> Ruling:
    (view,) = storage.read()
    cluster, member, volume = view.cluster, view.cluster.members[0], view.volumes[0]
    return report(
        [
            *[view.name, cluster.details["version"], cluster.voters[0].healthy],
            *[member.state, member.pools[0].room, member.details["rack"]],
            *[volume.kind, volume.replicas[0].member, volume.survives_outage],
        ]
    )


def report(value: object) -> Ruling:
    return Ruling.skip(json.dumps(value, separators=(",", ":"), ensure_ascii=False))
