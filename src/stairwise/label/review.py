"""The review page of a labels folder: the doubtful recordings first, with contact sheets and overlay clips."""

import shlex
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import cv2

from stairwise.console import track
from stairwise.data.dataset import Dataset, Episode
from stairwise.data.frames import Size
from stairwise.data.keys import short_name
from stairwise.data.labels.folder import Entry, Index, LabelFolder
from stairwise.data.labels.overlay import key_among
from stairwise.data.labels.tracks import Track, seen_by, unsure_frames
from stairwise.errors import InputError
from stairwise.files import atomic, digest
from stairwise.label.drawing import contact_sheet, write_clip
from stairwise.parallel import in_threads
from stairwise.report.pages import write_page

_DOUBTFUL, _PROMPTED, _OTHERS = 30, 12, 12
"""How many recordings of each kind get pictures."""

_SHEET, _CLIP = ".sheet.jpg", ".overlay.mp4"
_ASSUMED_FPS = 10


@dataclass(frozen=True)
class _View:
    """One camera of a recording. `sheet` and `clip` are names of files in the review folder."""

    camera: str
    size: Size | None
    unsure: int
    sheet: str
    clip: str | None


@dataclass
class _Shown:
    number: int
    entry: Entry
    target: str
    views: list[_View] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def write_review(dataset: Dataset, folder: LabelFolder) -> Path:
    """Write `review.html` in the labels folder. Pictures and clips are made again only where the tracks changed."""
    index, corrections = folder.index(), folder.corrections()
    episodes, approved = _episodes_by_key(dataset, index), set(corrections.approved)
    shown = {
        key: _Shown(
            episodes[key].number if key in episodes else entry.episode, entry, corrections.names.get(key, entry.target)
        )
        for key, entry in index.recordings.items()
    }
    ordered = sorted(shown, key=lambda key: shown[key].number)
    keys = [key for key in ordered if key in episodes]
    doubts = {key for key in keys if shown[key].entry.doubts} - approved
    doubtful = [key for key in keys if key in doubts]
    prompted = [key for key in keys if key not in doubts and shown[key].entry.prompted]
    others = [key for key in keys if key not in doubts and not shown[key].entry.prompted]
    samples = _sample(prompted, _PROMPTED), _sample(others, _OTHERS)

    def illustrate(key: str) -> None:
        _illustrate(shown[key], episodes[key], folder, key, index, dataset.fps, with_clip=key in doubts)

    pictured = [*doubtful[:_DOUBTFUL], *samples[0], *samples[1]]
    list(track(in_threads(illustrate, pictured), "Drawing the review", len(pictured)))
    page = folder.path / "review.html"
    write_page(
        page,
        "review.html",
        name=dataset.path.resolve().name,
        labels=shlex.quote(str(folder.path.absolute())),
        objects={short_name(camera): objects for camera, objects in index.objects.items()},
        recordings=list(shown.values()),
        approved=len(approved & shown.keys()),
        doubtful=[shown[key] for key in doubtful],
        pictured=_DOUBTFUL,
        unread=[shown[key] for key in ordered if key not in episodes],
        groups=[
            ("Prompted", len(prompted), [shown[key] for key in samples[0]]),
            ("The rest", len(others), [shown[key] for key in samples[1]]),
        ],
    )
    used = {name for one in shown.values() for view in one.views for name in (view.sheet, view.clip)}
    for file in list((folder.path / "review").glob("*")):
        if file.name.endswith((_SHEET, _CLIP)) and file.name not in used:
            file.unlink(missing_ok=True)
    return page


def _episodes_by_key(dataset: Dataset, index: Index) -> dict[str, Episode]:
    found = {}
    for episode in dataset.episodes:
        with suppress(InputError, OSError):  # The page lists it at the end.
            found[key_among(index.recordings, dataset, episode)] = episode
    return found


def _sample(keys: list[str], count: int) -> list[str]:
    return keys if len(keys) <= count else [keys[place * len(keys) // count] for place in range(count)]


def _illustrate(
    shown: _Shown, episode: Episode, folder: LabelFolder, key: str, index: Index, fps: float | None, with_clip: bool
) -> None:
    try:
        tracks = folder.tracks(key, outlines=True)
    except InputError as error:
        shown.problems.append(str(error))
        return
    # With no boxes yet, any camera may be the one to point in.
    for camera in [camera for camera in index.objects if camera in episode.videos] or episode.videos:
        frames, own = episode.videos[camera], seen_by(camera, tracks)
        stem = f"{key}-{digest([camera, shown.entry.frames, {name: _content(t) for name, t in own.items()}])}"
        sheet, clip = (folder.path / "review" / (stem + suffix) for suffix in (_SHEET, _CLIP))
        try:
            length = shown.entry.frames or frames.count()
            if not sheet.exists():
                picture = cv2.imencode(".jpg", contact_sheet(frames, own, length)[..., ::-1])[1]
                with atomic(sheet) as scratch:
                    scratch.write_bytes(picture.data)
            if with_clip and own and not clip.exists():
                write_clip(frames, own, length, frames.rate() or fps or _ASSUMED_FPS, clip)
        except (InputError, OSError) as error:
            shown.problems.append(f"{frames.file}: {getattr(error, 'strerror', None) or error}.")
        if sheet.exists():
            playable = clip.name if with_clip and clip.exists() else None
            shown.views.append(_View(short_name(camera), frames.size(), len(unsure_frames(own)), sheet.name, playable))


def _content(one: Track) -> str:
    return digest([one.boxes.tobytes().hex(), one.sure.tobytes().hex(), one.outlines])
