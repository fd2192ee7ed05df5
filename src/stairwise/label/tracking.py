"""From a video's prompts to a track of each object through all of its frames."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from stairwise.data.frames import Frames, Size, fit_within
from stairwise.data.labels.folder import Prompt
from stairwise.data.labels.tracks import Track
from stairwise.errors import InputError
from stairwise.label.follower import Follower, Sighting
from stairwise.label.sam import Sam

SIDE = 448
"""Of the crops that SAM sees by default. Its encoder's windows tile this exactly. At half of it, look-alikes swap."""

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
    """Each object is followed back from its first prompt and on from every prompt. Only a few frames are ever held.

    Args:
        exact: show SAM the whole of every frame. That is stock SAM if `sam.side` is `NATIVE`.
        tick: called with each frame's number, from the first prompt's on.
    """
    if late := [prompt for prompt in prompts if prompt.frame >= length]:
        raise InputError(f"ends at frame {length - 1}, but {late[0].object} has a prompt in frame {late[0].frame}")
    size = fit_within(frames.size() or (1, 1), WORKING_PIXELS)
    sightings = {prompt.object: [Sighting.hidden(sure=False)] * length for prompt in prompts}
    followers: dict[str, Follower | None] = {}
    first = min((prompt.frame for prompt in prompts), default=length)
    for number, image in enumerate(frames.read(first, length, size) if prompts else (), first):
        given = {prompt.object: prompt for prompt in prompts if prompt.frame == number}
        for name, follower in followers.items():
            if follower and name not in given:
                sightings[name][number] = follower.step(image)
        for name, prompt in given.items():
            gone = not (prompt.point or prompt.box)
            if gone or not (mask := sam.segment(image, prompt)).any():
                # If SAM finds nothing where the user saw something, the absence is in doubt.
                sightings[name][number:] = [Sighting.hidden(sure=gone)] * (length - number)
                if gone or name in followers:
                    followers[name] = None
                continue
            if name not in followers and number:
                back = Follower(sam, image, mask, exact)
                sightings[name][:number] = [back.step(earlier) for earlier in _backwards(frames, number, size)][::-1]
            follower = followers[name] = Follower(sam, image, mask, exact)
            sightings[name][number] = follower.key
        tick(number)
    return {name: _as_track(own) for name, own in sightings.items()}


def _backwards(frames: Frames, stop: int, size: Size) -> Iterator[np.ndarray]:
    for end in range(stop, 0, -_BLOCK):
        yield from reversed(list(frames.read(max(end - _BLOCK, 0), end, size)))


def _as_track(sightings: list[Sighting]) -> Track:
    boxes = np.array([sighting.box for sighting in sightings], np.float32)
    return Track(boxes, np.array([s.sure for s in sightings]), [sighting.polygons() for sighting in sightings])
