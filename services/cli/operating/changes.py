"""Export, import and reset."""

import os
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from d3cas.errors import InputError, StateError

from ...common import wire
from ...common.state.store import Parts, part_and_group
from ...offline_master.ledger import Ledger
from ...offline_master.rebuild import as_date
from ...offline_master.reports import Bookmark
from .replacing import Replacement
from .settings import TargetSettings
from .targets import Deployment, Folder, open_target

Ask = Callable[[str], None]

_MADE_AGAIN = ("groups", "brief", "members", "catalogue", "rates", "shelf")


class Export(msgspec.Struct, frozen=True):
    source: str  # tells whether an import goes back to where the model came from
    at: float
    parts: dict[str, bytes]


def export_model(settings: TargetSettings, file: Path) -> str:
    with open_target(settings) as target:
        current = target.read()
        if (ledger := current.decode("ledger", Ledger)) is None:
            raise StateError(f"{target.name} holds no model yet")
        parts = {key: data for key, data in current.held.items() if data}
        wanted = {key: data for key, data in parts.items() if part_and_group(key)[0] not in _MADE_AGAIN}
        export = Export(target.source, time.time(), wanted)
    _write_new(file, wire.encode(export))
    clusters = sum(entry.clusters for entry in current.groups() or ledger.entries)
    return f"Exported {ledger.points_seen} points in {clusters} clusters to {file}."


def import_model(settings: TargetSettings, file: Path, ask: Ask) -> str:
    export = wire.decode(file.read_bytes(), Export, str(file))
    model = Parts(export.parts, str(file))
    if (ledger := model.decode("ledger", Ledger)) is None:
        raise StateError(f"{file} holds no model")
    with open_target(settings, create=True) as target:
        current = target.lock()
        published = current.status()
        if (
            published.points_seen
            and published.meaning
            and (other := ledger.meaning.differences(published.meaning))
        ):
            raise StateError(
                f"{file} was built with {other}: run `d3cas reset` first if you mean to change that"
            )
        ledger.bookmarks, then = _going_on(target, ledger.bookmarks)
        ask(
            f"This replaces the {published.points_seen} points of {target.name} with the "
            f"{ledger.points_seen} exported at {as_date(export.at)}. {then}"
        )
        first_id = (
            0 if export.source == target.source else published.next_id
        )  # or ids may name other clusters
        replacement = Replacement(current, ledger, model, first_id)
        target.commit(replacement.changes(f"imported the model of {as_date(export.at)}"), replacement.turns)
    clusters = sum(entry.clusters for entry in ledger.entries)
    return f"Imported {ledger.points_seen} points in {clusters} clusters into {target.name}."


def reset_model(settings: TargetSettings, ask: Ask) -> str:
    with open_target(settings) as target:
        current = target.lock()
        if (meaning := (published := current.status()).meaning) is None:
            raise StateError(f"{target.name} holds no model, so there is nothing to reset")
        ask(f"This forgets the {published.points_seen} points and all the clusters of {target.name}.")
        bookmarks = target.present().saved() if isinstance(target, Deployment) else {}
        replacement = Replacement(current, Ledger(meaning, bookmarks=bookmarks), Parts({}, "no model"))
        target.commit(replacement.changes("reset"), replacement.turns)
    return f"Reset {target.name}. Ids, versions and event numbers go on from where they were."


def _going_on(target: Folder | Deployment, bookmarks: dict[str, bytes]) -> tuple[dict[str, bytes], str]:
    """Where an imported model takes up the input, and that in words."""
    if isinstance(target, Folder):
        return {name: mark for name, mark in bookmarks.items() if name != "kafka"}, ""
    dropped = target.dropped_since(Bookmark.among(bookmarks))
    if dropped is None:
        start = target.present() if target.checkpoints.head.checkpoint else Bookmark()
        return start.saved(), "It goes on with the points that come next."
    loss = f" Kafka has dropped {dropped} offsets of them, whose points will be missing." if dropped else ""
    return bookmarks, f"The master will then merge the summaries since that time.{loss}"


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
