"""Where posted points and names go."""

from concurrent.futures import Future
from typing import Protocol

from d3cas.errors import D3CASError

from ..common.decoding import Batch
from ..common.groups import UNGROUPED


class InletUnavailableError(D3CASError):
    """Points cannot be stored now; the same request may work later."""


class InDoubtError(InletUnavailableError):
    """Some of the points may have been stored, so a retry could count them twice."""


class Inlet(Protocol):
    @property
    def missing(self) -> str | None:
        """What keeps it from taking points, if anything."""

    def admit(self, batch: Batch) -> Batch:
        """Reject the rows of groups for which there is no room. It may block; call it before `submit`."""

    def submit(self, batch: Batch) -> list[Future[None]]:
        """Take the points, and count the rejected ones. They are durable once every future is done.

        The call and the futures may raise InletUnavailableError.
        """

    def rename(self, cluster: int, name: str | None, group: str = UNGROUPED) -> Future[None]:
        """Name a cluster, or clear its name. It is durable once the future is done; errors are as above."""

    def hurry(self, group: str) -> None:
        """Ask that a group's turns come first for a while. It neither blocks nor raises."""


def pending() -> Future[None]:
    """A future that a client who hangs up cannot cancel."""
    future: Future[None] = Future()
    future.set_running_or_notify_cancel()
    return future
