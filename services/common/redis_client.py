"""The one way to reach Redis, so that its password and TLS settings apply everywhere."""

from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from d3cas.errors import InputError

from .settings import RedisSettings

_BAD_URL = (
    "--redis (D3CAS_REDIS) must be a URL such as redis://127.0.0.1:6379, or rediss:// for TLS; "
    "a password with punctuation is best given as D3CAS_REDIS_PASSWORD"
)


def make_redis(settings: RedisSettings, timeout: float = 5) -> redis.Redis:
    """Raises InputError, which never quotes the URL."""
    url, password = settings.redis.get_secret_value(), settings.redis_password
    try:
        parts = urlsplit(url)
        if (
            "@" in parts.path + parts.query + parts.fragment
        ):  # a piece of the password would pass for the host
            raise ValueError
        client = redis.Redis.from_url(
            url,
            password=password.get_secret_value() if password else None,
            socket_connect_timeout=2,
            socket_timeout=timeout,
            retry=Retry(NoBackoff(), 1),  # once, for a pooled connection that died while unused
            # After a failover the address leads to the new primary, but only on a new connection.
            retry_on_error=[redis.ConnectionError, redis.TimeoutError, redis.ReadOnlyError],
        )
        pool = client.connection_pool
        pool.connection_class(**pool.connection_kwargs)  # tries the URL's options, without connecting
    except (ValueError, TypeError, redis.RedisError):
        raise InputError(_BAD_URL) from None
    return client


def describe_failure(error: redis.RedisError) -> str:
    """What follows "Redis at HOST" in a message."""
    if isinstance(error, redis.AuthenticationError):
        return "refused the credentials: check D3CAS_REDIS_PASSWORD, or the user and password in D3CAS_REDIS"
    if isinstance(error, redis.exceptions.NoPermissionError):
        return f"denies this user a right: {error}"
    if isinstance(error, redis.OutOfMemoryError):
        return "is full: raise its maxmemory"
    if isinstance(error, redis.ReadOnlyError):
        return "is a read-only replica: give the primary's address"
    if isinstance(error, redis.exceptions.AskError | redis.exceptions.ClusterCrossSlotError):
        return "is part of a Redis Cluster, which d3cas cannot use: give a standalone server"
    return f"is unavailable: {error}"
