"""Run a real Apache Kafka and Redis on free loopback ports, installing what is missing.

  up        start whichever is not running, and print D3CAS_KAFKA=... and D3CAS_REDIS=...
  down      stop them; their data stays for the next `up`
  install   only fetch what is missing

Data and logs are kept in $STACK_DIR (default: .stack in the checkout). Each folder is a stack of
its own; delete it after `down` to start afresh.
"""

import argparse
import fcntl
import os
import sys
from pathlib import Path

from .install import kafka_jars, require
from .server import StackError
from .stack import Stack


def main() -> None:
    parser = argparse.ArgumentParser(
        "scripts/stack", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("action", choices=["up", "down", "install"])
    action = parser.parse_args().action
    folder = Path(os.environ.get("STACK_DIR") or Path(__file__).parents[2] / ".stack")
    try:
        if action == "install":
            require("java")
            require("redis-server")
            kafka_jars()
        else:
            _up_or_down(action, folder)
    except (StackError, OSError) as error:
        sys.exit(f"stack: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _up_or_down(action: str, folder: Path) -> None:
    stack = Stack(folder, detach=True)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # two commands at once take turns
        if action == "down":
            stack.down()
            return
        stack.up()
        for name, value in stack.env.items():
            print(f"{name}={value}")


if __name__ == "__main__":
    main()
