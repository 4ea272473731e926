"""The two places where a model lives, behind the few calls that the commands need."""

import fcntl
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from msgspec.structs import replace

from d3cas.errors import D3CASError, InputError, StateError

from ...common import kafka, wire
from ...common.file_store import FileStore
from ...common.redis_store import RedisStore
from ...common.settings import UpSettings
from ...common.state.store import Changes, Parts, part_and_group
from ...common.topic_reading import watermarks
from ...offline_master.checkpoints import Checkpoints, Head
from ...offline_master.clock import PartitionClock
from ...offline_master.ledger import Ledger
from ...offline_master.outputs import Publisher
from ...offline_master.reports import Bookmark, ReportReader, summaries_id
from ...offline_master.service import TOPICS
from ...offline_master.transactions import KafkaUnavailableError, Outlet, reaching
from ...offline_master.turns.groups import Turn
from .settings import TargetSettings

_PATIENCE_SECONDS = 30


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self.store = path, FileStore(path)
        self.name = f"the folder {path}"

    @property
    def source(self) -> str:
        return str(self.path.resolve())

    def in_use(self) -> bool:
        folder = os.open(self.path, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        finally:
            os.close(folder)
        return False

    def read(self) -> Parts:
        return Parts(self.store.read_all(), self.name)

    def lock(self) -> Parts:
        if not self.store.acquire():
            raise D3CASError(f"`d3cas up` is using {self.path}: stop it first; nothing was changed")
        return self.read()

    def commit(self, changes: Changes, _turns: list[Turn]) -> None:
        self.store.write(changes)

    def close(self) -> None:
        self.store.release()


class Deployment:
    def __init__(self, settings: TargetSettings) -> None:
        self.settings, self.name = settings, f"the deployment {settings.name}"
        self._stack = ExitStack()
        self.store = self._stack.enter_context(closing(RedisStore(settings)))
        self.checkpoints = self._stack.enter_context(closing(Checkpoints(settings)))
        self._give_up = threading.Event()

    @property
    def source(self) -> str:
        return summaries_id(self.settings)

    def in_use(self) -> bool:
        return self.store.has_writer()

    def read(self) -> Parts:
        """The newest of Redis and the checkpoint."""
        self.checkpoints.load()
        stored = Parts(self.store.read_all(), self.store.name)
        return Parts(stored.held | self.checkpoints.lacking_in(stored), self.store.name)

    def lock(self) -> Parts:
        """Become the master. A master that starts meanwhile waits as a standby."""
        if not self.store.acquire():
            raise D3CASError(
                f"a master of {self.settings.name} is running: stop every master, standbys too (workers and "
                "the API can stay); nothing was changed"
            )
        self._stack.callback(self.store.release)
        if missing := kafka.ensure_topics(self.settings, *TOPICS):
            raise KafkaUnavailableError(f"cannot reach {missing}")
        self._outlet = self._stack.enter_context(closing(Outlet(self.settings, self._give_up, self._on_wait)))
        self._outlet.open()
        self.store.confirm_lease()
        try:
            current = self.read()
            for entry in current.groups():
                current.of(entry.name).snapshot(), current.of(entry.name).events()
        except wire.NewerFormatError:
            raise
        except StateError as damage:
            if not self.checkpoints.head.checkpoint:
                raise
            print(f"{damage}; going by the checkpoint in Kafka", file=sys.stderr)
            nothing = Parts(dict.fromkeys(self.store.read_all()), self.store.name)
            return Parts(nothing.held | self.checkpoints.lacking_in(nothing), "the checkpoint")
        return current

    def dropped_since(self, bookmark: Bookmark) -> int | None:
        """The offsets of summaries that Kafka has dropped since; None for a bookmark from elsewhere."""
        consumer = kafka.make_consumer(self.settings, self.settings.worker_group)
        with closing(consumer), reaching(self.settings):
            low, high = watermarks(consumer, self.settings.topic("micro-clusters"))
        return (
            max(0, low - bookmark.offset)
            if bookmark.topic == self.source and bookmark.offset <= high
            else None
        )

    def present(self) -> Bookmark:
        """Where the workers stand now: past all their summaries, and not within a flush."""
        start = self.checkpoints.head.bookmark
        if self.dropped_since(start) is None:
            start = Bookmark()
        clock, heard_at = PartitionClock(start.progress), time.monotonic()
        with closing(ReportReader(self.settings, start)) as reader:
            while not reader.reached_end or reader.open_flushes:
                for report in reader.read(kafka.POLL_SECONDS):
                    clock.record(report.progress)
                    heard_at = time.monotonic()
                if time.monotonic() - heard_at > _PATIENCE_SECONDS:
                    raise KafkaUnavailableError("Kafka does not hand over the summaries; nothing was changed")
            clock.pass_over(reader.passed)
            # The times belong to the model that is being replaced.
            progress = tuple(
                wire.Progress(key, one.offset, float("-inf")) for key, one in clock.progress.items()
            )
            return Bookmark(reader.offset, progress, start.assigning, topic=reader.topic_id)

    def commit(self, changes: Changes, turns: list[Turn], head: Head | None = None) -> None:
        """Without a `head`, the model's past is cut off: no restore can go back beyond this."""
        model, publisher = Parts(changes, self.store.name, self.store), Publisher(self.settings)
        bookmark = Bookmark.among(wire.decode(changes["ledger"], Ledger).bookmarks)
        for turn in turns:
            publisher.add_snapshot(*turn)
        for key, data in changes.items():
            part, group = part_and_group(key)
            if part == "snapshot" and data is None:  # or workers would go on assigning to its clusters
                publisher.forget(group, has_regions=bookmark.assigning)
        self.store.confirm_lease()
        pieces = self.checkpoints.head.pieces
        self.checkpoints.head = replace(head or Head(from_start=False), checkpoint=None, pieces=pieces)
        with self._outlet.transaction():
            publisher.send(self._outlet)
            self.checkpoints.write(self._outlet, changes, model, bookmark, whole=True)
        try:
            self.store.write(changes)
        except D3CASError as error:
            print(f"{error}; Kafka has the change, and the next master will apply it", file=sys.stderr)

    def close(self) -> None:
        self._stack.close()

    def _on_wait(self, is_moving: bool) -> None:
        """Unlike a master, a command does not sit out an outage."""
        if not is_moving:
            self._give_up.set()


@contextmanager
def open_target(settings: TargetSettings, *, create: bool = False) -> Iterator[Folder | Deployment]:
    """With no word of Kafka or Redis, it is the default folder of `d3cas up`, if that is there."""
    folder, usual = settings.state_dir, UpSettings.model_fields["state_dir"].default
    if folder is None and usual.is_dir() and not {"kafka", "redis", "name"} & settings.model_fields_set:
        folder = usual
    if folder is not None and not create and not folder.is_dir():
        raise InputError(f"there is no state folder at {folder}")
    target = Deployment(settings) if folder is None else Folder(folder)
    with closing(target):
        yield target
