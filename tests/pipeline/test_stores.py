import time
from contextlib import ExitStack

import pytest
import redis

from d3cas_services.common import redis_store
from d3cas_services.common.file_store import FileStore
from d3cas_services.common.redis_store import RedisStore
from d3cas_services.common.settings import RedisSettings
from d3cas_services.common.state.status import Status
from d3cas_services.common.state.store import LeaseLostError, StoreUnavailableError
from scripts.local_stack.redis import Redis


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
    assert (store.read_all(), store.groups(), store.snapshot()) == ({}, [], None)
    assert (store.status(), store.has_writer()) == (Status(), False)


def test_a_write_replaces_only_its_parts_and_outlives_the_writer(open_store):
    writer = open_store()
    assert writer.acquire()
    assert writer.has_writer()
    writer.write({"state": b"\x00\xff", "part": b"1"})
    writer.write({"part": b"2"})
    writer.release()
    assert (open_store().read("state"), open_store().read("part")) == (b"\x00\xff", b"2")


def test_parts_come_and_go_with_a_write(open_store):
    writer = open_store()
    assert writer.acquire()
    writer.write({"a": b"\x00", "b@\0/é": b"two"})
    writer.write({"c": b"three", "a": None, "never there": None})
    writer.release()
    with pytest.raises(LeaseLostError):
        writer.write({"d": b"four", "c": None})

    assert open_store().read_all() == {"b@\0/é": b"two", "c": b"three"}
    assert open_store().read_many(["c", "a", "b@\0/é", "b@"]) == [b"three", None, b"two", None]


def test_there_is_one_writer_at_a_time(open_store):
    first, second = open_store(), open_store()
    assert first.acquire()
    assert not second.acquire()
    with pytest.raises(LeaseLostError):
        second.write({"part": b"9"})
    first.release()
    assert second.acquire()
    with pytest.raises(LeaseLostError):
        first.write({"part": b"9"})
    assert second.read("part") is None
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
        old.write({"part": b"9"})
    old.release()
    new.write({"part": b"1"})
    assert new.read("part") == b"1"


@pytest.mark.parametrize("loss", ["emptied", "older", "replaced"])
def test_the_writer_reads_nothing_but_what_it_last_wrote(open_redis, stack, loss):
    writer = open_redis()
    lease, model = writer.keys
    assert writer.acquire()
    writer.write({"state": b"1"})
    with redis.Redis.from_url(stack.redis) as client:
        older = client.dump(model)
        writer.write({"state": b"2"})
        assert writer.read("state") == b"2"
        client.delete(lease if loss == "replaced" else model)
        if loss == "older":
            client.restore(model, 0, older)
    with pytest.raises(LeaseLostError):
        writer.read("state")
    writer.release()
    assert writer.read("state") == {"emptied": None, "older": b"1", "replaced": b"2"}[loss]


BEFORE = {"kept": b"0", "changed": b"1", "gone": b"2"}
LARGE = {"changed": b"three", "gone": None, "new": b"four", "last": b"five"}
AFTER = {"kept": b"0", "changed": b"three", "new": b"four", "last": b"five"}


@pytest.fixture
def stepping(open_redis, monkeypatch):
    """Gives a writer that takes a step for each value, and calls `between` after every script."""

    def make(between):
        writer = open_redis()
        assert writer.acquire()
        writer.write(BEFORE)
        monkeypatch.setattr(redis_store, "_STEP_BYTES", 5)
        change = writer._change
        monkeypatch.setattr(writer, "_change", lambda *call: (change(*call), between(lambda: change(*call))))
        return writer

    return make


def test_a_large_write_shows_at_once_even_if_each_step_is_sent_twice(open_redis, stepping):
    reader, seen = open_redis(), []
    writer = stepping(lambda again: (again(), seen.append(reader.read_all())))
    writer.write(LARGE)
    assert seen == [BEFORE] * 4 + [AFTER]
    assert writer.read("new") == b"four"


def test_the_lease_is_longer_only_during_a_large_write(stepping, stack):
    with redis.Redis.from_url(stack.redis) as client:
        left = []
        writer = stepping(lambda _: left.append(client.ttl(writer.keys[0])))
        writer.write(LARGE)
        writer.confirm_lease()
        assert client.ttl(writer.keys[0]) <= redis_store.LEASE_SECONDS < max(left)


@pytest.mark.parametrize("step", range(4))
@pytest.mark.parametrize("lost", ["lease", "draft"])
def test_a_large_write_that_is_cut_off_changes_nothing(open_redis, stepping, stack, deployment, lost, step):
    steps = iter(range(9))
    with redis.Redis.from_url(stack.redis) as client:
        writer = stepping(lambda _: next(steps) == step and client.delete(f"{deployment.name}:{lost}"))
        with pytest.raises(LeaseLostError):
            writer.write(LARGE)
        writer.release()
        assert (successor := open_redis()).acquire()
        assert (successor.read_all(), client.exists(writer.draft_key)) == (BEFORE, 0)


def test_a_redis_that_takes_no_writes_says_why_and_a_replica_is_dialled_anew(tmp_path, request):
    (server := Redis(tmp_path)).start()
    request.addfinalizer(server.kill)
    store = RedisStore(RedisSettings.load(redis=server.address))
    request.addfinalizer(store.close)
    with redis.Redis.from_url(server.address) as client:
        client.config_set("maxmemory", 1)
        with pytest.raises(StoreUnavailableError, match="is full"):
            store.acquire()
        client.config_set("maxmemory", 0)
        client.replicaof("127.0.0.1", server.ports["client"])
        connection = store._redis.client_id()
        with pytest.raises(StoreUnavailableError, match="read-only replica"):
            store.acquire()
        assert store._redis.client_id() != connection


def test_a_failed_write_leaves_the_file_as_it_was(tmp_path):
    store = FileStore(tmp_path)
    store.acquire()
    store.write({"part": b"1", "other": b"1"})
    store._database.execute("PRAGMA max_page_count = 10")  # as a full disk would
    with pytest.raises(StoreUnavailableError, match="cannot write"):
        store.write({"other": None, "part": b"2", "large": bytes(1_000_000)})
    assert store.read_all() == FileStore(tmp_path).read_all() == {"part": b"1", "other": b"1"}
    store.release()
