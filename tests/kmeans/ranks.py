"""Running a program on real MPI ranks."""

import os
import subprocess
import sys
from pathlib import Path

from scripts.local_stack.install import require


def on_ranks(count, *arguments, timeout=200):
    launcher = Path(require("mpirun"))
    environment = os.environ | {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "UCX_TLS": "sm,self",  # all are on this machine, so no network is probed
        "FI_PROVIDER": "shm",
    }
    if (library := launcher.parents[1] / "lib" / "libmpi.so.12").exists():
        environment["MPI4PY_LIBMPI"] = str(library)
    command = [launcher, "-n", str(count), sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=timeout
    )
