"""What each recording is about, and where: from its sound, its task's text and a laser's dot."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Literal

import torch

from stairwise.console import say, track
from stairwise.data.dataset import Dataset
from stairwise.data.labels.folder import LabelFolder, Prompt
from stairwise.data.labels.overlay import OWN_FILES
from stairwise.data.sources import camera_keys
from stairwise.data.video import Video
from stairwise.files import digest, write_text
from stairwise.label.laser import Rig, dot_in, first_frames
from stairwise.label.names import said_outright
from stairwise.label.options import UNNAMED, LabelOptions
from stairwise.label.recordings import Recording, reading
from stairwise.label.speech import Heard, Listener, read_sound
from stairwise.stored import Record, read_json

_FAINT = 0.3


class _Cues(Record):
    version: Literal[1] = 1
    made_from: str = ""
    dots: tuple[Prompt, ...] = ()
    heard: Heard | None = None


class CueReader:
    def __init__(self, dataset: Dataset, folder: LabelFolder, options: LabelOptions, device: torch.device) -> None:
        self._dataset, self._folder, self._options, self._device = dataset, folder, options, device
        self._cameras = camera_keys(dataset, options.cameras) or list(dataset.cameras)

    def find_dots(self, recordings: Sequence[Recording]) -> bool:
        """Fill in the dots, and say whether a laser was used. Unless the user says so, it takes a dot in a third."""
        if self._options.laser is False:
            return False
        found = self._search(recordings, "dots", self._options.rig)
        if not self._options.laser and 3 * (count := sum(bool(cues.dots) for cues in found.values())) < len(found):
            say(f"{count or 'None'} of {len(found):,} recording(s) show a laser's dot. If you used one, pass --laser.")
            return False
        if self._options.rig.threshold == Rig().threshold:
            # Now that a dot is expected, a fainter one will do, as on a white object.
            bare = [recording for recording in recordings if not found.get(recording.key, _Cues()).dots]
            for recording in bare:
                recording.faint = True
            found |= self._search(bare, "faint-dots", self._options.rig.model_copy(update={"threshold": _FAINT}))
        for recording in recordings:
            recording.dots = list(found.get(recording.key, _Cues()).dots)
        return True

    def find_names(self, recordings: Sequence[Recording], names: Mapping[str, str], laser: bool) -> bool:
        """Fill in the targets, and say whether recordings have any.

        Args:
            names: the user's own, by key. They come before any cue.
        """
        options, objects = self._options, self._options.objects
        if not (laser or objects or names):
            return False
        listens = (laser or objects) and len(objects) != 1 and self._dataset.format in OWN_FILES
        found = self._read(
            recordings if listens else [], "names", [objects, options.whisper, options.language], self._hear
        )
        heard = {key: cues.heard for key, cues in found.items() if cues.heard}
        for recording in recordings:
            written = objects if len(objects) == 1 else said_outright(recording.task, objects)
            said = heard[recording.key].name if recording.key in heard else ""
            given = names.get(recording.key) or recording.target
            recording.target = given or said or (written[0] if len(written) == 1 else "")
        # Someone who points but never speaks has one kind of object.
        silent = not (objects or any(one.words for one in heard.values()) or any(r.target for r in recordings))
        for recording in recordings:
            recording.target = recording.target or (UNNAMED if silent else "")
            if not (recording.target or recording.broken):
                why = heard[recording.key].doubt if recording.key in heard else "nothing says which object it is about"
                recording.doubts.append(f"It has no name: {why}.")
        return True

    def _read(
        self, recordings: Sequence[Recording], kind: str, settings: object, find: Callable[[Recording], _Cues]
    ) -> dict[str, _Cues]:
        """What `find` gives for each recording that can be read. It is kept until the settings change."""
        found, made_from = {}, digest(settings)
        for recording in track(recordings, f"Finding {kind}", len(recordings)):
            file = self._folder.path / kind / f"{recording.key}.json"
            if file.is_file() and (kept := read_json(_Cues, file)).made_from == made_from:
                found[recording.key] = kept
            elif not recording.broken:
                with recording.attempt():
                    found[recording.key] = find(recording).model_copy(update={"made_from": made_from})
                    write_text(file, found[recording.key].model_dump_json(indent=1) + "\n")
        return found

    def _search(self, recordings: Sequence[Recording], kind: str, rig: Rig) -> dict[str, _Cues]:
        def dots(recording: Recording) -> _Cues:
            found = (self._dot(recording, camera, rig) for camera in recording.cameras if camera in self._cameras)
            return _Cues(dots=tuple(filter(None, found)))

        return self._read(recordings, kind, [rig.model_dump(), self._cameras], dots)

    def _dot(self, recording: Recording, camera: str, rig: Rig) -> Prompt | None:
        frames = recording.frames(camera)
        with reading(frames.file):
            fps = self._dataset.fps or recording.episode.videos[camera].rate()
        if not (dot := dot_in(frames.pick(first_frames(recording.length, fps)), rig)):
            return None
        height, width = frames.size()
        point = (dot.x + 0.5) / width, (dot.y + 0.5) / height
        return Prompt(
            recording=recording.key, camera=camera, object="", frame=dot.frame, point=point, glare=dot.radius / width
        )

    def _hear(self, recording: Recording) -> _Cues:
        with reading(file := recording.frames(recording.cameras[0]).file):
            sound = read_sound(Video(file))
        return _Cues(heard=None if sound is None else self._listener.hear(sound, self._options.objects))

    @cached_property
    def _listener(self) -> Listener:
        return Listener(self._options.whisper, self._options.language, self._device)
