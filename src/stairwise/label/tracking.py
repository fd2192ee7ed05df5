"""From a video's prompts to a track of each object through all of its frames."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from stairwise.data.frames import Frames, Size, fit_within
from stairwise.data.labels.folder import Prompt
from stairwise.data.labels.tracks import Track
from stairwise.label.follower import Follower, Sighting
from stairwise.label.sam import Sam

SIDE = 320
"""Of the crops that SAM sees by default."""

WORKING_PIXELS = 1280
_BLOCK = 32


def track_objects(
    sam: Sam,
    frames: Frames,
    length: int,
    prompts: Sequence[Prompt],
    exact: bool = False,
    tick: Callable[[int], None] = lambda frame: None,
) -> dict[str, Track]:
    """Each object is followed back from its first prompt and on from every prompt. Only a few frames are ever held."""
    size = fit_within(frames.size() or (1, 1), WORKING_PIXELS)
    sightings = {prompt.object: [Sighting.hidden()] * length for prompt in prompts}
    followers: dict[str, Follower | None] = {}
    first = min(prompt.frame for prompt in prompts)
    for number, image in enumerate(frames.read(first, length, size), first):
        given = {prompt.object: prompt for prompt in prompts if prompt.frame == number}
        for name, follower in followers.items():
            if follower and name not in given:
                follower.step(image)
                sightings[name][number] = follower.sighting
        for name, prompt in given.items():
            mask = sam.segment(image, prompt) if prompt.point or prompt.box else np.zeros(0, bool)
            if mask.any() and name not in followers and number:
                back = Follower(sam, image, mask, exact)
                for earlier, picture in _backwards(frames, number, size):
                    back.step(picture)
                    sightings[name][earlier] = back.sighting
            follower = followers[name] = Follower(sam, image, mask, exact) if mask.any() else None
            if follower:
                sightings[name][number] = follower.sighting
            elif mask.size:  # SAM found nothing where the user saw something.
                sightings[name][number:] = [Sighting.hidden(sure=False)] * (length - number)
        tick(number)
    return {name: _as_track(own) for name, own in sightings.items()}


def _backwards(frames: Frames, stop: int, size: Size) -> Iterator[tuple[int, np.ndarray]]:
    for end in range(stop, 0, -_BLOCK):
        start = max(end - _BLOCK, 0)
        yield from reversed(list(enumerate(frames.read(start, end, size), start)))


def _as_track(sightings: list[Sighting]) -> Track:
    boxes = np.array([sighting.box for sighting in sightings], np.float32)
    return Track(boxes, np.array([s.sure for s in sightings]), [sighting.polygons() for sighting in sightings])
