"""Kafka and Redis together."""

from collections.abc import Mapping
from pathlib import Path

from .kafka import Kafka
from .redis import Redis


class Stack:
    """Both servers under one folder. As a context manager it starts them, and ends them on leaving."""

    def __init__(
        self,
        folder: Path,
        *,
        kafka: Mapping[str, str] | None = None,
        redis: Mapping[str, str] | None = None,
        detach: bool = False,
    ):
        self.kafka = Kafka(folder / "kafka", kafka, detach=detach)
        self.redis = Redis(folder / "redis", redis, detach=detach)

    @property
    def env(self) -> dict[str, str]:
        """The variables that point the services at this stack."""
        return {"D3CAS_KAFKA": self.kafka.address, "D3CAS_REDIS": self.redis.address}

    def up(self) -> None:
        """Start whichever server is not running. A failure leaves none that this call started."""
        stopped = [server for server in (self.redis, self.kafka) if not server.running]
        try:
            self.redis.start()
            self.kafka.start()
        except BaseException:
            for server in stopped:
                server.kill()
            raise

    def down(self) -> None:
        self.kafka.stop()
        self.redis.stop()

    def __enter__(self) -> "Stack":
        self.up()
        return self

    def __exit__(self, *exception: object) -> None:
        self.down()
