"""Calls HTTP endpoints, granted by name. The host adds the address, credentials and TLS."""

from collections.abc import Mapping
from dataclasses import dataclass
from json import dumps, loads
from typing import Literal

from componentize_py_types import Err
from wit_world.imports import http as wit

from ._errors import Error
from ._types import Json
from .text import clip


@dataclass(frozen=True)
class Response:
    """A reply. The names of its headers are in lowercase."""

    status: int
    headers: dict[str, str]
    body: bytes

    def text(self) -> str:
        """The body, as UTF-8."""
        return self.body.decode(errors="replace")

    def json(self) -> Json:
        """The body, decoded."""
        try:
            return loads(self.text())
        except ValueError:
            raise Error(f"the reply is not JSON: {self.excerpt()}") from None

    def excerpt(self) -> str:
        """The start of the body, for a message."""
        return clip(self.text().strip()) or "no body"


def send(
    method: Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"],
    endpoint: str,
    path: str = "",
    *,
    query: Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
    body: bytes = b"",
    json: Json = None,
) -> Response:
    """Sends a request to `path` below the endpoint's URL. Any status is a response, 5xx included.

    `json` sets the body and its content type.
    """
    sent = {name.lower(): value for name, value in (headers or {}).items()}
    if json is not None:
        body = dumps(json).encode()
        sent.setdefault("content-type", "application/json")
    parameters = list((query or {}).items())
    request = wit.Request(endpoint, wit.Method[method], path, parameters, list(sent.items()), body)
    try:
        reply = wit.send(request)
    except Err as error:
        what = "cannot reach" if isinstance(error.value, wit.Error_NotSent) else "no reply from"
        raise Error(f"{what} endpoint `{endpoint}`: {error.value.value}") from None
    received = {name.lower(): value for name, value in reply.headers}
    return Response(reply.status, received, reply.body)


def fetch(endpoint: str, path: str = "", *, query: Mapping[str, str] | None = None) -> Json:
    """Sends a GET and decodes a JSON reply. A status other than 200 is an error."""
    response = send("GET", endpoint, path, query=query)
    if response.status != 200:
        raise Error(f"endpoint `{endpoint}` answered {response.status}: {response.excerpt()}")
    return response.json()
