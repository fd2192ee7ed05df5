"""Loose video files as a dataset with no actions, for labelling."""

from collections.abc import Sequence
from pathlib import Path

from stairwise.data.dataset import Dataset, Episode, natural_order
from stairwise.data.keys import image_key
from stairwise.data.video import Video

SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi")
CAMERA = image_key("video")


def videos_in(path: Path) -> list[Path]:
    """The file itself, or the videos in a folder and its subfolders, each once, in the order of their names."""
    files = [path] if path.is_file() else [f for f in path.rglob("*") if _is_recording(f.relative_to(path))]
    found = (file for file in files if file.suffix.lower() in SUFFIXES and file.is_file())
    once: dict[Path, Path] = {}
    for file in sorted(found, key=lambda file: natural_order(str(file))):
        once.setdefault(file.resolve(), file)
    return list(once.values())


def _is_recording(relative: Path) -> bool:
    """A memory card's bin is a hidden folder, and a labels folder kept among the videos holds clips of its own."""
    return not any(part.startswith(".") for part in relative.parts) and not relative.match("review/*.overlay.mp4")


def open_videos(path: Path, files: Sequence[Path]) -> Dataset:
    episodes = [Episode(number, None, file, dict, {CAMERA: Video(file)}) for number, file in enumerate(files)]
    return Dataset(path, "videos", None, {CAMERA: (0, 0)}, episodes)
