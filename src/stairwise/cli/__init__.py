"""The `stairwise` command. Each command imports what it needs when it runs, so that start-up stays quick."""

import sys

import typer

from stairwise.cli import cache, collect, convert, demo, evaluate, factors, inspect, plan, report, tag, train
from stairwise.errors import InputError

app = typer.Typer(
    help="Get a robot policy that generalises out of the fewest demonstrations.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for _module in (demo, factors, plan, collect, inspect, convert, tag, train, evaluate, report, cache):
    app.add_typer(_module.app)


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
