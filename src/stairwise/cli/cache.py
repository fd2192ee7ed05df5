from typing import Annotated

import typer

from stairwise.cli.common import Json, finish

app = typer.Typer()


@app.command("cache")
def command(
    clear: Annotated[bool, typer.Option("--clear", help="Delete it. Runs in progress carry on.")] = False,
    as_json: Json = False,
) -> None:
    """Show or clear the cache of decoded frames."""
    from stairwise.data.cache import cache_cap, cache_folder, cache_size, trim_cache

    if clear:
        trim_cache()
    folder, size, cap = cache_folder(), cache_size(), cache_cap()
    lines = [
        f"{folder} holds {size / 1e9:.2f} GB of at most {cap / 1e9:g} GB.",
        "Set STAIRWISE_CACHE to move it, and STAIRWISE_CACHE_GB to change the cap.",
    ]
    finish(lines, {"folder": str(folder), "bytes": size, "cap": cap}, as_json)
