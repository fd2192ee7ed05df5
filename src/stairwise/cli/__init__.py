"""The `stairwise` command. Each command imports what it needs when it runs, so that start-up stays quick."""

import io
import sys
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from stairwise.errors import InputError

app = typer.Typer(
    help="Get a robot policy that generalises out of the fewest demonstrations.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
_MODULES = """
    demo factors plan collect inspect convert tag laser label export
    train evaluate schedule station report advise scaling study serve run cache
"""
for _name in _MODULES.split():
    app.add_typer(import_module(f"stairwise.cli.{_name}").app)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"stairwise {version('stairwise')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Typer ends quietly on a closed pipe, but only if that shows while the command runs.
        # On Windows, a pipe's encoding lacks most letters.
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    try:
        app(prog_name="stairwise")
    except InputError as error:
        _refuse(str(error))
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _refuse(f"{place}{error.strerror or error}. Put that right, then run the command again.")
    except MemoryError:
        _refuse("There is not enough memory. Close other programs, or give a smaller input.")


def _refuse(message: str) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)
