"""`d3cas api`: reads from Redis and writes to Kafka."""

import threading

from ..common.access import Access
from ..common.redis_store import RedisStore
from ..common.settings import ApiSettings
from ..common.state.past import Past
from .app import create_app
from .cache import SnapshotCache
from .kafka_inlet import KafkaInlet
from .server import listen, serve


def run(settings: ApiSettings, stop: threading.Event) -> None:
    layout = settings.layout()
    store = RedisStore(settings)
    cache = SnapshotCache(store, layout)
    with listen(settings) as listener:
        inlet = KafkaInlet(settings, layout, cache)
        app = create_app(cache, Past(store), inlet, layout, Access(settings))
        # A first look at both, so that the first request gets a true answer.
        cache.refresh()
        inlet.check()
        serve(app, listener, stop, cache.follow, inlet.run)
