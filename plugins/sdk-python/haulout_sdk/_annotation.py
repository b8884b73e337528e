"""Policies that decide what a drain may do with each pod or claim."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal

from ._plugin import Plugin
from ._types import Claim, Pod, Request


@dataclass(frozen=True, kw_only=True)
class Ruling:
    """A policy's answer for one pod or claim."""

    action: Literal["proceed", "moveTo", "skip", "wait", "block"]
    message: str = ""
    reason: str = ""
    fix: str = ""
    target: str = ""
    retry_after: timedelta | None = None
    order: int | None = None
    waives_unmanaged: bool = False
    waives_empty_dir: bool = False

    @staticmethod
    def proceed() -> "Ruling":
        """It may be evicted or moved."""
        return Ruling(action="proceed")

    @staticmethod
    def move_to(target: str) -> "Ruling":
        """Move a claim's data to the member with this id. For a pod this is an error."""
        return Ruling(action="moveTo", target=target)

    @staticmethod
    def skip(message: str) -> "Ruling":
        """Leave it on the node, and finish without it."""
        return Ruling(action="skip", message=message)

    @staticmethod
    def wait(message: str, *, retry_after: timedelta | None = None) -> "Ruling":
        """Start the drain, but leave it until it changes, or at the latest `retry_after`."""
        return Ruling(action="wait", message=message, retry_after=retry_after)

    @staticmethod
    def block(reason: str, message: str, fix: str) -> "Ruling":
        """Do not start the drain. `reason` is an Event reason, such as `NotSafeToEvict`."""
        return Ruling(action="block", reason=reason, message=message, fix=fix)

    def ordered(self, order: int) -> "Ruling":
        """Lower orders leave first. Without one it is 0."""
        return replace(self, order=order)

    def waiving(self, *, unmanaged: bool = False, empty_dir: bool = False) -> "Ruling":
        """Lets a pod go although nothing will recreate it, or its emptyDir data will be lost."""
        return replace(self, waives_unmanaged=unmanaged, waives_empty_dir=empty_dir)


class AnnotationPolicy(Plugin):
    """An annotation policy.

    An exception for one subject keeps them all in place. To hold just one, use `Ruling.block`.
    """

    _kind = "annotation"

    @classmethod
    def _check_definition(cls) -> None:
        """A method that is never called would let all its subjects go."""
        for name in ("pod", "claim"):
            if callable(getattr(cls, f"{name}s", None)):
                raise TypeError(f"rename `{name}s` to `{name}`")
        if cls.pod is AnnotationPolicy.pod and cls.claim is AnnotationPolicy.claim:
            raise TypeError(f"{cls.__name__} must define `pod`, `claim` or both")

    def pod(self, request: Request, pod: Pod) -> Ruling:
        """Rules on a pod. By default it may be evicted."""
        return Ruling.proceed()

    def claim(self, request: Request, claim: Claim) -> Ruling:
        """Rules on a claim whose data a workflow would move. By default it may be moved."""
        return Ruling.proceed()
