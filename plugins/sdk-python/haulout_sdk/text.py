"""Keeps messages short, however large the cluster."""

from collections.abc import Iterable

_ITEMS_SHOWN = 3
_CHARACTERS_SHOWN = 500


def summary(items: Iterable[object]) -> str:
    """Names the first few items and counts the rest: `a, b, c and 40 more`."""
    names = [str(item) for item in items]
    if len(names) > _ITEMS_SHOWN:
        names[_ITEMS_SHOWN:] = [f"{len(names) - _ITEMS_SHOWN} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def clip(text: str) -> str:
    """Cuts text that someone else wrote to 500 characters."""
    return text if len(text) <= _CHARACTERS_SHOWN else text[:_CHARACTERS_SHOWN] + "…"
