"""Rules that decide what a fault means for its node."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from enum import IntEnum

from ._plugin import Plugin
from ._types import Request, Taint


class RecommendedAction(IntEnum):
    """The known values of `HealthEvent.recommended_action`."""

    NONE = 0
    COMPONENT_RESET = 2
    CONTACT_SUPPORT = 5
    RUN_FIELDDIAG = 6
    RESTART_VM = 15
    RESTART_BM = 24
    REPLACE_VM = 25
    RUN_DCGMEUD = 26
    CUSTOM = 27
    UNKNOWN = 99


@dataclass(frozen=True)
class Entity:
    """One part of a node, such as a GPU."""

    entity_type: str
    entity_value: str


@dataclass(frozen=True)
class Overrides:
    """A publisher's say in one stage. The host applies it, whatever the rules answer."""

    force: bool
    skip: bool


@dataclass(frozen=True)
class HealthEvent:
    """A monitor's report. `wit/quarantine.wit` says what each field means."""

    version: int
    agent: str
    component_class: str
    check_name: str
    is_fatal: bool
    is_healthy: bool
    message: str
    recommended_action: int
    error_code: list[str]
    entities_impacted: list[Entity]
    metadata: dict[str, str]
    generated_timestamp: datetime | None
    node_name: str
    quarantine_overrides: Overrides | None
    drain_overrides: Overrides | None
    processing_strategy: int
    id: str
    custom_recommended_action: str


@dataclass(frozen=True)
class Match:
    """A rule that applies, and what it wants for as long as the fault is open."""

    rule: str
    _: KW_ONLY
    priority: int = 0
    """Where matches disagree on a taint or a label, the highest wins."""
    cordon: bool = False
    drain: bool = False
    """Whether the node's pods are to leave. It implies `cordon`."""
    taints: Sequence[Taint] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    tests: Sequence[str] = ()
    """Validation tests for the node to pass once it has recovered."""


@dataclass(frozen=True)
class Failure:
    """A rule that could not be evaluated. The host reports it, keeps the event and asks again."""

    rule: str
    why: str


class QuarantineRules(Plugin):
    """Quarantine rules. A cordon waits for the answer, so avoid reading the cluster."""

    _kind = "quarantine"

    @abstractmethod
    def judge(self, request: Request, event: HealthEvent) -> Iterable[Match | Failure]:
        """Returns or yields a `Match` for each rule that applies.

        An exception fails every rule. To fail just one, give a `Failure` beside the others.
        """
