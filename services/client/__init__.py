"""The Python client. docs/client.md describes it."""

from .answers import Clusters, Prediction, Reason, Receipt
from .client import Client
from .errors import RequestError, SendError

__all__ = ["Client", "Clusters", "Prediction", "Reason", "Receipt", "RequestError", "SendError"]
