import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.process import clean_env

DEPLOY = Path(__file__).parents[2] / "deploy"
CACHE_KEY = """
import sys, llvmlite.binding
llvmlite.binding.get_host_cpu_name = lambda: sys.argv[1]
from numba.core.registry import cpu_target
print(cpu_target.target_context.codegen().magic_tuple())
"""


@pytest.mark.skipif(sys.platform != "linux" or os.uname().machine != "x86_64", reason="it names x86 models")
def test_the_images_kernels_are_not_tied_to_the_builders_processor():
    def keys(env):
        return {
            subprocess.check_output([sys.executable, "-c", CACHE_KEY, model], env=clean_env(env))
            for model in ("haswell", "znver2")
        }

    assert (len(keys({})), len(keys({"PYTHONPATH": DEPLOY}))) == (2, 1)
