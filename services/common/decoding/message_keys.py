"""How a batch's rows find the Kafka keys of their messages."""

from collections.abc import Callable

KeyOf = Callable[[int], bytes | None]  # a message's Kafka key, by its index


def no_key(_index: int) -> None:
    return None
