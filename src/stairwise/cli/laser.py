from pathlib import Path
from typing import Annotated

import typer

from stairwise.cli.common import Force, Json, finish
from stairwise.errors import InputError

app = typer.Typer()


@app.command("laser")
def command(
    source: Annotated[Path | None, typer.Argument(metavar="IMAGE_OR_VIDEO", help="Where to look for the dot.")] = None,
    colour: Annotated[str | None, typer.Option(help="red or green. Default: both.")] = None,
    rig: Annotated[Path | None, typer.Option(help="Settings made by --tune.")] = None,
    tune: Annotated[bool, typer.Option("--tune", help="Make settings for your rig from --on and --off.")] = False,
    on: Annotated[list[Path] | None, typer.Option(help="A file or folder with the laser on. May be repeated.")] = None,
    off: Annotated[list[Path] | None, typer.Option(help="The same with the laser off.")] = None,
    out: Annotated[Path, typer.Option(help="Where --tune writes.")] = Path("rig.json"),
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Find a laser pointer's dot in a photo or in the first second of a video."""
    from stairwise.files import refuse_overwrite, write_json
    from stairwise.label import laser

    if tune and on and off and not (source or rig):
        refuse_overwrite(out, force=force)
        settings = laser.tune(on, off, laser.load_rig(None, colour)).model_dump()
        write_json(out, settings)
        finish([f"Wrote {out}. Use it with --rig {out}."], settings | {"file": str(out)}, as_json)
    elif tune or on or off:
        raise InputError("To tune, give --tune --on PATH --off PATH. Repeat --on or --off for each file or folder.")
    elif not source:
        raise InputError("Give a photo or a video, such as: stairwise laser demo.mp4")
    elif dot := laser.find_laser(source, laser.load_rig(rig, colour)):
        line = f"A {dot.colour} dot at ({dot.x:g}, {dot.y:g}) in frame {dot.frame}, with a score of {dot.score:.2f}."
        finish([line], {"point": [dot.x, dot.y], "colour": dot.colour, "score": dot.score, "frame": dot.frame}, as_json)
    else:
        finish([f"No laser dot in {source}."], dict.fromkeys(("point", "colour", "score", "frame")), as_json)
