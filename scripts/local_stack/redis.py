"""One Redis server that loses no acknowledged write."""

from urllib.parse import quote

from .install import require
from .ports import HOST
from .server import Server


class Redis(Server):
    """`settings` are redis.conf directives, such as `{"requirepass": "..."}`."""

    port_names = ("client",)
    ready_line = "Ready to accept connections"

    @property
    def address(self) -> str:
        password = self.settings.get("requirepass")
        login = f":{quote(password, safe='')}@" if password else ""
        return f"redis://{login}{HOST}:{self.ports['client']}/0"

    def prepare(self) -> list[str]:
        data = self.folder / "data"
        data.mkdir(exist_ok=True)
        directives = {
            "bind": HOST,
            "port": str(self.ports["client"]),
            "dir": str(data),
            "appendonly": "yes",
            "appendfsync": "always",
            "maxmemory-policy": "noeviction",
        } | self.settings
        options = [word for key, value in directives.items() for word in (f"--{key}", value)]
        return [require("redis-server"), *options]
