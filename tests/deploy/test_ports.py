import socket
import subprocess
import sys
from pathlib import Path

from tests.support import free_port


def test_a_port_that_is_not_yet_in_use_is_given_to_no_other_process():
    port = free_port()
    program = f"from scripts.local_stack import ports; ports._PORTS = [{port}]; ports.free_port()"
    other = subprocess.run(
        [sys.executable, "-c", program], cwd=Path(__file__).parents[2], capture_output=True
    )
    assert b"StopIteration" in other.stderr
    socket.create_server(("127.0.0.1", port)).close()
