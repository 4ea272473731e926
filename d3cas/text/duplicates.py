"""The near copies among some texts."""

from collections.abc import Iterable, Iterator

import numpy as np

from ..arrays import Ints
from .checks import each_text
from .linking import Links
from .signatures import sign
from .tokens import MAX_CHARACTERS, tokenise

_CHARACTERS_AT_ONCE, _TEXTS_AT_ONCE = 200_000, 1_000


def find_duplicates(texts: Iterable[str]) -> Ints:
    """For each text, an id that its near copies share, or -1 if it has none. Such a set is a campaign.

    Ids count from 0, by their first text. Copies may differ in names, numbers, links and a few words.
    A text with no words has no copy. A generator is read a part at a time, and its texts are not kept.

    >>> find_duplicates([
    ...     "Ann, your parcel 4411 is waiting at the depot: pay at http://a.example/x",
    ...     "Lunch is at noon",
    ...     "Bob, your parcel 9052 is waiting at the depot: pay at http://b.example/y",
    ... ]).tolist()
    [0, -1, 0]
    """
    parts = [sign(tokenise(batch)) for batch in _batches(texts)]
    links = Links(sum(map(len, parts)))
    for part in parts:
        links.add(part)
    groups = links.groups()
    copied = np.bincount(groups) > 1
    return np.asarray(np.where(copied, copied.cumsum() - 1, -1)[groups])


def _batches(texts: Iterable[str]) -> Iterator[list[str]]:
    batch, characters = [], 0
    for text in each_text(texts):
        batch.append(text[:MAX_CHARACTERS])
        characters += len(text)
        if characters >= _CHARACTERS_AT_ONCE or len(batch) == _TEXTS_AT_ONCE:
            yield batch
            batch, characters = [], 0
    yield batch
