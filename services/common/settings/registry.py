"""Schema Registry's address and login."""

from typing import Self

from pydantic import Field, FilePath, SecretStr, model_validator

from ..setting_types import RegistryUrl, Token
from .base import Settings


class RegistrySettings(Settings):
    """How to reach Schema Registry."""

    schema_registry: RegistryUrl | None = Field(
        None, description="A Schema Registry's URL, to read Avro, Protobuf and JSON Schema."
    )
    schema_registry_username: str | None = Field(None, description="Log in to it as this user or API key.")
    schema_registry_password: SecretStr | None = Field(None, description="That user's password.")
    schema_registry_token: Token | None = Field(None, description="A bearer token, in place of a user.")
    schema_registry_ca: FilePath | None = Field(None, description="Its CA, as PEM. Default: the system's.")
    schema_registry_cert: FilePath | None = Field(
        None, description="Our certificate, as PEM, for mutual TLS."
    )
    schema_registry_key: FilePath | None = Field(None, description="That certificate's private key, as PEM.")

    @model_validator(mode="after")
    def _check_registry_login(self) -> Self:
        if bool(self.schema_registry_username) != bool(self.schema_registry_password):
            raise ValueError("give both D3CAS_SCHEMA_REGISTRY_USERNAME and D3CAS_SCHEMA_REGISTRY_PASSWORD")
        if self.schema_registry_username and self.schema_registry_token:
            raise ValueError("give the Schema Registry a user or a token, not both")
        if bool(self.schema_registry_cert) != bool(self.schema_registry_key):
            raise ValueError("give both --schema-registry-cert and --schema-registry-key")
        return self
