"""The list of commands. Each imports its heavy libraries when it runs, so that help is quick."""

from typing import Annotated

import typer

from .bursts import bursts
from .check import check
from .cluster import cluster
from .duplicates import duplicates
from .generate import generate
from .kmeans import kmeans
from .operate import export, import_, reset, restore, status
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
_SERVING = demo, up, worker, master, api
_ON_FILES = cluster, duplicates, bursts, kmeans, produce, generate
_OPERATING = check, topics, status, export, import_, reset, restore
# A command's docstring is its help. In it, a line of \b keeps the example from being rewrapped.
for command in (*_SERVING, *_ON_FILES, *_OPERATING):
    app.command(command.__name__.rstrip("_"))(command)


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
