"""The store of a Kafka deployment: one Redis hash, written under a lease."""

import logging
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import cast

import redis

from .redis_client import describe_failure, make_redis
from .settings import RedisSettings
from .state.store import LeaseLostError, Store, StoreUnavailableError

log = logging.getLogger(__name__)

LEASE_SECONDS = 5.0
_STEP_BYTES = 100 << 20  # Redis serves nobody during a script, which takes about a second for this much
_PATIENT_SECONDS = 30
_LOST = "this master no longer holds the lease in Redis, or Redis has lost data"

# Each script checks the lease in the step that acts on it, and is harmless when run twice.
_IF_HOLDER = "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end "
# A Redis that comes back with older data may still hold the lease, but has counted fewer writes.
_IF_CURRENT = (
    _IF_HOLDER + "if tonumber(redis.call('HGET', KEYS[2], 'writes') or 0) < 0 + ARGV[2] then return 0 end "
)
_RENEW = _IF_CURRENT + "return redis.call('PEXPIRE', KEYS[1], ARGV[3])"
_RELEASE = _IF_HOLDER + "return redis.call('DEL', KEYS[1])"
# Each field comes with its value; an empty value deletes it.
_WRITE = _IF_CURRENT + (
    "for i = 3, #ARGV, 2 do if ARGV[i + 1] == '' then redis.call('HDEL', KEYS[2], ARGV[i]) "
    "else redis.call('HSET', KEYS[2], ARGV[i], ARGV[i + 1]) end end "
    "redis.call('HSET', KEYS[2], 'writes', ARGV[2] + 1) return 1"
)
# A write of several steps is made on a copy, KEYS[3], which takes the model's place once it has them all.
_COPY = _IF_CURRENT + "redis.call('UNLINK', KEYS[3]) redis.call('COPY', KEYS[2], KEYS[3]) return 1"
_SWAP = _IF_HOLDER + (
    "if redis.call('HGET', KEYS[3], 'writes') == ARGV[2] then "
    "redis.call('UNLINK', KEYS[2]) redis.call('RENAME', KEYS[3], KEYS[2]) end "
    "return redis.call('HGET', KEYS[2], 'writes') == ARGV[2]"
)


class RedisStore(Store):
    def __init__(self, settings: RedisSettings, lease_seconds: float = LEASE_SECONDS) -> None:
        self._redis, self._patient_redis = make_redis(settings), make_redis(settings, _PATIENT_SECONDS)
        self.keys = (f"{settings.name}:lease", f"{settings.name}:model")
        self.draft_key = f"{settings.name}:draft"
        self._lease_ms, self._renewal_seconds = int(lease_seconds * 1000), lease_seconds / 5
        self._token = ""
        self._writes = 0
        self.name = f"the Redis key {self.keys[1]}"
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
            if not self._redis.set(self.keys[0], token, nx=True, px=self._lease_ms):
                return False
            self._writes = int(cast(bytes | None, self._redis.hget(self.keys[1], "writes")) or 0)
            self._redis.delete(self.draft_key)  # of a master that died in a large write
        self._token, self._ended = token, threading.Event()
        threading.Thread(target=self._renew, args=(token, self._ended), name="lease", daemon=True).start()
        return True

    def release(self) -> None:
        self._ended.set()
        token, self._token = self._token, ""
        with suppress(StoreUnavailableError):  # the lease then runs out by itself
            self._run(_RELEASE, self.keys, token)

    def has_writer(self) -> bool:
        with self._reaching():
            return bool(self._redis.exists(self.keys[0]))

    def write(self, changes: Mapping[str, bytes | None]) -> None:
        steps, (lease, model), draft = _steps(changes), self.keys, self.draft_key
        if sum(map(len, filter(None, changes.values()))) <= _STEP_BYTES:
            self._change(_WRITE, self.keys, self._writes, *steps[0])
        else:
            with self._patiently():
                self._change(_COPY, (lease, model, draft), self._writes)
                for writes, fields in enumerate(steps, self._writes):
                    self._change(_WRITE, (lease, draft), writes, *fields)
                self._change(_SWAP, (lease, model, draft), self._writes + len(steps))
        self._writes += len(steps)

    def confirm_lease(self) -> None:
        """Raises LeaseLostError unless this is still the writer."""
        if not self._extend(self._token):
            raise LeaseLostError(_LOST)

    def read_all(self) -> dict[str, bytes]:
        with self._patiently(), self._reaching():
            fields = cast(dict[bytes, bytes], self._redis.hgetall(self.keys[1]))
        return {key.decode(): data for key, data in fields.items() if key != b"writes"}

    def read_many(self, keys: Sequence[str]) -> list[bytes | None]:
        """For the writer, it raises LeaseLostError rather than give anything but what it last wrote."""
        if not keys:
            return []
        token, writes = self._token, self._writes
        with self._reaching():
            if not token:
                return cast(list[bytes | None], self._redis.hmget(self.keys[1], list(keys)))
            with self._redis.pipeline(transaction=False) as both:
                both.hmget(self.keys[1], ["writes", *keys])
                both.get(self.keys[0])
                (counted, *parts), holder = both.execute()
        # Older or missing parts would otherwise reach the checkpoint, which is written before Redis is.
        if holder != token.encode() or int(counted or 0) < writes:
            raise LeaseLostError(_LOST)
        return cast(list[bytes | None], parts)

    def close(self) -> None:
        self._redis.close()
        self._patient_redis.close()

    def warn_if_forgetful(self) -> None:
        """Say so if Redis is set up in a way that can lose the model."""
        with suppress(redis.RedisError):  # managed services may forbid CONFIG
            for name, safe in (("maxmemory-policy", "noeviction"), ("appendonly", "yes")):
                config = cast(dict[str, str], self._redis.config_get(name))  # before Redis 7, one at a time
                if (found := config.get(name, safe)) != safe:
                    log.warning("Redis may lose the model: set its %s to %s, not %s", name, safe, found)

    def _renew(self, token: str, ended: threading.Event) -> None:
        # On its own thread, because one clustering can outlast the lease.
        while not ended.wait(self._renewal_seconds):
            with suppress(StoreUnavailableError):
                if not self._extend(token):
                    ended.set()

    def _extend(self, token: str) -> bool:
        return self._run(_RENEW, self.keys, token, str(self._writes), str(self._lease_ms))

    def _change(self, script: str, keys: Sequence[str], writes: int, *fields: bytes) -> None:
        if not self._run(script, keys, self._token, str(writes), *fields):
            raise LeaseLostError(_LOST)

    def _run(self, script: str, keys: Sequence[str], *arguments: str | bytes) -> bool:
        with self._reaching():
            return bool(self._redis.eval(script, len(keys), *keys, *arguments))

    @contextmanager
    def _patiently(self) -> Iterator[None]:
        """A longer timeout and lease, for a call that may keep Redis from hearing the renewals."""
        usual = self._redis, self._lease_ms
        self._redis, self._lease_ms = self._patient_redis, 1000 * _PATIENT_SECONDS
        try:
            if self._token:
                self._extend(self._token)
            yield
        finally:
            self._redis, self._lease_ms = usual

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            raise StoreUnavailableError(f"Redis at {self.address} {describe_failure(error)}") from error


def _steps(changes: Mapping[str, bytes | None]) -> list[list[bytes]]:
    """The fields and values of each call of `_WRITE`."""
    steps: list[list[bytes]] = [[]]
    size = 0
    for key, data in changes.items():
        value = data or b""
        if size and size + len(value) > _STEP_BYTES:
            steps.append([])
            size = 0
        steps[-1] += key.encode(), value
        size += len(value)
    return steps
