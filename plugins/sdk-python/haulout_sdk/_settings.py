"""Derives a schema from a plugin's fields, and reads the user's JSON or says what is wrong."""

import difflib
import json
from collections.abc import Callable
from dataclasses import MISSING, Field, dataclass, fields, is_dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from . import text
from ._errors import SettingsError
from ._types import Json


@dataclass(frozen=True)
class Shape:
    """What a setting may be: its JSON Schema, and how to read a value found at a path."""

    schema: dict[str, Json]
    read: Callable[[Json, list[str]], Any]


_SCALARS: dict[object, tuple[str, str, tuple[type, ...]]] = {
    str: ("string", "a string", (str,)),
    int: ("integer", "a whole number", (int,)),
    float: ("number", "a number", (int, float)),
    bool: ("boolean", "true or false", (bool,)),
}


def shape_of(hint: Any) -> Shape:
    """Raises `TypeError` for a type that settings cannot have."""
    origin, args = get_origin(hint), get_args(hint)
    if hint in _SCALARS:
        return _scalar(hint)
    if origin is Annotated:
        inner = shape_of(args[0])
        note = " ".join(arg for arg in args[1:] if isinstance(arg, str))
        return Shape(inner.schema | {"description": note}, inner.read)
    if origin is Literal:
        return _choice(args)
    if origin in (Union, UnionType) and NoneType in args and len(args) == 2:
        return _optional(shape_of(next(arg for arg in args if arg is not NoneType)))
    if origin is list or (origin is tuple and args[1:] == (...,)):
        return _sequence(origin, shape_of(args[0]))
    if origin is dict and args[0] is str:
        return _mapping(shape_of(args[1]))
    if isinstance(hint, type) and is_dataclass(hint):
        return _record(hint)
    raise TypeError(f"a setting cannot have the type {hint}; see haulout_sdk.Plugin for those")


def _expect(is_right: bool, what: str, value: Json, path: list[str]) -> None:
    if not is_right:
        found = text.clip(json.dumps(value, ensure_ascii=False))
        raise SettingsError(path, f"expected {what}, found {found}")


def _scalar(hint: type) -> Shape:
    name, what, accepted = _SCALARS[hint]

    def read(value: Json, path: list[str]) -> Any:
        # Not `isinstance`, by which `True` is a number.
        _expect(type(value) in accepted, what, value, path)
        return hint(value)

    return Shape({"type": name}, read)


def _choice(choices: tuple[Json, ...]) -> Shape:
    def read(value: Json, path: list[str]) -> Any:
        is_choice = any(type(value) is type(choice) and value == choice for choice in choices)
        _expect(is_choice, f"one of {json.dumps(choices)}", value, path)
        return value

    return Shape({"enum": list(choices)}, read)


def _optional(inner: Shape) -> Shape:
    return Shape(
        {"anyOf": [inner.schema, {"type": "null"}]},
        lambda value, path: None if value is None else inner.read(value, path),
    )


def _sequence(container: type, item: Shape) -> Shape:
    def read(value: Json, path: list[str]) -> Any:
        _expect(isinstance(value, list), "a list", value, path)
        return container(item.read(each, [*path, str(index)]) for index, each in enumerate(value))

    return Shape({"type": "array", "items": item.schema}, read)


def _mapping(item: Shape) -> Shape:
    def read(value: Json, path: list[str]) -> Any:
        _expect(isinstance(value, dict), "a map", value, path)
        return {key: item.read(each, [*path, key]) for key, each in value.items()}

    return Shape({"type": "object", "additionalProperties": item.schema}, read)


def _record(record: type) -> Shape:
    hints = get_type_hints(record, include_extras=True)
    members = {_key(member.name): member for member in fields(record) if member.init}
    shapes = {key: shape_of(hints[member.name]) for key, member in members.items()}
    required = [key for key, member in members.items() if _default(member) is MISSING]

    def read(value: Json, path: list[str]) -> Any:
        _expect(isinstance(value, dict), "a map", value, path)
        # First, so that a misspelt key is not reported as a missing one.
        for key in value:
            if key not in members:
                raise SettingsError([*path, key], f"unknown key `{key}`; {_hint(key, [*members])}")
        for key in required:
            if key not in value:
                raise SettingsError(path, f"missing field `{key}`")
        given = {members[key].name: shapes[key].read(value[key], [*path, key]) for key in value}
        return record(**given)

    properties = {
        key: shape.schema | ({} if key in required else {"default": _json(_default(members[key]))})
        for key, shape in shapes.items()
    }
    schema = {"properties": properties, "required": required, "additionalProperties": False}
    return Shape({"type": "object"} | schema, read)


def _key(field_name: str) -> str:
    first, *rest = field_name.split("_")
    return first + "".join(word.capitalize() for word in rest)


def _default(member: Field[Any]) -> Any:
    return member.default if member.default_factory is MISSING else member.default_factory()


def _json(default: Any) -> Json:
    def as_map(record: Any) -> Json:
        return {_key(member.name): getattr(record, member.name) for member in fields(record)}

    return json.loads(json.dumps(default, default=as_map))


def _hint(key: str, known: list[str]) -> str:
    if closest := difflib.get_close_matches(key, known, n=1):
        return f"did you mean `{closest[0]}`?"
    return f"the keys are `{'`, `'.join(known)}`" if known else "no settings are taken here"
