"""The records of the rejected topic."""

import json

from confluent_kafka import Message

from ..common.decoding import Rejection

EXCERPT_LENGTH = 2000  # so that the record of any message fits in a message


def rejection_record(message: Message, rejection: Rejection) -> bytes:
    value = message.value()
    record = {
        "reason": rejection.reason[:EXCERPT_LENGTH],
        "group": rejection.group,
        "topic": message.topic(),
        "partition": message.partition(),
        "offset": message.offset(),
        "points": rejection.points,
        "key": _excerpt(message.key()),
        "value": _excerpt(value),
        "size": len(value or b""),
    }
    return json.dumps(record).encode()


def _excerpt(data: bytes | None) -> str | None:
    return None if data is None else data[:EXCERPT_LENGTH].decode(errors="backslashreplace")
