"""Reads files from directories, granted by name. Paths are relative to the directory."""

from collections.abc import Callable
from typing import TypeVar

from componentize_py_types import Err
from wit_world.imports import files as wit

from ._errors import Error

_T = TypeVar("_T")


def read(directory: str, path: str) -> bytes | None:
    """The contents of a file, or `None` if there is no such file."""
    return _found(wit.read, directory, path)


def read_text(directory: str, path: str) -> str | None:
    """The text of a UTF-8 file, or `None` if there is no such file."""
    contents = read(directory, path)
    try:
        return None if contents is None else contents.decode()
    except UnicodeDecodeError:
        raise Error(f"`{path}` in directory `{directory}` is not UTF-8") from None


def names(directory: str, path: str = "") -> list[str] | None:
    """The sorted names in a folder, or `None` if there is no such folder."""
    return _found(wit.list, directory, path)


def _found(reader: Callable[[str, str], _T], directory: str, path: str) -> _T | None:
    try:
        return reader(directory, path)
    except Err as error:
        if isinstance(error.value, wit.Error_NotFound):
            return None
        cause = error.value.value
        raise Error(f"cannot read `{path}` in directory `{directory}`: {cause}") from None
