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
from d3cas_services.common.state.store import Parts
from d3cas_services.common.wire.bundle import Bundle
from d3cas_services.common.wire.records import Records
from d3cas_services.offline_master import Master
from tests.access.fuzzing import assert_refused_or_harmless, budget, damaged
from tests.gateway.serving import blobs

MARK, HEAD = 4, 8  # bytes before the checksum, and before the body


@dataclass
class Saved:
    settings: EngineSettings
    file: Path
    content: bytes
    parts: dict
    report: bytes

    def _repr_pretty_(self, printer, _):
        printer.text("saved")


@pytest.fixture(scope="module", params=[[""], ["a", "b"]], ids=["ungrouped", "grouped"])
def saved(tmp_path_factory, request):
    """Every group has a state, and rows in the inbox."""
    settings = EngineSettings(fields="x,y", eps=1, min_weight=3, group_by="g" if request.param[0] else None)
    folder = tmp_path_factory.mktemp("state")
    store, summariser = FileStore(folder), Summariser(settings.parameters(), 2)
    assert store.acquire()
    master = Master(settings, store)
    summariser.add(points := np.array(blobs(6)), times := np.full(18, 1.9e9))
    summary, records = summariser.flush(), Records(points[:2], times[:2], [b"1", b"2"], [b"{}"] * 2)
    bundle = Bundle.join([Bundle.of(summary, records, group=group) for group in request.param])
    report = wire.encode(wire.Report(master.meaning, bundle=bundle))
    master.merge(bundle)
    master.advance(1.9e9)
    master.cluster()
    master.merge(bundle)
    master.commit()
    parts = store.read_all()
    store.release()
    file = folder / "state.d3cas"
    return Saved(settings, file, file.read_bytes(), parts, report)


def resealed(data):
    """With a checksum that fits, so that the damage reaches the readers behind it."""
    return data[:MARK] + zlib.crc32(data[HEAD:]).to_bytes(4, "big") + data[HEAD:]


def carry_on(master):
    master.advance(1.9e9 + 1)
    master.cluster()
    master.changes()
    for group in master.groups.roster.slots:
        assert len(master.groups.snapshot_of(group).assign(np.zeros((1, 2)))[0]) == 1


@budget(100)
@given(st.data())
def test_a_damaged_state_file_gives_no_wrong_part_and_is_left_as_it_was(saved, data):
    content = data.draw(damaged([saved.content]).filter(lambda content: content != saved.content))
    assert_refused_or_harmless(saved.file, content, saved.parts)


@budget(200)
@given(st.data())
def test_a_part_damaged_behind_its_checksum_is_used_or_refused(saved, data):
    part = data.draw(st.sampled_from(sorted(saved.parts)))
    store = Parts(saved.parts | {part: resealed(data.draw(damaged([saved.parts[part]])))}, "the store")
    with suppress(StateError):
        for entry in store.groups():
            store.of(entry.name).brief(), store.of(entry.name).members()
        carry_on(Master(saved.settings, store))


@budget(150)
@given(st.data())
def test_a_report_damaged_behind_its_checksum_is_merged_or_refused(saved, data):
    message = resealed(data.draw(damaged([saved.report])))
    master = Master(saved.settings, Parts(saved.parts, "the store"))
    with suppress(StateError, InputError):
        report = wire.decode(message, wire.Report)
        master.merge(report.bundle, report.rejected)
    carry_on(master)
