"""The Python client. docs/using/client.md describes it."""

from ..common.replies import ListedCluster
from .answers import (
    Clusters,
    Count,
    Forecast,
    Group,
    History,
    HistoryPoint,
    ListedBurst,
    Prediction,
    Reason,
    Receipt,
    Span,
    Weight,
)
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
