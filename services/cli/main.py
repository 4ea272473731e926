"""The `d3cas` command. Each command imports its heavy libraries when it runs, so that help is quick."""

import sys
from typing import Annotated

import typer

from d3cas.errors import D3CASError, InputError

from .cluster import cluster
from .generate import generate
from .produce import produce
from .services import api, demo, master, up, worker

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # plain help pipes well, and no user's text is taken for markup
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Start with `d3cas demo`. Any setting can also be a variable (--half-life is D3CAS_HALF_LIFE) "
    "or a key in the TOML file that --config names.",
)
for command in (demo, up, cluster, produce, generate, worker, master, api):
    app.command()(command)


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
