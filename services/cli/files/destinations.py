"""Where `produce` sends messages. Each destination counts what was accepted, and notes what was not."""

import time

from confluent_kafka import KafkaError, KafkaException, Message

from d3cas.errors import D3CASError

from ...client.over_http import Api
from ...common.kafka import ensure_topics, make_producer, send
from ...common.replies import Receipt
from .messages import Messages
from .report import Faults, say
from .settings import ProduceSettings

_PATIENCE_SECONDS = 30
_BODY_BYTES = 4 << 20
_LINES = {"content-type": "application/x-ndjson"}


class KafkaDestination:
    def __init__(self, settings: ProduceSettings, rejected: Faults) -> None:
        _wait_for_topic(settings)
        self.accepted = 0
        self._topic, self._rejected = settings.topic("points"), rejected
        self._failure: KafkaError | None = None
        self._producer = make_producer(
            settings, {"on_delivery": self._count, "message.timeout.ms": _PATIENCE_SECONDS * 1000}
        )

    def __str__(self) -> str:
        return f"the topic {self._topic}"

    def send(self, batch: Messages) -> None:
        columns = (batch["row"], batch["key"], batch["json"].cast("binary"))
        for row, key, message in zip(*(column.to_pylist() for column in columns), strict=True):
            try:
                send(self._producer, self._topic, message, key=key)
            except KafkaException as error:
                if error.args[0].code() == KafkaError.MSG_SIZE_TOO_LARGE:
                    self._rejected.add({row: "it is larger than a Kafka message may be"})
                else:
                    self._failure = error.args[0]
            self._check()
        self._producer.poll(0)

    def close(self) -> None:
        self._producer.flush()
        self._check()

    def _count(self, error: KafkaError | None, _: Message) -> None:
        self.accepted += error is None
        self._failure = self._failure or error

    def _check(self) -> None:
        if self._failure is not None:
            raise D3CASError(f"Kafka did not take every row: {self._failure.str()}")


def _wait_for_topic(settings: ProduceSettings) -> None:
    deadline, said = time.monotonic() + _PATIENCE_SECONDS, False
    while missing := ensure_topics(settings, "points"):
        if time.monotonic() > deadline:
            raise D3CASError(f"gave up waiting for {missing}")
        if not said:
            say(f"Waiting for {missing}. To send to `d3cas up` instead, give --api http://127.0.0.1:8000.")
            said = True
        time.sleep(0.5)


class ApiDestination:
    def __init__(self, settings: ProduceSettings, rejected: Faults) -> None:
        self.accepted = 0
        self._rejected = rejected
        url = str(settings.api).rstrip("/").removesuffix("/v1/points")
        token = settings.api_token.get_secret_value() if settings.api_token else None
        self._api = Api(url, token, 4 * _PATIENCE_SECONDS)
        self._wait_until_ready()

    def __str__(self) -> str:
        return self._api.name

    def send(self, batch: Messages) -> None:
        rows, messages = batch["row"].to_pylist(), batch["json"].cast("binary").to_pylist()
        step = max(1, _BODY_BYTES // max(map(len, messages), default=1))
        for start in range(0, len(messages), step):
            body = b"\n".join(messages[start : start + step])
            receipt = self._api.ask(Receipt, "POST", "v1/points", writes=True, content=body, headers=_LINES)
            self.accepted += receipt.accepted
            self._rejected.add({rows[start + one.index]: one.reason for one in receipt.reasons})
            self._rejected.count += receipt.rejected - len(receipt.reasons)

    def close(self) -> None:
        self._api.close()

    def _wait_until_ready(self) -> None:
        """It may have been started just now. If it never answers, the first request says why."""
        deadline, said = time.monotonic() + _PATIENCE_SECONDS, False
        while time.monotonic() < deadline and not self._api.is_ready():
            if not said:
                say(f"Waiting for {self}.")
                said = True
            time.sleep(0.2)
