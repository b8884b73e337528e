"""Writes to the operator's log. Without the `log` grant, lines are discarded."""

from wit_world.imports import log as wit


def debug(message: object) -> None:
    """Logs a detail that helps to debug the plugin."""
    wit.write(wit.Level.DEBUG, str(message))


def info(message: object) -> None:
    """Logs an ordinary event."""
    wit.write(wit.Level.INFO, str(message))


def warn(message: object) -> None:
    """Logs something that may need attention."""
    wit.write(wit.Level.WARN, str(message))


def error(message: object) -> None:
    """Logs a fault."""
    wit.write(wit.Level.ERROR, str(message))
