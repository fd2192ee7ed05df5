"""Finding the videos of the episodes in a v3.0 recording that crashed before it wrote their index."""

from collections.abc import Iterator
from pathlib import Path

from stairwise.data.lerobot.info import Info, matching
from stairwise.data.video import Video
from stairwise.errors import InputError


def place_videos(root: Path, info: Info, camera: str, lengths: list[int]) -> Iterator[tuple[Path, float]]:
    """Each episode's video file and start time, for as long as there is no doubt.

    LeRobot appends episodes in order, so with every length from episode 0 on, the frames can be counted off.
    A file must end where an episode does. Nothing is trusted from a file that does not, or after a missing one.
    """
    pending, expected = iter(lengths), {(0, 0)}
    for numbers, file in matching(root, info.video_path, video_key=camera):
        chunk, number = numbers.get("chunk_index", 0), numbers.get("file_index", 0)
        if (chunk, number) not in expected:
            return
        expected = {(chunk, number + 1)}
        if (number + 1) % info.chunks_size == 0:
            expected |= {(chunk + 1, 0), (chunk + 1, number + 1)}
        try:
            frames = Video(file).count()
        except InputError:
            return
        starts = [0]
        while starts[-1] < frames and (length := next(pending, None)):
            starts.append(starts[-1] + length)
        if starts[-1] > frames:
            return
        yield from ((file, start / info.fps) for start in starts[:-1])
