"""A real Kafka and Redis on loopback, for `scripts/stack` and the tests. Standard library only."""

from .kafka import Kafka
from .ports import free_port
from .redis import Redis
from .server import StackError
from .stack import Stack

__all__ = ["Kafka", "Redis", "Stack", "StackError", "free_port"]
