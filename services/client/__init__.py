"""The Python client. docs/client.md describes it."""

from .answers import Clusters, History, HistoryPoint, Prediction, Reason, Receipt, Span, Weight
from .client import Client
from .errors import RequestError, SendError

__all__ = [
    "Client",
    "Clusters",
    "History",
    "HistoryPoint",
    "Prediction",
    "Reason",
    "Receipt",
    "RequestError",
    "SendError",
    "Span",
    "Weight",
]
