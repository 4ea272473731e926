"""What we wrote ourselves and read back, damaged: it is read, or refused with a StateError."""

import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from d3cas.errors import InputError, StateError
from d3cas.summariser import Summariser
from d3cas_services.common import wire
from d3cas_services.common.file_store import FileStore
from d3cas_services.common.settings import EngineSettings
from d3cas_services.common.store import Parts
from d3cas_services.offline_master import Master
from tests.access.fuzzing import budget, damaged
from tests.gateway.serving import blobs

SETTINGS = EngineSettings(fields="x,y", eps=1, min_weight=3)
MARK, HEAD = 4, 8  # bytes before the checksum, and before the body


@dataclass
class Saved:
    file: Path
    content: bytes
    parts: dict
    report: bytes

    def _repr_pretty_(self, printer, _):
        printer.text("saved")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("state")
    store, summariser = FileStore(folder), Summariser(SETTINGS.parameters(), 2)
    assert store.acquire()
    master = Master(SETTINGS, store)
    summariser.add(np.array(blobs(6)), np.full(18, 1.9e9))
    summary = summariser.flush()
    report = wire.encode(wire.Report(master.meaning, micro_clusters=summary))
    master.merge(summary)
    master.advance(1.9e9)
    master.cluster()
    master.commit()
    parts = store.read_all()
    store.release()
    file = folder / "state.d3cas"
    return Saved(file=file, content=file.read_bytes(), parts=parts, report=report)


def resealed(data):
    """With a checksum that fits, so that the damage reaches the readers behind it."""
    return data[:MARK] + zlib.crc32(data[HEAD:]).to_bytes(4, "big") + data[HEAD:]


def carry_on(master):
    master.advance(1.9e9 + 1)
    master.cluster()
    master.changes()
    assert len(master.model.snapshot.assign(np.zeros((1, 2)))[0]) == 1


@budget(200)
@given(st.data())
def test_a_damaged_state_file_is_refused_and_left_as_it_was(saved, data):
    content = data.draw(damaged([saved.content]).filter(lambda content: content != saved.content))
    saved.file.write_bytes(content)
    with pytest.raises(StateError):
        FileStore(saved.file.parent).acquire()
    assert saved.file.read_bytes() == content


@budget(300)
@given(st.data())
def test_a_part_damaged_behind_its_checksum_is_used_or_refused(saved, data):
    part = data.draw(st.sampled_from(sorted(saved.parts)))
    store = Parts(saved.parts | {part: resealed(data.draw(damaged([saved.parts[part]])))}, "the store")
    with suppress(StateError):
        store.version()
        store.members()
        carry_on(Master(SETTINGS, store))


@budget(200)
@given(st.data())
def test_a_report_damaged_behind_its_checksum_is_merged_or_refused(saved, data):
    message = resealed(data.draw(damaged([saved.report])))
    master = Master(SETTINGS, Parts(saved.parts, "the store"))
    with suppress(StateError, InputError):
        report = wire.decode(message, wire.Report)
        master.merge(report.micro_clusters, report.rejected, report.records)
    carry_on(master)
