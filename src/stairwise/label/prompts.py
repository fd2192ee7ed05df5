"""Turning clicks and laser dots into SAM's prompts."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from stairwise.data.dataset import Dataset
from stairwise.data.frames import evenly
from stairwise.data.keys import short_name
from stairwise.data.labels.folder import Corrections, LabelFolder, Prompt
from stairwise.data.sources import camera_keys
from stairwise.errors import InputError, listing
from stairwise.label.options import Click
from stairwise.label.recordings import Recording, Unreadable, numbered

MOST_OBJECTS = 256


def as_prompt(click: Click, dataset: Dataset, recordings: list[Recording], default_name: str) -> Prompt:
    """Check a click against its video. With no name, it is of the recording's target, or else of `default_name`."""
    recording = numbered(recordings, click.episode)
    place = f"Episode {recording.episode.number} ({recording.episode.file.name})"
    if not click.camera and len(recording.cameras) > 1:
        raise InputError(f"{place} has the cameras {listing(map(short_name, recording.cameras))}. Give --camera.")
    camera = camera_keys(dataset, [click.camera])[0] if click.camera else recording.cameras[0]
    if camera not in recording.cameras:
        raise InputError(f"{place} has no video from {short_name(camera)}. Choose another episode or camera.")
    if not 0 <= click.frame < recording.length:
        raise InputError(f"{place} has frames 0 to {recording.length - 1}, so no frame {click.frame}.")
    try:
        height, width = recording.frames(camera).size()
    except Unreadable as error:
        raise InputError(f"{place}: {error}. Choose another episode.") from None
    corners = np.reshape(click.box or click.point or (), (-1, 2))
    if not ((corners >= 0) & (corners <= (width, height))).all():
        raise InputError(f"{place} is {width}×{height} pixels, so ({listing(corners.ravel())}) lies outside it.")
    if click.box and not (corners[1] > corners[0]).all():
        raise InputError(f"A box is LEFT,TOP,RIGHT,BOTTOM, and ({listing(click.box)}) has no width or no height.")
    # A point names a pixel, and means its middle.
    fractions = ((corners + 0.5 * (not click.box)) / (width, height)).clip(0, 1).ravel().tolist()
    where: dict[str, Any] = {"box" if click.box else "point": tuple(fractions)} if fractions else {}
    name = click.object or recording.target or default_name
    return Prompt(recording=recording.key, camera=camera, object=name, frame=click.frame, **where)


def known_names(folder: LabelFolder, corrections: Corrections, objects: Sequence[str]) -> list[str]:
    """Every object's name so far, the user's own first."""
    said = [*objects, *(prompt.object for prompt in corrections.prompts), *corrections.names.values()]
    return said + [entry.target for entry in folder.index().recordings.values()]


def one_spelling(name: str, known: Iterable[str]) -> str:
    """The known name that differs from this one at most in letter case and spaces, or else this one."""
    tidy = " ".join(name.split())
    if not tidy:
        raise InputError("An object needs a name, as in --point cup=320,240.")
    return next((other for other in known if other.casefold() == tidy.casefold()), tidy)


def dot_prompts(recording: Recording, clicked: Sequence[Prompt]) -> list[Prompt]:
    """The recording's dots, under its target's name. A click on the same object overrules a dot."""
    taken = {prompt.camera for prompt in clicked if prompt.object == recording.target}
    dots = recording.dots if recording.target else []
    return [dot.model_copy(update={"object": recording.target}) for dot in dots if dot.camera not in taken]


def first_prompts(recordings: Sequence[Recording], clicked: Sequence[Prompt], subset: int) -> dict[str, list[Prompt]]:
    """By recording: every click, and the dots of `subset` recordings of each name, evenly spread."""
    prompts: dict[str, list[Prompt]] = {recording.key: [] for recording in recordings if not recording.broken}
    for prompt in clicked:
        prompts.get(prompt.recording, []).append(prompt)
    by_name = defaultdict(list)
    for recording in recordings:
        for dot in dot_prompts(recording, prompts[recording.key]) if not recording.broken else ():
            by_name[dot.camera, dot.object].append(dot)
    for dots in by_name.values():
        for place in evenly(len(dots), subset):
            prompts[dots[place].recording].append(dots[place])
    if len(names := {prompt.object for own in prompts.values() for prompt in own}) > MOST_OBJECTS:
        raise InputError(
            f"There are {len(names):,} objects, and at most {MOST_OBJECTS} can be told apart. See --objects."
        )
    return {key: own for key, own in prompts.items() if own}
