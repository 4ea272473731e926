"""Where a process listens for HTTP, and whom it lets in."""

from typing import Self

from pydantic import Field, model_validator

from ..setting_types import Names, Origins, Token, is_loopback
from .base import Settings


class HostSettings(Settings):
    host: str = Field("127.0.0.1", description="The address to listen on; beyond loopback it needs a token.")
    api_token: Token | None = Field(None, description="A bearer token that may read and write.")
    read_token: Token | None = Field(None, description="A bearer token that may only read.")
    open_access: bool = Field(False, description="Listen beyond loopback with no token, open to anyone.")
    allowed_hosts: Names | None = Field(
        None, description="Host names to answer to without a token, besides localhost and addresses."
    )
    allowed_origins: Origins | None = Field(None, description="Other origins whose web pages may call us.")

    @model_validator(mode="after")
    def _check_access(self) -> Self:
        if self.api_token and self.api_token == self.read_token:
            raise ValueError("D3CAS_READ_TOKEN must differ from D3CAS_API_TOKEN, or it could write")
        if self.listens and not (
            is_loopback(self.host) or self.api_token or self.read_token or self.open_access
        ):
            raise ValueError(
                f"--host {self.host} lets other machines in: set D3CAS_API_TOKEN or D3CAS_READ_TOKEN, "
                "or choose to run without a token with --open-access"
            )
        return self

    @property
    def listens(self) -> bool:
        return True


class HttpSettings(HostSettings):
    port: int = Field(8000, ge=0, le=65535, description="The port of the HTTP API.")


class MonitorSettings(HostSettings):
    metrics_port: int | None = Field(
        None, gt=0, le=65535, description="Serve /metrics, /healthz and /readyz here."
    )

    @property
    def listens(self) -> bool:
        return self.metrics_port is not None
