"""The quarantine template, moved to `sample.py`, and an act for each part of the SDK's rules.

The event's check name chooses the act. `rules.js` is its twin, and the two pass the same cases.
"""

import json
from typing import Any

from haulout_sdk import Failure, HealthEvent, Match, RecommendedAction, Request, _plugin, export
from sample import Rules  # type: ignore[import-not-found]

_plugin.exported.remove(Rules)


@export
class Probe(Rules):  # type: ignore[misc]
    def judge(self, request: Request, event: HealthEvent) -> Any:
        match event.check_name:
            case "echo":
                labels = {"example.com/a": "b"}
                match = Match("all", priority=-7, cordon=True, labels=labels, tests=["burn"])
                return iter([Failure("echo", echo(event)), match])
            case "nothing":
                return None
            case "one-test":
                return [Match("a", tests="burn")]
        return super().judge(request, event)


def echo(event: HealthEvent) -> str:
    time, drain = event.generated_timestamp, event.drain_overrides
    seen = [
        event.recommended_action == RecommendedAction.RESTART_VM,
        event.error_code,
        event.entities_impacted[0].entity_value,
        event.metadata["a"],
        time and round(time.timestamp() * 1000),
        drain and drain.skip,
        event.quarantine_overrides,
    ]
    return json.dumps(seen, separators=(",", ":"))
