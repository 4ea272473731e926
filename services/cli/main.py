"""The `d3cas` command. Each command imports its heavy libraries when it runs, so that help is quick."""

import gc
import inspect
import sys
from typing import Annotated

import typer

from d3cas.errors import D3CASError, InputError

from .bursts import bursts
from .check import check
from .cluster import cluster
from .duplicates import duplicates
from .generate import generate
from .kmeans import kmeans
from .operate import export, import_, reset, restore, status
from .options import Command
from .produce import produce
from .services import api, demo, master, up, worker
from .topics import topics

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # plain help pipes well, and no user's text is taken for markup
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Start with `d3cas demo`. Any setting can also be a variable (--half-life is D3CAS_HALF_LIFE) "
    "or a key in the TOML file that --config names.",
)
_EXAMPLES: dict[Command, list[str]] = {
    demo: ["d3cas demo --port 8080"],
    up: [
        "d3cas up --fields x,y",
        """curl localhost:8000/v1/points -d '[{"x": 1.5, "y": 2}]'""",
        "curl localhost:8000/v1/clusters",
        "d3cas up --fields x,y --kafka localhost:9092 --topics sensors",
    ],
    cluster: ["d3cas cluster points.csv --fields x,y > labelled.csv", "d3cas cluster news.csv --text title"],
    duplicates: ["d3cas duplicates inbox.mbox > groups.csv", "d3cas duplicates tickets.csv --text body"],
    bursts: ["d3cas bursts counts.csv --plot bursts.png", "d3cas bursts log.csv --count-by url --bucket 5m"],
    kmeans: [
        "d3cas kmeans news.csv -k 20 > labelled.csv",
        "mpirun -n 4 d3cas kmeans docword.kos.txt.gz -k 25",
    ],
    produce: ["d3cas produce points.csv --api http://localhost:8000 --rate 200"],
    generate: [],  # its docstring has them
    worker: ["d3cas worker --kafka localhost:9092 --topics sensors --fields x,y"],
    master: ["d3cas master --kafka localhost:9092 --redis redis://localhost --topics sensors --fields x,y"],
    api: ["d3cas api --kafka localhost:9092 --redis redis://localhost --fields x,y"],
    check: [],
    topics: [],
    status: [],
    export: [],
    import_: [],
    reset: [],
    restore: [],
}
for command, lines in _EXAMPLES.items():
    example = "\n  ".join(["\b\nExample:", *lines])  # \b keeps the lines from being rewrapped
    name = command.__name__.rstrip("_")
    app.command(name, help=f"{inspect.getdoc(command)}\n\n{example}" if lines else None)(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"d3cas {version('d3cas')}")
        raise typer.Exit


@app.callback()
def _d3cas(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Live clusters and noise of a data stream, with nothing to tune."""


def main() -> None:
    """Exit with 2 for a mistake in the input or the settings, and with 1 for any other failure."""
    try:
        app(prog_name="d3cas")
    except (D3CASError, OSError) as error:
        typer.echo(f"error: {' '.join(str(error).splitlines())}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        gc.freeze()  # or Python walks every object once more as it exits
