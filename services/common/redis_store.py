"""The store of a Kafka deployment: one Redis hash, written under a lease."""

import logging
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain
from typing import cast

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from d3cas.errors import InputError

from .settings import RedisSettings
from .store import LeaseLostError, Part, Store, StoreUnavailableError

log = logging.getLogger(__name__)

LEASE_SECONDS = 5.0

# Each script checks the lease in the step that acts on it, and is harmless when run twice.
_IF_HOLDER = "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end "
_RENEW = _IF_HOLDER + "return redis.call('PEXPIRE', KEYS[1], ARGV[2])"
_RELEASE = _IF_HOLDER + "return redis.call('DEL', KEYS[1])"
_WRITE = _IF_HOLDER + "redis.call('HSET', KEYS[2], unpack(ARGV, 2)) return 1"


class RedisStore(Store):
    def __init__(self, settings: RedisSettings, lease_seconds: float = LEASE_SECONDS) -> None:
        try:
            self._redis = redis.Redis.from_url(
                settings.redis.get_secret_value(),
                socket_connect_timeout=2,
                socket_timeout=5,
                retry=Retry(NoBackoff(), 1),  # once, for a pooled connection that died while unused
            )
        except ValueError:
            raise InputError("--redis (D3CAS_REDIS) must be a URL such as redis://127.0.0.1:6379") from None
        self._keys = (f"{settings.name}:lease", f"{settings.name}:model")
        self._lease_ms = int(lease_seconds * 1000)
        self._token = ""
        self._ended = threading.Event()

    @property
    def address(self) -> str:
        """Where Redis is, without the URL's password."""
        where = self._redis.connection_pool.connection_kwargs
        return where.get("path") or f"{where.get('host', 'localhost')}:{where.get('port', 6379)}"

    @property
    def holds_lease(self) -> bool:
        """False once a renewal has been refused."""
        return bool(self._token) and not self._ended.is_set()

    def acquire(self) -> bool:
        token = uuid.uuid4().hex  # new each time, so that a write delayed from an earlier term is refused
        with self._reaching():
            if not self._redis.set(self._keys[0], token, nx=True, px=self._lease_ms):
                return False
        self._token, self._ended = token, threading.Event()
        threading.Thread(target=self._renew, args=(token, self._ended), name="lease", daemon=True).start()
        return True

    def release(self) -> None:
        self._ended.set()
        with suppress(StoreUnavailableError):  # the lease then runs out by itself
            self._as_holder(_RELEASE, self._token)

    def has_writer(self) -> bool:
        with self._reaching():
            return bool(self._redis.exists(self._keys[0]))

    def write(self, parts: Mapping[Part, bytes]) -> None:
        if not self._as_holder(_WRITE, self._token, *chain.from_iterable(parts.items())):
            raise LeaseLostError("this master no longer holds the lease in Redis")

    def read(self, part: Part) -> bytes | None:
        with self._reaching():
            return cast(bytes | None, self._redis.hget(self._keys[1], part))

    def close(self) -> None:
        self._redis.close()

    def warn_if_forgetful(self) -> None:
        """Say so if Redis is set up in a way that can lose the model."""
        with suppress(redis.RedisError):  # managed services may forbid CONFIG
            config = cast(dict[str, str], self._redis.config_get("maxmemory-policy", "appendonly"))
            for name, safe in (("maxmemory-policy", "noeviction"), ("appendonly", "yes")):
                if config.get(name, safe) != safe:
                    log.warning(
                        "Redis may lose the model: set its %s to %s, not %s", name, safe, config[name]
                    )

    def _renew(self, token: str, ended: threading.Event) -> None:
        # On its own thread, because one clustering can outlast the lease.
        while not ended.wait(self._lease_ms / 5000):
            with suppress(StoreUnavailableError):
                if not self._as_holder(_RENEW, token, str(self._lease_ms)):
                    ended.set()

    def _as_holder(self, script: str, token: str, *arguments: str | bytes) -> bool:
        with self._reaching():
            return bool(self._redis.eval(script, len(self._keys), *self._keys, token, *arguments))

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            raise StoreUnavailableError(f"Redis at {self.address} is unavailable: {error}") from error
