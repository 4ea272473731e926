"""Seeded fuzzing. FUZZ_SCALE=100 in the environment tries a hundred times as many inputs."""

import os
from contextlib import suppress

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from d3cas.errors import StateError
from d3cas_services.common import wire
from d3cas_services.common.file_store import FileStore

_WORDS = [
    b"[",
    b"]",
    b"{",
    b"}",
    b",",
    b'"',
    b"\n",
    b"\0",
    b"\xff",
    b"-",
    b"1e999",
    b"NaN",
    b"null",
    b"\\ud800",
]
_WORDS += [b"\xff\xff\xff\x7f", b"\xef\xbb\xbf", b"9" * 30, b"\xc0", b"\x90", b"\x7f\xf0"]


def budget(examples):
    return settings(
        max_examples=examples * int(os.environ.get("FUZZ_SCALE", 1)),
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


@st.composite
def damaged(draw, samples):
    """A sound sample with a few bytes overwritten, put in or cut out."""
    data = bytearray(samples[draw(st.integers(0, len(samples) - 1))])
    for _ in range(draw(st.integers(0, 3))):
        at = draw(st.integers(0, len(data)))
        new = draw(st.binary(min_size=1, max_size=2) | st.sampled_from(_WORDS))
        old = draw(st.sampled_from([len(new)] * 5 + [0, 7, len(data)]))
        data[at : at + old] = new
    return bytes(data)


def assert_refused_or_harmless(file, content, parts):
    """SQLite's pages have unused room, so not all damage shows. But no part may be wrong or missing."""
    file.write_bytes(content)
    store = FileStore(file.parent)
    with suppress(StateError):
        assert store.acquire()
        for sound, found in zip(parts.values(), store.read_many(list(parts)), strict=True):
            assert found is not None
            if found != sound:
                wire.decode(found, object)
                raise AssertionError("a changed part was believed")
    store.release()
    assert file.read_bytes() == content
