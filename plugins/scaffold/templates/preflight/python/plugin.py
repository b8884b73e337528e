"""Holds a node while it carries a label."""

from typing import Annotated

from haulout_sdk import Answer, Preflight, Request, export


@export
class Check(Preflight):
    # The fields are the plugin's settings.
    label: Annotated[str, "The label that holds a node."] = "example.com/do-not-drain"

    def check(self, request: Request) -> Answer:
        if self.label not in request.node.labels:
            return Answer.pass_()
        fix = f"kubectl label node {request.node.name} {self.label}-"
        return Answer.fail(f"the node is labelled {self.label}; run `{fix}`")
