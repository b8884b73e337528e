"""Drains a node on a fatal fault, and taints it on any other."""

from typing import Annotated

from haulout_sdk import HealthEvent, Match, QuarantineRules, Request, Taint, export


@export
class Rules(QuarantineRules):
    # The fields are the plugin's settings.
    agent: Annotated[str, "The monitor whose events count."] = "gpu-health-monitor"

    def judge(self, request: Request, event: HealthEvent) -> list[Match]:
        if event.agent != self.agent:
            return []
        if event.is_fatal:
            return [Match("fatal", drain=True)]
        taint = Taint("example.com/degraded", "true", "PreferNoSchedule")
        return [Match("degraded", taints=[taint])]
