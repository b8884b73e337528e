"""Checks that decide whether a node may go out of service now."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal

from ._plugin import Plugin
from ._types import Request


@dataclass(frozen=True)
class Finding:
    """One check and its answer."""

    verdict: Literal["pass", "wait", "fail"]
    message: str
    retry_after: timedelta | None = None
    check: str = ""


@dataclass(frozen=True)
class Answer:
    """One or more findings. The node is held unless all of them pass."""

    findings: tuple[Finding, ...]

    @staticmethod
    def pass_(message: str = "") -> "Answer":
        """The node may go."""
        return Answer((Finding("pass", message),))

    @staticmethod
    def wait(message: str, *, retry_after: timedelta | None = None) -> "Answer":
        """Not now, but this should clear. The host asks again after `retry_after` at the latest."""
        return Answer((Finding("wait", message, retry_after),))

    @staticmethod
    def fail(message: str) -> "Answer":
        """Not until someone acts. The message should say what they must do."""
        return Answer((Finding("fail", message),))

    @staticmethod
    def all(answers: Iterable["Answer"]) -> "Answer":
        """The findings of several checks together. With none, the node may go."""
        findings = tuple(finding for answer in answers for finding in answer.findings)
        return Answer(findings) if findings else Answer.pass_()

    def named(self, check: str) -> "Answer":
        """Names the check, to tell it from the plugin's others."""
        return Answer(tuple(replace(finding, check=check) for finding in self.findings))


class Preflight(Plugin):
    """A preflight check."""

    _kind = "preflight"

    @abstractmethod
    def check(self, request: Request) -> Answer:
        """Says whether the node in `request` may go.

        Raise `Error` when that cannot be known. It holds the node, unless the plugin's entry says
        `onError: ignore`.
        """
