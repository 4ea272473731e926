import time
from contextlib import ExitStack

import pytest
import redis

from d3cas.errors import StateError
from d3cas_services.common.file_store import FileStore
from d3cas_services.common.redis_store import RedisStore
from d3cas_services.common.settings import RedisSettings
from d3cas_services.common.store import LeaseLostError, Segments, Status, StoreUnavailableError


@pytest.fixture
def open_redis(stack, deployment):
    with ExitStack() as cleanup:

        def make(**options):
            store = RedisStore(RedisSettings.load(redis=stack.redis, name=deployment.name), **options)
            cleanup.callback(store.close)
            cleanup.callback(store.release)
            return store

        yield make


@pytest.fixture(params=["file", "redis"])
def open_store(request, tmp_path):
    if request.param == "redis":
        return request.getfixturevalue("open_redis")
    return lambda: FileStore(tmp_path / "state")


def test_a_new_store_is_empty(open_store):
    store = open_store()
    assert (store.version(), store.snapshot(), store.status(), store.has_writer()) == (
        None,
        None,
        Status(),
        False,
    )


def test_a_write_replaces_only_its_parts_and_outlives_the_writer(open_store):
    writer = open_store()
    assert writer.acquire()
    assert writer.has_writer()
    writer.write({"state": b"\x00\xff", "version": b"1"})
    writer.write({"version": b"2"})
    writer.release()
    assert (open_store().read("state"), open_store().version()) == (b"\x00\xff", 2)


def test_segments_come_and_go_with_a_write(open_store):
    writer = open_store()
    assert writer.acquire()
    writer.write({"version": b"1"}, Segments({"a": b"\x00", "b": b"two"}))
    writer.write({"version": b"2"}, Segments({"c": b"three"}, frozenset({"a"})))
    writer.release()
    with pytest.raises(LeaseLostError):
        writer.write({"version": b"3"}, Segments({"d": b"four"}, frozenset({"b"})))

    assert sorted(open_store().segment_names()) == ["b", "c"]
    assert open_store().read_segments(["c", "a", "b"]) == [b"three", None, b"two"]


def test_there_is_one_writer_at_a_time(open_store):
    first, second = open_store(), open_store()
    assert first.acquire()
    assert not second.acquire()
    with pytest.raises(LeaseLostError):
        second.write({"version": b"9"})
    first.release()
    assert second.acquire()
    with pytest.raises(LeaseLostError):
        first.write({"version": b"9"})
    assert second.version() is None
    second.release()


def test_the_lease_is_renewed_while_its_holder_lives(open_redis):
    holder = open_redis(lease_seconds=2)
    assert holder.acquire()
    time.sleep(4.5)
    assert not open_redis().acquire()


def test_a_master_whose_lease_ran_out_can_neither_write_nor_free_the_next(open_redis, stack, deployment):
    old, new = open_redis(), open_redis()
    assert old.acquire()
    with redis.Redis.from_url(stack.redis) as client:
        client.delete(f"{deployment.name}:lease")
    assert new.acquire()
    with pytest.raises(LeaseLostError):
        old.write({"version": b"9"})
    old.release()
    new.write({"version": b"1"})
    assert new.version() == 1


def test_a_damaged_file_is_refused_and_left_alone(tmp_path):
    store = FileStore(tmp_path)
    store.acquire()
    store.write({"state": b"precious"})
    store.release()
    file = tmp_path / "state.d3cas"
    damaged = file.read_bytes().replace(b"precious", b"previous")
    file.write_bytes(damaged)
    with pytest.raises(StateError, match="damaged"):
        store.acquire()
    assert file.read_bytes() == damaged


def test_a_failed_write_leaves_the_file_as_it_was(tmp_path):
    store = FileStore(tmp_path)
    store.acquire()
    store.write({"version": b"1"})
    (tmp_path / "state.tmp").mkdir()
    with pytest.raises(StoreUnavailableError, match="cannot write"):
        store.write({"version": b"2"})
    assert store.version() == FileStore(tmp_path).version() == 1
    store.release()
