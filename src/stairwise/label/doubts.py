"""Which recordings a person should look at, and why."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from stairwise.data.keys import short_name
from stairwise.data.labels.folder import Prompt
from stairwise.data.labels.tracks import Tracks
from stairwise.label.recordings import Recording

_MOST_UNSURE = 0.25
_MARGIN = 0.01


def track_doubts(recording: Recording, tracks: Tracks, wanted: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """`wanted` holds the objects that matter in this recording, by camera."""
    for camera, names in wanted.items():
        where = f" in {short_name(camera)}" if len(recording.episode.videos) > 1 else ""
        for name in names:
            if (track := tracks.get((camera, name))) is None:
                yield f"{name} has no boxes{where}."
            elif track.hidden.all():
                yield f"{name} is never seen{where}."
            elif (unsure := np.count_nonzero(~track.sure)) > _MOST_UNSURE * recording.length:
                yield f"{name} is unsure{where} in {unsure} of {recording.length} frames."


def doubt_unclear_dots(recordings: Sequence[Recording]) -> None:
    """On an object where a dot hardly shows, such as a white one, what passes for a dot is often a glint."""
    named = [recording for recording in recordings if recording.target and not recording.broken]
    counts = Counter(recording.target for recording in named)
    clear = Counter(recording.target for recording in named if recording.dots and not recording.faint)
    for recording in named:
        if recording.dots and 2 * clear[name := recording.target] < counts[name]:
            recording.doubts.append(f"A dot seldom shows clearly on {name}, so this one may be a glint.")


def misses_dot(dot: Prompt, tracks: Tracks) -> bool:
    """Whether the object's box is elsewhere than the laser's dot. The dot itself may hide it for a frame or two."""
    if (track := tracks.get((dot.camera, dot.object))) is None:
        return True
    boxes, point = track.boxes[: 2 * dot.frame + 5], np.array(dot.point)
    return not ((boxes[:, :2] - _MARGIN <= point) & (point <= boxes[:, 2:4] + _MARGIN)).all(-1).any()
