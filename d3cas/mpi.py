"""A team of MPI ranks."""

import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from .arrays import Floats
from .errors import D3CASError, InputError
from .extras import install_command
from .team import Team

T = TypeVar("T")

_VALUES_A_CALL = 1 << 27  # MPI counts in 32 bits
_LAST_WORDS_SECONDS = 0.2  # for the launcher to pass the error on before it ends every rank

try:
    from mpi4py import MPI
except (ImportError, RuntimeError) as error:
    raise InputError(
        f"MPI cannot be loaded ({str(error).splitlines()[0]}). It needs an MPI library, such as MPICH, "
        f"and an extra: {install_command('mpi')}"
    ) from None


class MpiTeam(Team):
    def __init__(self, communicator: Any = MPI.COMM_WORLD) -> None:
        self._communicator = communicator
        self.rank, self.size = communicator.rank, communicator.size
        self.seconds = 0.0  # spent in communication, which includes waiting for other ranks
        hosts = self.gather(MPI.Get_processor_name())
        self.on_this_host = hosts.count(hosts[self.rank])

    def sum(self, values: Floats) -> Floats:
        started, values = time.perf_counter(), np.ascontiguousarray(values, dtype=np.float64)
        for start in range(0, values.size, _VALUES_A_CALL):
            self._communicator.Allreduce(MPI.IN_PLACE, values.reshape(-1)[start : start + _VALUES_A_CALL])
        self.seconds += time.perf_counter() - started
        return values

    def gather(self, value: T) -> list[T]:
        started = time.perf_counter()
        values: list[T] = self._communicator.allgather(value)
        self.seconds += time.perf_counter() - started
        return values

    @contextmanager
    def failing_together(self) -> Iterator[None]:
        """An error in one rank ends them all. The others would wait for it for ever."""
        try:
            yield
        except BaseException as error:
            is_expected = isinstance(error, D3CASError | OSError | ValueError)
            told = str(error) if is_expected else "".join(traceback.format_exception(error))
            print(f"error in rank {self.rank}: {told}", file=sys.__stderr__, flush=True)
            time.sleep(_LAST_WORDS_SECONDS)
            self._communicator.Abort(2 if isinstance(error, InputError) else 1)
