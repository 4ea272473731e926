"""Loopback ports for servers that may be stopped and started again."""

import random
import socket

HOST = "127.0.0.1"

# Below the range that the system lends to outgoing connections, which could otherwise take the
# port of a server while it restarts.
_PORTS = range(15000, 32000)
_random = random.SystemRandom()  # unmoved by a test's seed, so that parallel runs do not collide
_handed_out: set[int] = set()


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


def free_port() -> int:
    """A port that nothing listens on and that this process has not been given before."""
    candidates = _random.sample(_PORTS, len(_PORTS))
    port = next(port for port in candidates if port not in _handed_out and is_free(port))
    _handed_out.add(port)
    return port
