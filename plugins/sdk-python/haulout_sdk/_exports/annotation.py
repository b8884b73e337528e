"""Implements the `annotation` export."""

from wit_world import exports
from wit_world.exports import annotation as wit
from wit_world.imports import types

from .._annotation import AnnotationPolicy, Ruling
from .._types import Claim, Request, from_wit_pod, from_wit_request, to_millis
from . import ask, returned


class Annotation(exports.Annotation):
    def review(self, request: types.Request, subjects: list[wit.Subject]) -> list[wit.Ruling]:
        def review(policy: AnnotationPolicy) -> list[wit.Ruling]:
            asked = from_wit_request(request)
            return [_to_wit(_rule(policy, asked, subject)) for subject in subjects]

        return ask(AnnotationPolicy, review)


def _rule(policy: AnnotationPolicy, request: Request, subject: wit.Subject) -> Ruling:
    if isinstance(subject, wit.Subject_Pod):
        return returned(policy.pod(request, from_wit_pod(subject.value)), Ruling, "pod")
    raw = subject.value
    claim = Claim(
        namespace=raw.namespace,
        name=raw.name,
        uid=raw.uid,
        labels=dict(raw.labels),
        annotations=dict(raw.annotations),
        storage_class=raw.storage_class,
        persistent_volume=raw.persistent_volume,
        leaving=raw.leaving,
    )
    return returned(policy.claim(request, claim), Ruling, "claim")


def _to_wit(ruling: Ruling) -> wit.Ruling:
    actions: dict[str, wit.Action] = {
        "proceed": wit.Action_Proceed(),
        "moveTo": wit.Action_MoveTo(ruling.target),
        "skip": wit.Action_Skip(ruling.message),
        "wait": wit.Action_Wait(wit.Delay(ruling.message, to_millis(ruling.retry_after))),
        "block": wit.Action_Block(wit.Refusal(ruling.reason, ruling.message, ruling.fix)),
    }
    waivers = wit.Waivers(0)
    if ruling.waives_unmanaged:
        waivers |= wit.Waivers.UNMANAGED
    if ruling.waives_empty_dir:
        waivers |= wit.Waivers.EMPTY_DIR
    return wit.Ruling(actions[ruling.action], ruling.order, waivers)
