"""Reads the storage systems that the node in question belongs to. Sizes are bytes."""

from dataclasses import dataclass
from enum import StrEnum

from componentize_py_types import Err
from wit_world.imports import backend
from wit_world.imports import storage as wit

from ._errors import Error


class MemberState(StrEnum):
    """Whether a member's storage runs. A faulty one is unreachable, failed or not understood."""

    ONLINE = "online"
    STARTING = "starting"
    STOPPING = "stopping"
    OFFLINE = "offline"
    FAULTY = "faulty"


class VolumeKind(StrEnum):
    """A user's data, a user's snapshot, or the backend's own, which it can make again."""

    DATA = "data"
    SNAPSHOT = "snapshot"
    SYSTEM = "system"


@dataclass(frozen=True)
class Pool:
    """Space on a member. `room` is how much more it takes before the backend counts it as full."""

    size: int
    used: int
    room: int


@dataclass(frozen=True)
class Member:
    """One storage process. It has no pools if it only mounts volumes."""

    id: str
    node: str | None
    state: MemberState
    healthy: bool
    status: str
    pools: list[Pool]
    open: bool
    max_replicas: int | None
    failure_domain: str | None
    format: str | None
    cloud_drives: bool
    details: dict[str, str]


@dataclass(frozen=True)
class Replica:
    """A copy of a volume. It is healthy if it is complete, current and reachable."""

    member: str
    healthy: bool


@dataclass(frozen=True)
class Voter:
    """A member's part in the backend's metadata store."""

    member: str
    healthy: bool


@dataclass(frozen=True)
class Volume:
    """A volume. `replication` is what its owner asked for, and `replicas` what there is."""

    id: str
    name: str
    kind: VolumeKind
    used: int
    replication: int
    replicas: list[Replica]
    survives_outage: bool
    attached_to: list[str]
    persistent_volume: str | None
    group: str | None
    pinned: str | None


@dataclass(frozen=True)
class Cluster:
    """A backend as a whole. `tolerance` is how many nodes it can lose at once, if it says."""

    problem: str | None
    rebalancing: bool
    tolerance: int | None
    members: list[Member]
    voters: list[Voter]
    details: dict[str, str]


@dataclass(frozen=True)
class View:
    """One backend, its volumes with a replica on the node, and whether the workflow moves those."""

    name: str
    cluster: Cluster
    volumes: list[Volume]
    evacuates: bool


def read() -> list[View]:
    """One view for each backend that has a member on the node. It raises if one cannot be read."""
    try:
        views = wit.read()
    except Err as error:
        raise Error(f"cannot read the node's storage: {error.value}") from None
    return [
        View(view.name, _cluster(view.cluster), list(map(_volume, view.volumes)), view.evacuates)
        for view in views
    ]


def _cluster(cluster: backend.Cluster) -> Cluster:
    converted = {
        "members": list(map(_member, cluster.members)),
        "voters": [Voter(**vars(voter)) for voter in cluster.voters],
        "details": dict(cluster.details),
    }
    return Cluster(**vars(cluster) | converted)


def _member(member: backend.Member) -> Member:
    converted = {
        "state": MemberState[member.state.name],
        "pools": [Pool(**vars(pool)) for pool in member.pools],
        "details": dict(member.details),
    }
    return Member(**vars(member) | converted)


def _volume(volume: backend.Volume) -> Volume:
    converted = {
        "kind": VolumeKind[volume.kind.name],
        "replicas": [Replica(**vars(replica)) for replica in volume.replicas],
    }
    return Volume(**vars(volume) | converted)
