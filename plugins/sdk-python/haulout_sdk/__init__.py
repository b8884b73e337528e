"""Write Haulout plugins in Python.

A plugin is a class whose fields are its settings. Derive it from `Preflight`,
`AnnotationPolicy` or `QuarantineRules` in `plugin.py`, and mark it with `@export`:

    @export
    class MaxPods(Preflight):
        limit: Annotated[int, "The most pods that one drain may evict."] = 50

        def check(self, request: Request) -> Answer:
            count = len(target.leaving_pods())
            return Answer.wait(f"too many pods: {count}") if count > self.limit else Answer.pass_()

A component has no file system, so import modules at the top of the file and not in a function.
"""

from . import files, http, kubernetes, log, storage, target, text
from ._annotation import AnnotationPolicy, Ruling
from ._errors import Error, SettingsError
from ._plugin import Need, Plugin, export
from ._preflight import Answer, Finding, Preflight
from ._quarantine import (
    Entity,
    Failure,
    HealthEvent,
    Match,
    Overrides,
    QuarantineRules,
    RecommendedAction,
)
from ._types import Claim, Controller, Json, Node, Pod, PodPhase, Request, Taint, Workflow

__all__ = [
    "AnnotationPolicy",
    "Answer",
    "Claim",
    "Controller",
    "Entity",
    "Error",
    "Failure",
    "Finding",
    "HealthEvent",
    "Json",
    "Match",
    "Need",
    "Node",
    "Overrides",
    "Plugin",
    "Pod",
    "PodPhase",
    "Preflight",
    "QuarantineRules",
    "RecommendedAction",
    "Request",
    "Ruling",
    "SettingsError",
    "Taint",
    "Workflow",
    "export",
    "files",
    "http",
    "kubernetes",
    "log",
    "storage",
    "target",
    "text",
]
