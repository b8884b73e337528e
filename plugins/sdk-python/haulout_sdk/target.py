"""The node that the current question is about. Needs no grant."""

import json
from dataclasses import dataclass

from componentize_py_types import Err
from wit_world.imports import target as wit

from ._errors import Error
from ._types import Json, Pod, from_wit_pod


@dataclass(frozen=True)
class Resident:
    """A pod on the node. `leaves` is false if the drain leaves it in place, as a DaemonSet's."""

    pod: Pod
    leaves: bool


def pods() -> list[Resident]:
    """The pods bound to the node, sorted by namespace and name."""
    return [Resident(from_wit_pod(each.pod), each.leaves) for each in wit.pods()]


def leaving_pods() -> list[Pod]:
    """The pods that the drain would evict."""
    return [resident.pod for resident in pods() if resident.leaves]


def departing_nodes() -> list[str]:
    """The other nodes that are out of service or about to be. Do not count them as spare."""
    return wit.departing_nodes()


def node_object() -> Json:
    """The whole Node, read from the API server."""
    try:
        return json.loads(wit.node_object())
    except Err as error:
        raise Error(f"cannot read the node: {error.value}") from None


def pod_objects() -> list[Json]:
    """Every whole Pod bound to the node, read from the API server."""
    try:
        return [json.loads(pod) for pod in wit.pod_objects()]
    except Err as error:
        raise Error(f"cannot read the node's pods: {error.value}") from None
