"""Implements the `preflight` export."""

from wit_world import exports
from wit_world.imports import types

from .. import _preflight
from .._types import from_wit_request, to_millis
from . import ask, returned


class Preflight(exports.Preflight):
    def check(self, request: types.Request) -> list[types.Finding]:
        def check(plugin: _preflight.Preflight) -> list[types.Finding]:
            answer = returned(plugin.check(from_wit_request(request)), _preflight.Answer, "check")
            return [_to_wit(finding) for finding in answer.findings]

        return ask(_preflight.Preflight, check)  # type: ignore[type-abstract]


def _to_wit(finding: _preflight.Finding) -> types.Finding:
    verdicts: dict[str, types.Verdict] = {
        "pass": types.Verdict_Pass(),
        "wait": types.Verdict_Wait(to_millis(finding.retry_after)),
        "fail": types.Verdict_Fail(),
    }
    return types.Finding(finding.check, verdicts[finding.verdict], finding.message)
