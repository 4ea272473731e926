"""Runs the `d3cas` command, and turns the ways it can fail into one line and an exit status."""

import gc
import sys

from d3cas.errors import D3CASError, InputError

from .loading import keep_pandas_out


def main() -> None:
    """Exit with 2 for a mistake in the input or the settings, 130 for Ctrl-C, and 1 for any other failure."""
    keep_pandas_out()
    try:
        from .main import app  # here, so that Ctrl-C during the imports prints no traceback

        app(prog_name="d3cas")
    except KeyboardInterrupt:
        sys.exit(130)
    except (D3CASError, OSError) as error:
        print(f"error: {' '.join(_words(error).splitlines())}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        gc.freeze()  # or Python walks every object once more as it exits


def _words(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


if __name__ == "__main__":
    main()
