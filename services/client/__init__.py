"""The Python client. docs/using/client.md describes it."""

from ..common.replies import (
    Count,
    Forecast,
    Group,
    History,
    HistoryPoint,
    ListedCluster,
    Reason,
    Receipt,
    Weight,
)
from .answers import Clusters, ListedBurst, Prediction, Span
from .client import Client
from .errors import RequestError, SendError

__all__ = [
    "Client",
    "Clusters",
    "Count",
    "Forecast",
    "Group",
    "History",
    "HistoryPoint",
    "ListedBurst",
    "ListedCluster",
    "Prediction",
    "Reason",
    "Receipt",
    "RequestError",
    "SendError",
    "Span",
    "Weight",
]
