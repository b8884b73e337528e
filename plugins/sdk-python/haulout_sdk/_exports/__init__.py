"""Implements the `lifecycle` export, and keeps the configured plugin for the others."""

import inspect
import json
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import lifecycle as wit

from .. import _plugin
from .._errors import Error, SettingsError
from .._settings import Shape, shape_of

_P = TypeVar("_P", bound=_plugin.Plugin)
_T = TypeVar("_T")


@dataclass
class _Component:
    kind: str
    descriptor: wit.Descriptor
    settings: Shape
    configured: _plugin.Plugin | None = None


_component: _Component


def adopt(module: ModuleType) -> None:
    """Runs at build time, while there are files to read, so that a mistake fails the build."""
    global _component
    if len(_plugin.exported) != 1:
        raise TypeError(f"mark one class with @export; {len(_plugin.exported)} are marked")
    (plugin,) = _plugin.exported
    pyproject = Path(inspect.getfile(module)).with_name("pyproject.toml")
    manifest = tomllib.loads(pyproject.read_bytes().decode().removeprefix("\ufeff"))
    project, declared = manifest["project"], manifest["tool"]["haulout"]["kind"]
    if getattr(plugin, "_kind", None) != declared:
        raise TypeError(f"{plugin.__name__} is not of the kind in pyproject.toml, {declared}")
    plugin._check_definition()
    settings = shape_of(plugin)
    descriptor = wit.Descriptor(
        name=project["name"].removeprefix("haulout-plugin-"),
        version=project.get("version", ""),
        description=project.get("description", ""),
        settings_schema=json.dumps(settings.schema) if settings.schema["properties"] else None,
        needs=[need._wit for need in plugin.needs],
    )
    _component = _Component(declared, descriptor, settings)


def kind() -> str:
    return _component.kind


class Lifecycle(exports.Lifecycle):
    def describe(self) -> wit.Descriptor:
        return _component.descriptor

    def configure(self, settings: str) -> None:
        try:
            plugin = _component.settings.read(json.loads(settings), [])
            plugin.validate()
        except Exception as error:
            path = error.path if isinstance(error, SettingsError) else []
            raise Err(wit.SettingsError([str(step) for step in path], _explain(error))) from None
        _component.configured = plugin


def ask(base: type[_P], question: Callable[[_P], _T]) -> _T:
    """An exception becomes the call's error. Uncaught, it would be a crash with no message."""
    try:
        if not isinstance(_component.configured, base):
            raise Error("the plugin was asked before it was configured")
        return question(_component.configured)
    except Exception as error:
        raise Err(_explain(error)) from None


def returned(value: object, expected: type[_T], method: str) -> _T:
    """A forgotten `return` must not let a node go."""
    if not isinstance(value, expected):
        raise Error(f"`{method}` must return {expected.__name__}, not {type(value).__name__}")
    return value


def _explain(error: Exception) -> str:
    if isinstance(error, Error):
        return str(error)
    # The innermost place in the plugin's own code, whose folder is that of `plugin.py`.
    home = Path(inspect.getfile(_plugin.exported[0])).parent
    place, frame = "", error.__traceback__
    while frame is not None:
        file = Path(frame.tb_frame.f_code.co_filename)
        if file.is_relative_to(home):
            place = f" at {file.relative_to(home)}:{frame.tb_lineno}"
        frame = frame.tb_next
    return f"{type(error).__name__}{place}: {error}"
