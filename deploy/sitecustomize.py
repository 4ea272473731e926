"""Python runs this as it starts in the image, whatever the container's command.

Numba keeps machine code for one exact model of processor. Naming a family instead lets the kernels that
the build compiled serve on other machines.
"""

import os
from pathlib import Path

_X86_64_V3 = {"avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe", "xsave"}

if "NUMBA_CPU_NAME" not in os.environ:
    flags = set(Path("/proc/cpuinfo").read_text().split())
    os.environ["NUMBA_CPU_NAME"] = "x86-64-v3" if flags >= _X86_64_V3 else "generic"
    os.environ["NUMBA_CPU_FEATURES"] = ""
