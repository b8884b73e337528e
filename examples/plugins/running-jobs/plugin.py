"""Holds a node while a drain would throw away much of a Job's work.

An evicted Job starts again from its last checkpoint, or from the beginning. So the node waits until
each of its Jobs has finished, has only just started, or has only just saved its state. A pod
reports a checkpoint by writing the time to an annotation of its own. The check needs no grant.
"""

from datetime import datetime, timedelta
from typing import Annotated

from haulout_sdk import Answer, Error, Pod, Preflight, Request, SettingsError, export, target, text

MINUTE = timedelta(minutes=1)
CLOCK_SKEW = MINUTE


@export
class RunningJobs(Preflight):
    max_lost_minutes: Annotated[int, "The most work that one pod may lose."] = 10
    checkpoint_annotation: Annotated[str, "Holds the RFC 3339 time of a pod's last checkpoint."] = (
        "example.com/last-checkpoint"
    )
    kinds: Annotated[tuple[str, ...], "The controllers whose pods are batch work."] = ("Job",)
    except_namespaces: Annotated[tuple[str, ...], "Where work may always be lost."] = ()

    def validate(self) -> None:
        if self.max_lost_minutes < 0:
            raise SettingsError(["maxLostMinutes"], "must be 0 or more")

    def check(self, request: Request) -> Answer:
        jobs = filter(self.is_batch_work, target.leaving_pods())
        losses = [(self.unsaved(pod, request.now) / MINUTE, pod.qualified_name) for pod in jobs]
        too_much = [
            f"{name} ({minutes:.0f} min)"
            for minutes, name in sorted(losses, reverse=True)
            if minutes > self.max_lost_minutes
        ]
        if not too_much:
            return Answer.pass_()
        return Answer.wait(
            f"a drain would lose the work of {text.summary(too_much)}; "
            "waiting for each to finish or to checkpoint"
        )

    def is_batch_work(self, pod: Pod) -> bool:
        return (
            pod.controller is not None
            and pod.controller.kind in self.kinds
            and pod.namespace not in self.except_namespaces
            and not (pod.is_finished or pod.terminating)
        )

    def unsaved(self, pod: Pod, now: datetime) -> timedelta:
        times = [pod.started_at, self.last_checkpoint(pod, now)]
        return now - max((time for time in times if time is not None), default=now)

    def last_checkpoint(self, pod: Pod, now: datetime) -> datetime | None:
        value = pod.annotations.get(self.checkpoint_annotation)
        if value is None:
            return None
        try:
            time = datetime.fromisoformat(value)
            # A time without a zone cannot be compared, and one in the future would always pass.
            if time.tzinfo is not None and time <= now + CLOCK_SKEW:
                return time
        except ValueError:
            pass
        raise Error(
            f"{pod.qualified_name} has {self.checkpoint_annotation}={text.clip(value)}; "
            "set it to a past time such as 2026-01-01T09:30:00Z"
        )
