"""What all kinds of plugin have in common."""

from abc import ABC
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Self, TypeVar, cast, dataclass_transform

from wit_world.exports import lifecycle as wit

from .kubernetes import Resource


@dataclass(frozen=True)
class Need:
    """A grant that a plugin expects. Naming one does not confer it."""

    _wit: wit.Need

    @classmethod
    def get(cls, resource: Resource) -> Self:
        """Reading objects by name."""
        return cls._kubernetes(resource, "get")

    @classmethod
    def list(cls, resource: Resource) -> Self:
        """Listing objects."""
        return cls._kubernetes(resource, "list")

    @classmethod
    def http(cls, endpoint: str) -> Self:
        """Calling the HTTP endpoint of this name."""
        return cls(wit.Need_Http(endpoint))

    @classmethod
    def files(cls, directory: str) -> Self:
        """Reading the directory of this name."""
        return cls(wit.Need_Files(directory))

    @classmethod
    def storage(cls) -> Self:
        """Reading the node's storage backends."""
        return cls(wit.Need_Storage())

    @classmethod
    def log(cls) -> Self:
        """Writing to the operator's log."""
        return cls(wit.Need_Log())

    @classmethod
    def _kubernetes(cls, resource: Resource, verb: str) -> Self:
        group = resource.api_version.rpartition("/")[0]
        return cls(wit.Need_Kubernetes(wit.KubernetesNeed(group, resource.plural, [verb])))


class Plugin(ABC):
    """A plugin, which is also its own settings.

    Each annotated field is a setting, whose key is the field's name in camelCase. Its type is
    `str`, `int`, `float`, `bool`, a `Literal`, a dataclass, or `list[T]`, `tuple[T, ...]`,
    `dict[str, T]` or `T | None` of those. `Annotated[T, "text"]` describes it in the schema.
    """

    _kind: ClassVar[str]
    needs: ClassVar[Sequence[Need]] = ()

    def validate(self) -> None:  # noqa: B027
        """Raises `SettingsError` for settings whose types are right but whose values are not."""

    @classmethod
    def _check_definition(cls) -> None:
        """Raises `TypeError` for a class that is not a whole plugin of its kind."""
        if missing := ", ".join(sorted(cls.__abstractmethods__)):
            raise TypeError(f"{cls.__name__} must define {missing}")


_P = TypeVar("_P", bound=Plugin)

exported: list[type[Plugin]] = []


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
def export(plugin: type[_P]) -> type[_P]:
    """Makes a class the component's plugin, and a dataclass if it is not one yet."""
    if "__dataclass_fields__" not in vars(plugin):
        plugin = dataclass(kw_only=True)(plugin)
    # Such a setting would take the SDK's own attribute as its default.
    ours = [base for base in plugin.__mro__ if base.__module__.startswith("haulout_sdk.")]
    for setting in fields(cast(Any, plugin)):
        if any(setting.name in vars(base) for base in ours):
            raise TypeError(f"a setting cannot be called `{setting.name}`; rename it")
    exported.append(plugin)
    return plugin
