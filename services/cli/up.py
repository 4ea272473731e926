"""`d3cas up`: the worker, the master and the API in one process, with the model in a file."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple

from d3cas.errors import D3CASError

from ..api.app import create_app
from ..api.cache import SnapshotCache
from ..api.server import address, listen, serve
from ..common.access import Access
from ..common.file_store import FileStore
from ..common.settings import UpSettings
from ..common.state.past import Past
from ..offline_master.webhook import Webhook
from ..online_worker.pacing import rare_collections
from .following import Follower
from .local_engine import LocalEngine
from .up_settings import FollowSettings


class Running(NamedTuple):
    engine: LocalEngine
    cache: SnapshotCache
    address: str


def run(
    settings: UpSettings, stop: threading.Event, *extras: Callable[[Running, threading.Event], None]
) -> None:
    """Serve until `stop` is set. Each of `extras` runs on a thread of its own meanwhile."""
    layout = settings.layout()
    settings.parameters()  # wrong settings are refused before the folder is made
    with ExitStack() as stack:
        listener = stack.enter_context(listen(settings))
        store = FileStore(settings.state_dir)
        if not store.acquire():
            raise D3CASError(
                f"another d3cas is using {settings.state_dir}: stop it, or choose another --state-dir"
            )
        stack.callback(store.release)
        cache = SnapshotCache(store, layout)
        follower = None
        if isinstance(settings, FollowSettings) and settings.follows:
            follower = stack.enter_context(closing(Follower(settings)))
            stack.enter_context(rare_collections())
        webhook = stack.enter_context(closing(Webhook(settings, settings.bucket)))
        # The cache is refreshed before a POST is answered, so the next request sees its count.
        engine = LocalEngine(settings, store, cache.refresh, follower, webhook)
        cache.refresh()
        running = Running(engine, cache, address(listener))
        tasks = [partial(extra, running) for extra in extras]
        app = create_app(cache, Past(store), engine, layout, Access(settings))
        serve(app, listener, stop, engine.run, *tasks)
