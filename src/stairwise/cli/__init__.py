"""The `stairwise` command. Each command imports what it needs when it runs, so that start-up stays quick."""

import sys
from importlib import import_module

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


def main() -> None:
    try:
        app(prog_name="stairwise")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"Error: {place}{error.strerror or error}. Put that right, then run the command again.", file=sys.stderr)
        sys.exit(2)
