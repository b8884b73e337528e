"""Reads from the Kubernetes API. Needs a `kubernetes` grant."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from componentize_py_types import Err
from wit_world.imports import kubernetes as wit

from ._errors import Error
from ._types import Json


class UnknownResourceError(Error):
    """The cluster does not serve a resource, as when its CRD is not installed."""


@dataclass(frozen=True)
class Resource:
    """A kind of object, such as `Resource("apps/v1", "deployments")`."""

    api_version: str
    plural: str

    def get(self, name: str, *, namespace: str | None = None) -> Json | None:
        """Reads one object, or `None` if it does not exist."""
        try:
            found = wit.get(wit.Collection(self.api_version, self.plural, namespace), name)
        except Err as error:
            raise _failure(f"cannot get `{name}` from {self.plural}", error.value) from None
        return None if found is None else json.loads(found)

    def list(
        self,
        *,
        namespace: str | None = None,
        labels: str | None = None,
        fields: str | None = None,
        page_size: int | None = None,
    ) -> Iterator[Json]:
        """Reads objects a page at a time, from all namespaces unless one is named.

        `labels` and `fields` are selectors, such as `app=db` and `spec.nodeName=worker-1`.
        """
        collection = wit.Collection(self.api_version, self.plural, namespace)
        query = wit.Query(labels, fields, page_size, cursor=None)
        while True:
            try:
                page = wit.list(collection, query)
            except Err as error:
                raise _failure(f"cannot list {self.plural}", error.value) from None
            yield from map(json.loads, page.items)
            if page.next is None:
                return
            query.cursor = page.next


CONFIG_MAPS = Resource("v1", "configmaps")
NODES = Resource("v1", "nodes")
PERSISTENT_VOLUME_CLAIMS = Resource("v1", "persistentvolumeclaims")
PERSISTENT_VOLUMES = Resource("v1", "persistentvolumes")
POD_DISRUPTION_BUDGETS = Resource("policy/v1", "poddisruptionbudgets")
PODS = Resource("v1", "pods")


def _failure(attempt: str, cause: wit.Error) -> Error:
    if isinstance(cause, wit.Error_Failed):
        return Error(f"{attempt}: {cause.value}")
    advice = "the cluster does not serve this resource; is its CRD installed?"
    return UnknownResourceError(f"{attempt}: {advice}")
