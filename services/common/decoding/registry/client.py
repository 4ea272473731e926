"""Asking a Schema Registry for schemas. It is only ever read."""

import logging
import ssl
from typing import NamedTuple
from urllib.parse import quote

import httpx
import msgspec

from d3cas.errors import D3CASError, InputError

from ...settings import RegistrySettings

_REQUEST_SECONDS = 5.0
_NOT_FOUND = (40401, 40402, 40403)  # a subject, a version, a schema


class RegistryUnavailableError(D3CASError):
    """The registry gave no verdict, so the message must wait."""


class _Reference(msgspec.Struct):
    name: str
    subject: str
    version: int


class _Answer(msgspec.Struct, rename="camel"):
    schema: str | None = None
    schema_type: str = "AVRO"
    references: list[_Reference] | None = None
    error_code: int = msgspec.field(default=0, name="error_code")


class Schema(NamedTuple):
    kind: str
    text: str
    imports: dict[str, str]  # by name, each after those that it needs


class Client:
    def __init__(self, settings: RegistrySettings) -> None:
        logging.getLogger("httpx").setLevel(logging.WARNING)
        self.name = f"the Schema Registry at {settings.schema_registry}"
        password, token = settings.schema_registry_password, settings.schema_registry_token
        self._http = httpx.Client(
            base_url=settings.schema_registry or "",
            auth=(settings.schema_registry_username or "", password.get_secret_value()) if password else None,
            headers={"Authorization": f"Bearer {token.get_secret_value()}"} if token else None,
            verify=_tls(settings),
            timeout=_REQUEST_SECONDS,
            limits=httpx.Limits(max_keepalive_connections=0),  # requests are rare
        )

    def schema(self, path: str) -> Schema:
        """Raises InputError if the registry says that it does not exist."""
        answer, query = self._get(path, {}), {}
        if answer.schema_type == "PROTOBUF":  # as a descriptor, which needs no compiler
            query = {"format": "serialized"}
            answer = self._get(path, query)
        imports: dict[str, str] = {}
        if answer.schema_type != "JSON":
            self._gather(answer, query | {"deleted": "true"}, imports, set())
        return Schema(answer.schema_type, answer.schema or "", imports)

    def _gather(
        self, answer: _Answer, query: dict[str, str], imports: dict[str, str], seen: set[str]
    ) -> None:
        for reference in answer.references or ():
            if reference.name not in seen:
                seen.add(reference.name)
                path = f"subjects/{quote(reference.subject, safe='')}/versions/{reference.version}"
                imported = self._get(path, query)
                self._gather(imported, query, imports, seen)
                imports[reference.name] = imported.schema or ""

    def _get(self, path: str, query: dict[str, str]) -> _Answer:
        try:
            response = self._http.get(path, params=query)
        except httpx.HTTPError as error:
            # What a server sends can echo what it was sent, so only a failure to connect is quoted.
            cause = str(error) if isinstance(error, httpx.ConnectError) else type(error).__name__
            raise RegistryUnavailableError(f"{self.name}, which does not answer ({cause})") from None
        try:
            answer = msgspec.json.decode(response.content, type=_Answer)
        except (msgspec.DecodeError, UnicodeError):
            answer = _Answer()
        if response.status_code == 200 and answer.schema is not None:
            return answer
        # A bare 404 may come from a proxy or a wrong address, and says nothing of the schema.
        if response.status_code == 404 and answer.error_code in _NOT_FOUND:
            raise InputError(f"the Schema Registry has no {path}")
        fault = "refused the credentials" if response.status_code in (401, 403) else "gave no schema"
        raise RegistryUnavailableError(f"{self.name}, which {fault} (HTTP {response.status_code})")


def _tls(settings: RegistrySettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.schema_registry_ca)
        if settings.schema_registry_cert:
            context.load_cert_chain(settings.schema_registry_cert, settings.schema_registry_key, password="")
    except OSError as error:
        raise InputError(f"the Schema Registry's CA, certificate or key cannot be used: {error}") from None
    return context
