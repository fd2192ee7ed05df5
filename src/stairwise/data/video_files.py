"""Loose video files as a dataset with no actions, for labelling."""

from collections.abc import Sequence
from pathlib import Path

from stairwise.data.dataset import Dataset, Episode, natural_order
from stairwise.data.keys import image_key
from stairwise.data.video import Video

SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi")
CAMERA = image_key("video")


def videos_in(path: Path) -> list[Path]:
    """The file itself, or the videos in a folder and its subfolders, in the order of their names."""
    files = [path] if path.is_file() else [f for f in path.rglob("*") if not f.name.startswith(".") and f.is_file()]
    # A labels folder kept among the videos holds clips of its own.
    found = (f for f in files if f.suffix.lower() in SUFFIXES and not (f != path and f.match("review/*.overlay.mp4")))
    return sorted(found, key=lambda file: natural_order(str(file)))


def open_videos(path: Path, files: Sequence[Path]) -> Dataset:
    episodes = [Episode(number, None, file, dict, {CAMERA: Video(file)}) for number, file in enumerate(files)]
    return Dataset(path, "videos", None, {CAMERA: (0, 0)}, episodes)
