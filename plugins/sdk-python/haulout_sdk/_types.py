"""The records that the host passes in, with dictionaries for labels and datetimes for times."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any, TypeAlias

from wit_world.imports import types as wit

Json: TypeAlias = Any
"""Whatever `json.loads` returns."""


class Workflow(StrEnum):
    """Why a node is being taken out of service, by the name that configuration uses."""

    NODE_MAINTENANCE = "NodeMaintenance"
    MAINTENANCE_REQUEST = "MaintenanceRequest"
    QUARANTINE = "Quarantine"
    NODE_DRAIN = "NodeDrain"
    WORKER_DRAIN = "WorkerDrain"
    STORAGE_NODE_OPS = "StorageNodeOps"
    EXTERNAL_DRAIN = "ExternalDrain"


class PodPhase(StrEnum):
    """A pod's `status.phase`."""

    PENDING = "Pending"
    RUNNING = "Running"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    UNKNOWN = "Unknown"


@dataclass(frozen=True)
class Taint:
    """A taint on a node. Its value may be empty."""

    key: str
    value: str
    effect: str


@dataclass(frozen=True)
class Node:
    """The parts of a Node that most plugins need. `target.node_object` has the rest."""

    name: str
    uid: str
    labels: dict[str, str]
    annotations: dict[str, str]
    taints: list[Taint]
    unschedulable: bool
    ready: bool


@dataclass(frozen=True)
class Controller:
    """The object that manages a pod, in the pod's namespace."""

    api_version: str
    kind: str
    name: str


@dataclass(frozen=True)
class Pod:
    """The parts of a Pod that most plugins need. `target.pod_objects` has the rest."""

    namespace: str
    name: str
    uid: str
    labels: dict[str, str]
    annotations: dict[str, str]
    controller: Controller | None
    phase: PodPhase
    ready: bool
    terminating: bool
    started_at: datetime | None
    empty_dirs: list[str]
    claims: list[str]

    @property
    def qualified_name(self) -> str:
        """`namespace/name`."""
        return f"{self.namespace}/{self.name}"

    @property
    def is_finished(self) -> bool:
        """Whether it has succeeded or failed, and so will not run again."""
        return self.phase in (PodPhase.SUCCEEDED, PodPhase.FAILED)


@dataclass(frozen=True)
class Claim:
    """A PersistentVolumeClaim whose data a workflow would move."""

    namespace: str
    name: str
    uid: str
    labels: dict[str, str]
    annotations: dict[str, str]
    storage_class: str | None
    persistent_volume: str
    """The name of its PersistentVolume, by which `storage` knows it too."""
    leaving: list[str]
    """The ids of the members that its data is to leave."""


@dataclass(frozen=True)
class Request:
    """What every question carries. Use `now` in place of the clock, so that cases can set it."""

    workflow: Workflow
    reason: str
    node: Node
    now: datetime


_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def to_millis(duration: timedelta | None) -> int | None:
    return None if duration is None else max(duration // _MILLISECOND, 0)


def from_wit_request(request: wit.Request) -> Request:
    node = request.node
    return Request(
        workflow=Workflow[request.workflow.name],
        reason=request.reason,
        node=Node(
            name=node.name,
            uid=node.uid,
            labels=dict(node.labels),
            annotations=dict(node.annotations),
            taints=[Taint(taint.key, taint.value, taint.effect) for taint in node.taints],
            unschedulable=node.unschedulable,
            ready=node.ready,
        ),
        now=_EPOCH + request.now * _MILLISECOND,
    )


def from_wit_pod(pod: wit.Pod) -> Pod:
    owner = pod.controller
    return Pod(
        namespace=pod.namespace,
        name=pod.name,
        uid=pod.uid,
        labels=dict(pod.labels),
        annotations=dict(pod.annotations),
        controller=Controller(owner.api_version, owner.kind, owner.name) if owner else None,
        phase=PodPhase[pod.phase.name],
        ready=pod.ready,
        terminating=pod.terminating,
        started_at=None if pod.started_at is None else _EPOCH + pod.started_at * _MILLISECOND,
        empty_dirs=pod.empty_dirs,
        claims=pod.claims,
    )
