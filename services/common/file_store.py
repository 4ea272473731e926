"""The store of `d3cas up`: a locked folder, with one file that is replaced whole and one for each segment."""

import fcntl
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from d3cas.errors import StateError

from . import wire
from .store import LeaseLostError, Part, Segments, Store, StoreUnavailableError


class FileStore(Store):
    """Reads come from memory once the folder is acquired, and are safe beside a write on another thread."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file = folder / "state.d3cas"
        self._segments = folder / "segments"
        self._lock: int | None = None  # the open folder
        self._parts: dict[str, bytes] = {}

    def acquire(self) -> bool:
        try:
            self._segments.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(self._folder, os.O_RDONLY)
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._parts = self._load()
        except BlockingIOError:
            self.release()
            return False
        except OSError as error:
            self.release()
            raise StoreUnavailableError(f"cannot keep state in {self._folder}: {error.strerror}") from error
        except StateError:
            self.release()
            raise
        return True

    def release(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def has_writer(self) -> bool:
        return self._lock is not None

    def write(self, parts: Mapping[Part, bytes], segments: Segments | None = None) -> None:
        if self._lock is None:
            raise LeaseLostError(f"this process does not hold the lock on {self._folder}")
        added, dropped = segments or Segments()
        merged = self._parts | {str(name): data for name, data in parts.items()}
        self._replace(self._segments, added)  # first, so that the state never names one that is missing
        self._replace(self._folder, {self._file.name: wire.encode(merged)})
        self._parts = merged
        for name in dropped:
            with suppress(OSError):  # the next writer finds it again
                (self._segments / name).unlink()

    def segment_names(self) -> list[str]:
        return [path.name for path in self._segments.glob("*")]

    def read_segments(self, names: Sequence[str]) -> list[bytes | None]:
        found: list[bytes | None] = [None] * len(names)
        for place, name in enumerate(names):
            with suppress(FileNotFoundError):
                found[place] = (self._segments / Path(name).name).read_bytes()
        return found

    def _replace(self, folder: Path, files: Mapping[str, bytes]) -> None:
        if not files:
            return
        draft = self._file.with_suffix(".tmp")
        try:
            for name, data in files.items():
                with draft.open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(folder / Path(name).name)
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)  # a rename is durable only once its folder is
            finally:
                os.close(descriptor)
        except OSError as error:
            with suppress(OSError):
                draft.unlink()
            raise StoreUnavailableError(f"cannot write {self._file}: {error.strerror}") from error

    def read(self, part: Part) -> bytes | None:
        return (self._load() if self._lock is None else self._parts).get(part)

    def _load(self) -> dict[str, bytes]:
        if not self._file.exists():
            return {}
        try:
            return wire.decode(self._file.read_bytes(), dict[str, bytes], str(self._file))
        except wire.NewerFormatError:
            raise
        except StateError as damage:
            raise StateError(f"{damage}; restore it from a backup, or move it away to start afresh") from None
