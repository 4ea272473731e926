import subprocess
import sys

from tests.support.process import clean_env

PROGRAM = """
from d3cas.compiled import kernel

@kernel
def double(number):
    return 2 * number

assert (double(1), double(1.5)) == (2, 3)
"""


def test_only_the_first_run_says_that_it_compiles_and_says_so_once(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    env = clean_env({"NUMBA_CACHE_DIR": tmp_path / "kernels"})
    first, second = (
        subprocess.run([sys.executable, program], env=env, capture_output=True, text=True, check=True).stderr
        for _ in range(2)
    )
    assert (first.count("is compiling"), second) == (1, "")
