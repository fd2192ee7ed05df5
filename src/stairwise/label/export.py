"""Writing any dataset that has boxes as a YOLO or COCO dataset."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

import cv2

from stairwise.console import say, track
from stairwise.data.dataset import Episode
from stairwise.data.keys import short_name
from stairwise.data.labels.overlay import with_labels
from stairwise.data.sources import Source, camera_keys, open_for_labels
from stairwise.errors import InputError, choose, listing
from stairwise.files import write_json
from stairwise.jobs import output_folder
from stairwise.label.export_formats import FORMATS, Picture
from stairwise.label.export_frames import Reader, View, objects_in, split
from stairwise.parallel import in_threads

SUMMARY = "stairwise-export.json"

# Colour keeps its full resolution, since an object may be a few pixels wide.
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)
_JPEG_END = b"\xff\xd9"


@dataclass
class Part:
    """The training or the validation set. `boxes` counts them by class."""

    episodes: list[int] = field(default_factory=list)
    images: int = 0
    boxes: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Export:
    """
    Attributes:
        left_out: how many frames, of those that the stride picks, lack a box or a mask that they need.
        broken: the episodes that were dropped, in whole or for one camera.
    """

    format: str
    classes: list[str]
    train: Part
    val: Part
    left_out: int
    broken: list[int]


def export(
    source: Source,
    out: str | Path,
    *,
    format: str = "yolo",
    cameras: Sequence[str] | None = None,
    objects: Sequence[str] | None = None,
    stride: int = 1,
    validation: float = 0.2,
    seed: int = 0,
    masks: bool = False,
    skip_broken: bool = False,
    force: bool = False,
) -> Export:
    """Write frames as pictures, with their boxes. Resumes if cut short.

    Args:
        source: a dataset with boxes, or a labels folder.
        cameras, objects: those to export. By default all that have boxes are.
        stride: take frames 0, `stride`, 2 * `stride` and so on.
        validation: the share of episodes that is held out.
        masks: write outlines too, and only the frames that have them.
    """
    out, write = Path(out), choose(FORMATS, format, "format")
    if stride < 1:
        raise InputError(f"--stride must be at least 1, not {stride}.")
    if not 0 < validation < 1:
        raise InputError(f"--validation must be between 0 and 1, such as 0.2, not {validation}.")
    reader = _reader(source, cameras, objects, masks)
    dataset, writer = reader.dataset, _Writer(reader, out, skip_broken)
    surveying = in_threads(partial(writer.views, stride=stride), dataset.episodes)
    views = [view for own in track(surveying, "Reading the boxes", len(dataset.episodes)) for view in own]
    known = reader.known(views)
    parts = split(known, validation, seed)
    if not parts["val"] or not any(view.seen.any() for view in known):
        raise InputError(
            f"{dataset.path}: has too few frames with {'an outline' if masks else 'a box'} for every object in view. "
            "Label or approve more episodes, lower --stride, or choose fewer --objects."
        )
    job = ["export", format, {name: [(v.identity, v.frames.tolist()) for v in own] for name, own in parts.items()}]
    inputs = [episode.file for episode in dataset.episodes] if dataset.format == "videos" else [dataset.path]
    with output_folder(out, job, marker=SUMMARY, force=force, sources=[*inputs, *filter(None, [dataset.labels])]):
        write(out, reader.classes, {name: writer.pictures(name, own) for name, own in parts.items()})
        left_out = sum(len(view.frames) for view in views) - sum(len(view.frames) for view in known)
        train, val = writer.parts["train"], writer.parts["val"]
        if not (train.images and val.images):
            raise InputError(f"{dataset.path}: too many episodes are broken. Repair them, or try another --seed.")
        result = Export(format, list(reader.classes), train, val, left_out, sorted(writer.broken))
        write_json(out / SUMMARY, {"version": 1} | asdict(result))
    if set(train.episodes) & set(val.episodes):
        say("No whole episode could be spared, so each one's end is held out. Validation scores will be too high.")
    return result


def _reader(source: Source, cameras: Sequence[str] | None, objects: Sequence[str] | None, masks: bool) -> Reader:
    dataset, folder = open_for_labels([source])
    if not dataset.labels and folder and folder.exists:
        dataset = with_labels(dataset, folder)
    boxed = {short_name(key): key for key in dataset.cameras if objects_in(dataset, key)}
    if not boxed:
        hint = ", and give the labels folder that it writes" if dataset.format == "videos" else ""
        raise InputError(f"{dataset.path}: has no boxes. Run `stairwise label` on it first{hint}.")
    if masks and not dataset.labels:
        raise InputError(f"{dataset.path}: has no outlines, which only `stairwise label` makes. Leave out --masks.")
    asked = boxed if cameras is None else dict.fromkeys(map(short_name, camera_keys(dataset, cameras)))
    keys = [choose(boxed, name, "camera with boxes") for name in asked]
    names = {name: name for key in keys for name in objects_in(dataset, key)}
    classes = list(names if objects is None else dict.fromkeys(choose(names, name, "object") for name in objects))
    if not classes:
        raise InputError("Give at least one camera and one object, or leave out --cameras and --objects.")
    keys = [key for key in keys if set(classes) & set(objects_in(dataset, key))]
    for key in keys:
        if lacking := [name for name in classes if name not in objects_in(dataset, key)]:
            say(f"{short_name(key)} has no boxes for {listing(lacking)}, which count as hidden in it. See --cameras.")
    return Reader(dataset, keys, classes, masks)


class _Writer:
    """Saves the pictures, and keeps count of them and of the episodes that cannot be read."""

    def __init__(self, reader: Reader, out: Path, skip_broken: bool) -> None:
        self._reader, self._out, self._skip_broken = reader, out, skip_broken
        self.parts: dict[str, Part] = {}
        self.broken: set[int] = set()
        # A dataset may call its cameras anything, and some file systems ignore case.
        plain = {key: re.sub(r"[^A-Za-z0-9]+", "-", short_name(key))[:60].strip("-") for key in reader.cameras}
        distinct = len({name.lower() for name in plain.values()} - {""}) == len(plain)
        self._prefixes = plain if distinct else {key: f"camera{place}" for place, key in enumerate(plain)}

    def views(self, episode: Episode, stride: int) -> list[View]:
        with self._reading(episode, episode.file):
            return list(self._reader.views(episode, stride))
        return []

    def pictures(self, name: str, views: Sequence[View]) -> Iterator[Picture]:
        (folder := self._out / "images" / name).mkdir(parents=True, exist_ok=True)
        episodes, boxes = Counter[int](), Counter[int]()
        for pictures in track(in_threads(partial(self._save, folder), views), f"Exporting {name}", len(views)):
            episodes.update(picture.episode for picture in pictures)
            boxes.update(instance.category for picture in pictures for instance in picture.instances)
            yield from pictures
        counts = {category: boxes[place] for place, category in enumerate(self._reader.classes)}
        self.parts[name] = Part(sorted(episodes), episodes.total(), counts)

    def _save(self, folder: Path, view: View) -> list[Picture]:
        number, frames = view.episode.number, view.episode.videos[view.camera]
        stem = f"{self._prefixes[view.camera]}_{number:06d}"
        files = {frame: folder / f"{stem}_{frame:06d}.jpg" for frame in view.frames.tolist()}
        with self._reading(view.episode, frames.file):
            if not (size := frames.size()):
                raise InputError("cannot be decoded")
            for frame, image in frames.pick([frame for frame, file in files.items() if not _is_whole(file)], size):
                files[frame].write_bytes(cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), _JPEG)[1].data)
            contents = zip(files.items(), self._reader.instances(view), strict=True)
            return [Picture(file, size, number, short_name(view.camera), at, found) for (at, file), found in contents]
        for file in files.values():
            file.unlink(missing_ok=True)
        return []

    @contextmanager
    def _reading(self, episode: Episode, file: Path) -> Iterator[None]:
        """Stops the export at a broken episode, or else only the block. A full disk is not the episode's fault."""
        try:
            yield
        except (InputError, FileNotFoundError) as error:
            cause = f"{error.filename} is missing" if isinstance(error, OSError) else str(error).rstrip(".")
            message = f"Episode {episode.number}: {cause if os.sep in cause else f'{file} {cause}'}."
            if not self._skip_broken:
                raise InputError(f"{message} Repair it, or pass --skip-broken.") from None
            say(f"{message} It is left out.")
            self.broken.add(episode.number)


def _is_whole(picture: Path) -> bool:
    """Whether an earlier run wrote all of it."""
    return picture.exists() and picture.read_bytes().endswith(_JPEG_END)
