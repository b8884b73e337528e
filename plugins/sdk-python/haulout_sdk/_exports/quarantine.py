"""Implements the `quarantine` export."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from wit_world import exports
from wit_world.exports import quarantine as wit
from wit_world.imports import types

from .._errors import Error
from .._quarantine import Entity, Failure, HealthEvent, Match, Overrides, QuarantineRules
from .._types import from_wit_request
from . import ask, returned


class Quarantine(exports.Quarantine):
    def judge(self, request: types.Request, event: wit.HealthEvent) -> list[wit.Ruling]:
        def judge(rules: QuarantineRules) -> list[wit.Ruling]:
            rulings = rules.judge(from_wit_request(request), _from_wit(event))
            returned(rulings, Iterable, "judge")  # type: ignore[type-abstract]
            return [_to_wit(ruling) for ruling in rulings]

        return ask(QuarantineRules, judge)  # type: ignore[type-abstract]


def _from_wit(event: wit.HealthEvent) -> HealthEvent:
    def overrides(raw: wit.Overrides | None) -> Overrides | None:
        return Overrides(raw.force, raw.skip) if raw else None

    entities = [Entity(part.entity_type, part.entity_value) for part in event.entities_impacted]
    converted = {
        "entities_impacted": entities,
        "metadata": dict(event.metadata),
        "generated_timestamp": _time(event.generated_timestamp),
        "quarantine_overrides": overrides(event.quarantine_overrides),
        "drain_overrides": overrides(event.drain_overrides),
    }
    return HealthEvent(**(vars(event) | converted))


def _time(instant: wit.Instant | None) -> datetime | None:
    if instant is None:
        return None
    since = timedelta(seconds=instant.seconds, microseconds=instant.nanos // 1000)
    return datetime(1970, 1, 1, tzinfo=UTC) + since


def _to_wit(ruling: Match | Failure) -> wit.Ruling:
    if isinstance(ruling, Failure):
        return wit.Ruling_Failed(wit.Failure(ruling.rule, ruling.why))
    if not isinstance(ruling, Match):
        raise Error(f"`judge` must give each a Match or a Failure, not {type(ruling).__name__}")
    if isinstance(ruling.tests, str):
        raise Error("`tests` must be a list of names, not one name")
    match = wit.Match(
        rule=ruling.rule,
        priority=ruling.priority,
        cordon=ruling.cordon or ruling.drain,
        taints=[types.Taint(taint.key, taint.value, taint.effect) for taint in ruling.taints],
        labels=list(ruling.labels.items()),
        drain=ruling.drain,
        tests=list(ruling.tests),
    )
    return wit.Ruling_Matched(match)
