"""What a search answers with over HTTP."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Hit:
    """A document's number in order of arrival, score from 0 to 1, start, and topic now or -1."""

    number: int
    id: str | int | float | None
    time: float
    score: float
    text: str
    topic: int
