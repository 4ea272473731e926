"""Export, import and reset."""

import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from d3cas.errors import InputError, StateError
from d3cas.parameters import Parameters
from d3cas.results import Event
from d3cas.snapshot import Snapshot

from ...common import wire
from ...common.catalogue import Catalogue
from ...common.records import Records
from ...common.store import Part, Parts, Segments, Status
from ...offline_master.alerts import newest
from ...offline_master.core import State, following
from ...offline_master.members import MemberPool
from ...offline_master.rebuild import as_date
from ...offline_master.reports import Bookmark
from ..operate import TargetSettings
from .targets import Deployment, Folder, open_target

Ask = Callable[[str], None]


class Export(msgspec.Struct, frozen=True):
    source: str  # tells whether an import goes back to where the model came from
    at: float
    state: State
    snapshot: Snapshot
    events: list[Event]
    segments: dict[str, bytes]  # those that the state names


def export_model(settings: TargetSettings, file: Path) -> str:
    with open_target(settings) as target:
        current = target.read()
        state, snapshot = current.decode("state", State), current.snapshot()
        if state is None or snapshot is None:
            raise StateError(f"{target.name} holds no model yet")
        snapshot, names = following(snapshot, current.status()), sorted(state.past.segments)
        found = zip(names, target.store.read_segments(names), strict=True)
        segments = {name: data for name, data in found if data is not None}
        export = Export(target.source, time.time(), state, snapshot, current.events(), segments)
    _write_new(file, wire.encode(export))
    return f"Exported {state.model.points_seen} points in {len(snapshot.clusters)} clusters to {file}."


def import_model(settings: TargetSettings, file: Path, ask: Ask) -> str:
    export = wire.decode(file.read_bytes(), Export, str(file))
    with open_target(settings, create=True) as target:
        current = target.lock()
        published = current.status()
        if (
            published.points_seen
            and published.meaning
            and (other := export.state.meaning.differences(published.meaning))
        ):
            raise StateError(
                f"{file} was built with {other}: run `d3cas reset` first if you mean to change that"
            )
        bookmarks, then = _going_on(target, export.state)
        ask(
            f"This replaces the {published.points_seen} points of {target.name} with the "
            f"{export.state.model.points_seen} exported at {as_date(export.at)}. {then}"
        )
        snapshot = export.snapshot
        if export.source != target.source:  # its ids may have named other clusters here
            snapshot = _renumbered(snapshot, published.next_id)
        state = msgspec.structs.replace(export.state, bookmarks=bookmarks)
        note = f"imported the model of {as_date(export.at)}"
        target.commit(
            _replacing(current, state, snapshot, note, export.events), _only(target, export.segments)
        )
    return (
        f"Imported {state.model.points_seen} points in {len(snapshot.clusters)} clusters into {target.name}."
    )


def reset_model(settings: TargetSettings, ask: Ask) -> str:
    with open_target(settings) as target:
        current = target.lock()
        if (meaning := (published := current.status()).meaning) is None:
            raise StateError(f"{target.name} holds no model, so there is nothing to reset")
        ask(f"This forgets the {published.points_seen} points and all the clusters of {target.name}.")
        state = empty_state(meaning, target.present().saved() if isinstance(target, Deployment) else {})
        target.commit(_replacing(current, state, state.model.snapshot, "reset", []), _only(target, {}))
    return f"Reset {target.name}. Ids, versions and event numbers go on from where they were."


def empty_state(meaning: wire.Meaning, bookmarks: dict[str, bytes]) -> State:
    parameters = msgspec.convert({"metric": meaning.metric, "scale": meaning.scale}, Parameters)
    none = Records.empty(meaning.dimensions)
    model = meaning.model_class(parameters, meaning.dimensions, meaning.axes)
    return State(meaning, model.state(), 0, bookmarks, none, none)


def _going_on(target: Folder | Deployment, state: State) -> tuple[dict[str, bytes], str]:
    """Where an imported model takes up the input, and that in words."""
    if isinstance(target, Folder):
        return {name: mark for name, mark in state.bookmarks.items() if name != "kafka"}, ""
    dropped = target.dropped_since(Bookmark.among(state.bookmarks))
    if dropped is None:
        start = target.present() if target.checkpoints.head.parts else Bookmark()
        return start.saved(), "It goes on with the points that come next."
    loss = f" Kafka has dropped {dropped} offsets of them, whose points will be missing." if dropped else ""
    return state.bookmarks, f"The master will then merge the summaries since that time.{loss}"


def _only(target: Folder | Deployment, segments: dict[str, bytes]) -> Segments:
    return Segments(segments, frozenset(target.store.segment_names()).difference(segments))


def _renumbered(snapshot: Snapshot, first: int) -> Snapshot:
    labels = np.where(snapshot.labels < 0, -1, snapshot.labels + first)
    return replace(
        snapshot,
        clusters=[replace(cluster, id=cluster.id + first) for cluster in snapshot.clusters],
        regions=replace(snapshot.regions, labels=labels),
        next_id=snapshot.next_id + first,
        topics=snapshot.topics and replace(snapshot.topics, labels=labels),
    )


def _replacing(
    current: Parts, state: State, snapshot: Snapshot, note: str, past: list[Event]
) -> dict[Part, bytes]:
    """The commit that puts another model in the place of the current one."""
    published, now = current.status(), time.time()
    snapshot = following(snapshot, published)
    if published.next_event or not past:
        past, events = current.events(), _deaths_and_births(current.snapshot(), snapshot, now)
    else:  # nothing was ever told here, so the model brings its own past
        events = []
    snapshot = replace(
        snapshot, version=snapshot.version + 1, events=events, next_event=snapshot.next_event + len(events)
    )
    status = Status(
        version=snapshot.version,
        points_seen=state.model.points_seen,
        points_rejected=state.rejected,
        clock=snapshot.as_of,
        committed_at=now,
        meaning=state.meaning,
        serial=published.serial + 1,
        next_id=snapshot.next_id,
        next_event=snapshot.next_event,
        skipped=state.skipped,
        recovery=f"{as_date(now)}: {note}",
    )
    members = MemberPool(state.meaning.metric, state.labelled, state.unlabelled).label(snapshot)
    return {
        "state": wire.encode(state),
        "snapshot": wire.encode(snapshot),
        "events": wire.encode(newest(past + events)),
        "members": wire.encode(members),
        "catalogue": wire.encode(Catalogue()),  # the next master lists the state's segments
        "status": wire.encode(status),
        "version": str(snapshot.version).encode(),
    }


def _deaths_and_births(old: Snapshot | None, new: Snapshot, now: float) -> list[Event]:
    """So that those who follow the events still know which clusters there are."""
    before, after = ({one.id: one.weight for one in side.clusters} if side else {} for side in (old, new))
    return [
        Event(
            sequence,
            new.version + 1,
            "birth" if id_ in after else "death",
            [id_],
            new.as_of or now,
            (before | after)[id_],
        )
        for sequence, id_ in enumerate(sorted(before.keys() ^ after.keys()), new.next_event)
    ]


def _write_new(file: Path, data: bytes) -> None:
    """It holds sampled records, so only its owner may read it."""
    try:
        descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise InputError(f"{file} exists already: choose another name") from None
    try:
        with os.fdopen(descriptor, "wb") as output:
            output.write(data)
            output.flush()
            os.fsync(descriptor)
    except BaseException:
        file.unlink()
        raise
