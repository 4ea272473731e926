"""The store of `d3cas up`: an SQLite file in a locked folder."""

import fcntl
import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from d3cas.errors import StateError

from .state.store import LeaseLostError, Store, StoreUnavailableError

_SCHEMA = """
PRAGMA page_size = 16384;
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
CREATE TABLE parts (key BLOB PRIMARY KEY, data BLOB NOT NULL);
"""
_DATA = "CAST(data AS BLOB)"  # damage can change a value's type, and then its checksum must refuse it
_DAMAGE = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class FileStore(Store):
    """Safe on many threads. It can be read without being acquired, also while another process writes."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._file = folder, folder / "state.d3cas"
        self.name = str(self._file)
        self._lock: int | None = None  # the open folder
        self._database: sqlite3.Connection | None = None  # open while the folder is held
        self._turn = threading.Lock()

    def acquire(self) -> bool:
        try:
            self._open()
        except BlockingIOError:
            self.release()
            return False
        except OSError as error:
            self.release()
            raise StoreUnavailableError(f"cannot keep state in {self._folder}: {error.strerror}") from error
        except (StateError, StoreUnavailableError):
            self.release()
            raise
        return True

    def release(self) -> None:
        with self._turn:
            if self._database is not None:
                self._database.close()
            if self._lock is not None:
                os.close(self._lock)
            self._lock = self._database = None

    def has_writer(self) -> bool:
        return self._lock is not None

    def read_many(self, keys: Sequence[str]) -> list[bytes | None]:
        if self._database is None and not self._file.exists():
            return [None] * len(keys)
        with self._transaction("read") as database:
            query = f"SELECT {_DATA} FROM parts WHERE key = ?"
            return [(database.execute(query, [key.encode()]).fetchone() or [None])[0] for key in keys]

    def read_all(self) -> dict[str, bytes]:
        if self._database is None and not self._file.exists():
            return {}
        with self._transaction("read") as database:
            rows = database.execute(f"SELECT CAST(key AS BLOB), {_DATA} FROM parts")
            return {key.decode(): data for key, data in rows}

    def write(self, changes: Mapping[str, bytes | None]) -> None:
        if self._lock is None:
            raise LeaseLostError(f"this process does not hold the lock on {self._folder}")
        if not self._file.exists():  # SQLite would go on writing to a deleted file
            raise StoreUnavailableError(f"cannot write {self._file}: it is gone")
        rows = [(key.encode(), data) for key, data in changes.items()]
        with self._transaction("write") as database:
            database.executemany(
                "DELETE FROM parts WHERE key = ?", [row[:1] for row in rows if row[1] is None]
            )
            database.executemany(
                "REPLACE INTO parts VALUES (?, ?)", [row for row in rows if row[1] is not None]
            )

    def _open(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        self._lock = os.open(self._folder, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with self._reaching("open"):
            if not self._file.exists():
                self._create(self._lock)
            self._database = self._connect()
            self._database.execute("SELECT 1 FROM parts")
            if (verdict := self._database.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                raise self._damaged(verdict)

    def _create(self, folder: int) -> None:
        """Under another name first, so that a file with no table is a damaged one, never a new one."""
        draft = self._file.with_suffix(".tmp")
        for leftover in [*self._folder.glob(f"{draft.name}*"), *self._folder.glob(f"{self._file.name}-*")]:
            leftover.unlink()
        with closing(sqlite3.connect(draft)) as database:
            database.executescript(_SCHEMA)
        draft.replace(self._file)
        os.fsync(folder)  # a rename is durable only once its folder is

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self._file, isolation_level=None, check_same_thread=False)
        try:
            database.executescript("PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 33554432")
        except BaseException:
            database.close()
            raise
        return database

    @contextmanager
    def _transaction(self, verb: str) -> Iterator[sqlite3.Connection]:
        with self._turn, self._reaching(verb):
            database = self._database or self._connect()
            try:
                with database:
                    database.execute("BEGIN")
                    yield database
            finally:
                if database is not self._database:
                    database.close()

    @contextmanager
    def _reaching(self, verb: str) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError as error:  # SQLite's message quotes the damaged schema
            raise self._damaged("its schema or a key is not text") from error
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in _DAMAGE:
                raise self._damaged(error) from error
            raise StoreUnavailableError(f"cannot {verb} {self._file}: {error}") from error

    def _damaged(self, cause: object) -> StateError:
        return StateError(
            f"{self._file} is damaged ({cause}); restore it from a backup, or move it away to start afresh"
        )
