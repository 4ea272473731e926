"""Send points, and read clusters, their past, predictions, events and bursts."""

import os
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, Self, TypedDict, Unpack

import msgspec
import numpy as np

from d3cas.results import Campaign, Event

from ..common.decoding.groups import check_group
from ..common.kafka import MAX_MESSAGE_BYTES
from ..common.replies import Forecast, Group, History, Hit, Reason, Receipt, Weight
from ..common.settings import KafkaSettings
from .answers import Clusters, ListedBurst, Prediction
from .errors import RequestError, SendError
from .over_http import Api
from .over_kafka import KafkaSender
from .packing import Part, as_table, parts

_BODY_BYTES = 4 << 20  # well under each of the API's limits, whatever the columns' types
_PART_ROWS = 250_000
_ARROW = {"content-type": "application/vnd.apache.arrow.stream"}


Time = datetime | float | str  # a datetime with no zone is UTC; a number is an epoch


class Question(TypedDict, total=False):
    """The parameters of /v1/clusters; `start` and `end` are its `from` and `to`."""

    group: str | None
    at: Time | None
    window: timedelta | float | str | None
    start: Time | None
    end: Time | None
    eps: float | None
    min_weight: float | None
    k: int | None


class _Naming(msgspec.Struct):
    served: bool


class _Groups(msgspec.Struct):
    groups: list[Group]


class _Events(msgspec.Struct):
    events: list[Event]


class _Bursts(msgspec.Struct):
    bursts: list[ListedBurst]


class _Duplicates(msgspec.Struct):
    campaigns: list[Campaign]


class _Hits(msgspec.Struct):
    hits: list[Hit]


class _Labels(msgspec.Struct):
    labels: list[int | None]
    scores: list[float | None]
    percentiles: list[float | None]
    version: int
    rejected: int
    reasons: list[Reason]


class Client:
    """A client of `d3cas up` or `d3cas api`.

    With `kafka`, `send` goes straight to the points topic; `settings` are then the services' own, such as
    `name` or `kafka_username`. `timeout` bounds, in seconds, each request and the waits to repeat it.

    On a stream with --group-by, `group` says which one a call is about.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        token: str | None = None,
        kafka: str | None = None,
        timeout: float = 60,
        **settings: Any,
    ) -> None:
        if unknown := settings.keys() - (KafkaSettings.model_fields.keys() if kafka else set()):
            raise TypeError(f"{', '.join(sorted(unknown))}: only Kafka's settings are taken, beside kafka=")
        self._kafka = KafkaSender(KafkaSettings.load(kafka=kafka, **settings), timeout) if kafka else None
        token = token or os.environ.get("D3CAS_API_TOKEN") or os.environ.get("D3CAS_READ_TOKEN")
        self._api = Api(url, token, timeout)

    def send(self, points: object, *, group: str | None = None) -> Receipt:
        """Add a DataFrame, an array or a list of texts to the stream. They are durable once it returns.

        `group` is given to those that have none. Raises SendError, which says how far it got.
        Over Kafka every stored row is `accepted`: the workers judge them later.
        """
        table, params = as_table(points), _query(group=group)
        check_group(name := params.get("group", ""))
        if self._kafka:
            self._kafka.send(parts(table, MAX_MESSAGE_BYTES, _PART_ROWS, name))
            return Receipt(len(table), 0, [])
        accepted, rejected, reasons = 0, 0, list[Reason]()
        for part in parts(table, _BODY_BYTES, _PART_ROWS):
            try:
                one = self._api.ask(
                    Receipt,
                    "POST",
                    "v1/points",
                    writes=True,
                    params=params,
                    content=part.data,
                    headers=_ARROW,
                )
            except RequestError as error:
                raise SendError(str(error), part.start, part.rows * error.in_doubt) from error
            accepted, rejected = accepted + one.accepted, rejected + one.rejected
            reasons += _in_whole(one.reasons, part)
        return Receipt(accepted, rejected, reasons)

    def groups(
        self, containing: str | None = None, *, limit: int | None = None, offset: int = 0
    ) -> list[Group]:
        """The groups, busiest first; with `containing`, those whose names have that in any letter case."""
        params = _query(q=containing, limit=limit, offset=offset)
        return self._api.ask(_Groups, "GET", "v1/groups", params=params).groups

    def clusters(self, **question: Unpack[Question]) -> Clusters:
        """The newest snapshot; or the past, other settings or k-means, as in `clusters(window="15m")`."""
        return self._api.ask(Clusters, "GET", "v1/clusters", params=_query(**question))

    def outlines(self, **question: Unpack[Question]) -> dict[str, Any]:
        """Geo clusters as a GeoJSON FeatureCollection. It takes what `clusters` takes."""
        return self._api.ask(
            dict[str, Any], "GET", "v1/clusters", params=_query(**question, format="geojson")
        )

    def history(self, cluster: int, *, group: str | None = None) -> History:
        """A cluster's weight and centre over time, and its lineage."""
        return self._api.ask(History, "GET", f"v1/clusters/{cluster:d}/history", params=_query(group=group))

    def weights(
        self, start: Time | None = None, end: Time | None = None, *, group: str | None = None
    ) -> list[Weight]:
        """Every cluster's weight over time, and the noise's, oldest first."""
        params = _query(start=start, end=end, group=group)
        return self._api.ask(list[Weight], "GET", "v1/history", params=params)

    def rename(self, cluster: int, name: str | None, *, group: str | None = None) -> bool:
        """Name a cluster, or clear its name. False if the name is stored, but not served yet."""
        # Asking twice does no harm, so it is repeated as a read is.
        path = f"v1/clusters/{cluster:d}/name"
        return self._api.ask(_Naming, "PUT", path, params=_query(group=group), json={"name": name}).served

    def predict(self, points: object, *, group: str | None = None) -> Prediction:
        """Each row's cluster and score, in its own group or else in `group`. It changes nothing.

        The parts of a large input may meet successive snapshots; `version` is the last one's.
        """
        table, params = as_table(points), _query(group=group)
        labels, scores = np.full(len(table), -1), np.full(len(table), np.nan)
        percentiles = scores.copy()
        version, rejected, reasons = 0, 0, list[Reason]()
        for part in parts(table, _BODY_BYTES, _PART_ROWS):
            one = self._api.ask(
                _Labels, "POST", "v1/predict", params=params, content=part.data, headers=_ARROW
            )
            rows = slice(part.start, part.start + part.rows)
            labels[rows] = np.nan_to_num(np.array(one.labels, np.float64), nan=-1)
            scores[rows] = np.array(one.scores, np.float64)
            percentiles[rows] = np.array(one.percentiles, np.float64)
            version, rejected = one.version, rejected + one.rejected
            reasons += _in_whole(one.reasons, part)
        return Prediction(labels, scores, percentiles, version, rejected, reasons)

    def events(
        self,
        after: int | None = None,
        *,
        kind: str | Iterable[str] = (),
        limit: int | None = None,
        group: str | None = None,
    ) -> list[Event]:
        """Clusters' changes, bursts and anomalies, oldest first. `after` is the last `sequence` seen."""
        kinds = [kind] if isinstance(kind, str) else list(kind)
        params = {**_query(after=after, limit=limit, group=group), "kind": kinds}
        return self._api.ask(_Events, "GET", "v1/events", params=params).events

    def bursts(self, *, limit: int | None = None, group: str | None = None) -> list[ListedBurst]:
        """The recent bursts of keys and of clusters, newest first."""
        return self._api.ask(_Bursts, "GET", "v1/bursts", params=_query(limit=limit, group=group)).bursts

    def forecast(
        self,
        key: str | None = None,
        *,
        cluster: int | None = None,
        steps: int | None = None,
        group: str | None = None,
    ) -> Forecast:
        """The next counts of a key or of a cluster."""
        params = _query(key=key, cluster=cluster, steps=steps, group=group)
        return self._api.ask(Forecast, "GET", "v1/forecast", params=params)

    def search(self, query: str, limit: int = 10, *, group: str | None = None) -> list[Hit]:
        """The recent documents of a text stream that are most like the query, best first."""
        return self._api.ask(_Hits, "GET", "v1/search", params=_query(q=query, limit=limit, group=group)).hits

    def duplicates(self, *, group: str | None = None) -> list[Campaign]:
        """The live sets of near copies in a text stream, largest first."""
        return self._api.ask(_Duplicates, "GET", "v1/duplicates", params=_query(group=group)).campaigns

    def close(self) -> None:
        self._api.close()
        self._kafka = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _query(**given: object) -> dict[str, str]:
    names = {"start": "from", "end": "to"}
    return {
        names.get(name, name): str(value.total_seconds() if isinstance(value, timedelta) else value)
        for name, value in given.items()
        if value is not None
    }


def _in_whole(reasons: Iterable[Reason], part: Part) -> list[Reason]:
    return [Reason(part.start + one.index, one.reason) for one in reasons]
