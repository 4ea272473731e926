"""Tools shared by the tests."""

from scripts.local_stack import free_port

from .waiting import wait_until

__all__ = ["free_port", "wait_until"]
