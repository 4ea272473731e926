"""Loopback ports for servers that may be stopped and started again."""

import random
import socket

HOST = "127.0.0.1"

# Below the range that the system lends to outgoing connections, which could otherwise take the
# port of a server while it restarts.
_PORTS = range(15000, 32000)
_random = random.SystemRandom()  # unmoved by a test's seed, so that parallel runs do not collide


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


def free_port() -> int:
    """A port that nothing listens on, and that no living process has been given here."""
    candidates = _random.sample(_PORTS, len(_PORTS))
    return next(port for port in candidates if is_free(port) and _claim(port))


def _claim(port: int) -> bool:
    """Hold the UDP port of this number until we exit: others see that while the TCP port is still unused."""
    with socket.socket(type=socket.SOCK_DGRAM) as claim:
        try:
            claim.bind((HOST, port))
        except OSError:
            return False
        claim.detach()
    return True
