"""Redis's address and password."""

from pydantic import Field, SecretStr

from .base import NameSettings


class RedisSettings(NameSettings):
    redis: SecretStr = Field(
        SecretStr("redis://127.0.0.1:6379"), description="Redis, as redis://HOST:PORT/DB; rediss:// for TLS."
    )
    redis_password: SecretStr | None = Field(None, description="Redis's password, if the URL has none.")
