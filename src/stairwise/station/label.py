"""The Label page: click an object, see its mask, and go through the episodes whose boxes are in doubt."""

import threading
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

import numpy as np

from stairwise.data.dataset import Dataset, expanded
from stairwise.data.keys import short_name
from stairwise.data.labels.folder import INDEX, Corrections, Entry, Index, LabelFolder, Prompt
from stairwise.data.labels.tracks import seen_by, unsure_frames
from stairwise.data.sources import open_for_labels
from stairwise.errors import InputError
from stairwise.files import digest, write_text
from stairwise.label.drawing import draw_tracks
from stairwise.label.options import UNNAMED, Click, remembered_options
from stairwise.label.prompts import as_prompt, known_names, one_spelling
from stairwise.label.recordings import Recording, numbered, read_recordings
from stairwise.station import models
from stairwise.station.following import stamp
from stairwise.station.page import Page, Place, Stale, Tap, View
from stairwise.station.pictures import jpeg, png, tint
from stairwise.stored import Record, read_json

_LISTED = 200


class _Pending(Record):
    """The recordings whose boxes are older than their clicks, so that they cannot yet be approved."""

    version: Literal[1] = 1
    recordings: frozenset[str] = frozenset()


class Label(Page):
    """Each tap sets something rather than adds to it, so one that comes twice does no harm."""

    def __init__(self, source: Path, labels: Path | None = None, device: str | None = None) -> None:
        self._source, self._labels, self._device = expanded(source), labels, device
        self._lock, self._sam_lock = threading.RLock(), threading.Lock()
        self._opened: tuple[Dataset, LabelFolder, list[Recording]] | None = None
        self._stamp: object = None
        self._job: models.Job | None = None
        self._job_prompts: list[Prompt] = []
        self._failure = ""
        self._mask = lru_cache(maxsize=32)(self._segment)

    def check(self) -> None:
        """Refuse now what the page would only warn of."""
        if not self._source.exists():
            raise InputError(
                f"{self._source}: no such dataset. Check the path, or give --plan to follow its recording."
            )
        self._open()

    def close(self) -> None:
        if self._job:
            self._job.stop()

    def tick(self) -> None:
        with self._lock:
            if not (self._job and self._opened) or self._job.status is None:
                return
            job, self._job, folder = self._job, None, self._opened[1]
            if job.status:
                self._failure = f"Labelling stopped. {job.last_words}"
            else:
                changed = set(self._job_prompts) ^ set(folder.corrections().prompts)
                _save_pending(folder, frozenset(prompt.recording for prompt in changed))

    def view(self, place: Place) -> View:
        with self._lock:
            try:
                dataset, folder, recordings = self._open()
            except InputError as error:
                return {"episode": None, "warning": str(error)}
            index = folder.index() if folder.exists else Index(sources=[])
            corrections, pending = folder.corrections(), _pending(folder)
            states = {r.episode.number: _state(r, index, corrections, pending) for r in recordings if not r.broken}
            doubtful = [number for number, state in states.items() if state == "doubtful"]
            number = place.episode if place.episode in states else next(iter(doubtful or states))
            numbers, at = list(states), list(states).index(number)
            near = numbers[max(at - _LISTED // 2, 0) :][:_LISTED]
            names = [*(p.object for p in corrections.prompts), *(n for own in index.objects.values() for n in own)]
            broken = len(dataset.episodes) - len(states)
            return {
                "episode": self._episode(numbered(recordings, number), place, folder, index, corrections)
                | {"state": states[number]},
                "episodes": [{"number": n, "state": states[n]} for n in sorted({*near, *doubtful[:_LISTED]})],
                "previous": numbers[at - 1],
                "next": numbers[(at + 1) % len(numbers)],
                "next_doubtful": min((n for n in doubtful if n != number), key=lambda n: n < number, default=None),
                "doubtful": len(doubtful),
                "total": len(states),
                "good": sum(state in ("labelled", "approved") for state in states.values()),
                "objects": list(dict.fromkeys(names)),
                "has_targets": index.has_targets,
                "can_spread": bool(corrections.prompts or index.recordings),
                "job": (self._job.last_words or "Starting") if self._job else "",
                "warning": self._failure or f"{broken:,} episode(s) cannot be read." * bool(broken),
            }

    def _episode(
        self, recording: Recording, place: Place, folder: LabelFolder, index: Index, corrections: Corrections
    ) -> dict[str, Any]:
        entry = index.recordings.get(recording.key) or Entry(episode=0, title="", frames=0, target=recording.target)
        cameras = sorted(recording.cameras, key=lambda camera: camera not in index.objects)
        camera = place.camera if place.camera in cameras else cameras[0]
        tracks = seen_by(camera, folder.tracks(recording.key))
        unsure = unsure_frames(tracks)
        runs = ([frame for _, frame in run] for _, run in groupby(enumerate(unsure), lambda item: item[1] - item[0]))
        prompts = [p for p in corrections.prompts if (p.recording, p.camera) == (recording.key, camera)]
        return {
            "number": recording.episode.number,
            "title": recording.title,
            "frames": recording.length,
            "task": recording.task,
            "target": corrections.names.get(recording.key, entry.target),
            "doubts": entry.doubts,
            "camera": camera,
            "cameras": {key: short_name(key) for key in recording.cameras},
            "has_boxes": bool(tracks),
            "unsure": [(run[0], run[-1]) for run in runs],
            "prompts": [prompt.model_dump() | {"version": digest(prompt.model_dump())} for prompt in prompts],
            "version": digest([recording.key, folder.exists and (folder.path / INDEX).stat().st_mtime_ns]),
        }

    def tap(self, tap: Tap) -> None:
        with self._lock:
            dataset, folder, recordings = self._open()
            if tap.action not in ("click", "unclick", "name", "approve", "unapprove", "track", "spread", "cancel"):
                raise Stale
            if not folder.exists:
                from stairwise.label.pipeline import open_labels  # It loads PyTorch.

                open_labels(dataset, folder.path)
            if tap.action in ("track", "spread", "cancel"):
                return self._work(folder, tap.action)
            recording = numbered(recordings, tap.place.episode)
            key, pending = recording.key, _pending(folder)
            with folder.correcting() as corrections:
                if tap.action in ("approve", "unapprove"):
                    if tap.action == "approve" and key in pending:
                        raise Stale
                    others = [other for other in corrections.approved if other != key]
                    corrections.approved[:] = others + [key] * (tap.action == "approve")
                    return
                known = known_names(folder, corrections, remembered_options(folder).objects)
                name = one_spelling(tap.place.object.strip() or UNNAMED, known)
                prompt = as_prompt(_click(tap, recording, name), dataset, recordings, name)
                _save_pending(folder, pending | {key})
                if tap.action == "name":
                    corrections.names[key] = name
                else:
                    corrections.add(prompt)
                if tap.action == "unclick":
                    corrections.prompts.remove(prompt)

    def file(self, name: str, place: Place) -> tuple[bytes, str] | None:
        with self._lock:
            _, folder, recordings = self._open()
        recording = numbered(recordings, place.episode)
        if name == "frame":
            image = _frame(recording, place.camera, place.frame)
            # Names and outlines can be read on a small frame only if it is enlarged first.
            times = max(640 // max(image.shape), 1)
            tracks = seen_by(place.camera, folder.tracks(recording.key, outlines=True))
            return jpeg(draw_tracks(image.repeat(times, 0).repeat(times, 1), tracks, place.frame))
        slot = recording.key, place.camera, place.object, place.frame
        prompt = next((prompt for prompt in folder.corrections().prompts if prompt.slot == slot), None)
        if name == "mask" and prompt and (prompt.point or prompt.box):
            with self._sam_lock:
                return self._mask(recording.episode.number, prompt)
        return None

    def _segment(self, episode: int, prompt: Prompt) -> tuple[bytes, str]:
        with self._lock:
            _, folder, recordings = self._open()
        image = _frame(numbered(recordings, episode), prompt.camera, prompt.frame)
        return png(tint(models.segment(image, prompt, folder, self._device)))

    def _open(self) -> tuple[Dataset, LabelFolder, list[Recording]]:
        """Not before the page is used, and again whenever a recording in progress has grown."""
        if not self._source.exists():
            raise InputError(f"{self._source}: has no recordings yet.")
        if (now := stamp(self._source)) != self._stamp or not self._opened:
            dataset, own = open_for_labels([self._source])
            if not (folder := LabelFolder(expanded(self._labels)) if self._labels else own):
                raise InputError(f"{self._source}: videos have no labels folder of their own. Name one with --labels.")
            recordings = [recording for recording in read_recordings(dataset) if recording.cameras]
            if all(recording.broken for recording in recordings):
                raise InputError(f"{self._source}: none of its videos can be read. Check it with `stairwise inspect`.")
            self._opened, self._stamp = (dataset, folder, recordings), now
        return self._opened

    def _work(self, folder: LabelFolder, action: str) -> None:
        if action == "cancel":
            self.close()
            self._job = None
        elif not self._job:
            self._failure, self._job_prompts = "", folder.corrections().prompts
            command = models.label_command(folder.path, action == "spread", self._device)
            self._job = models.Job(command, folder.path / ".station.log")


def _state(recording: Recording, index: Index, corrections: Corrections, pending: frozenset[str]) -> str:
    if recording.key in pending:
        return "clicked"
    if not (entry := index.recordings.get(recording.key)):
        return "unlabelled"
    return "approved" if recording.key in corrections.approved else "doubtful" if entry.doubts else "labelled"


def _click(tap: Tap, recording: Recording, name: str) -> Click:
    place = tap.place
    height, width = _frame(recording, place.camera, 0).shape[:2]
    # A click names a pixel, and a box its own edges.
    pixels = (np.reshape(tap.where, (-1, 2)) * (width, height) - 0.5 * (len(tap.where) == 2)).clip(0).ravel().tolist()
    where: dict[str, Any] = {"point" if len(pixels) == 2 else "box": tuple(pixels)} if pixels else {}
    return Click(name, episode=recording.episode.number, camera=place.camera, frame=place.frame, **where)


def _frame(recording: Recording, camera: str, number: int) -> np.ndarray:
    if camera not in recording.cameras or number >= recording.length:
        raise InputError(f"Episode {recording.episode.number} has no frame {number} from that camera.")
    return next(recording.frames(camera).read(number, number + 1))


def _pending(folder: LabelFolder) -> frozenset[str]:
    file = folder.path / "station.json"
    return read_json(_Pending, file).recordings if file.is_file() else frozenset()


def _save_pending(folder: LabelFolder, keys: frozenset[str]) -> None:
    write_text(folder.path / "station.json", _Pending(recordings=keys).model_dump_json() + "\n")
