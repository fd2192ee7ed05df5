"""Making the boxes: SAM follows the prompts, and a detector that learns from it labels the rest."""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from stairwise.console import progress, say, track
from stairwise.data.labels.folder import LabelFolder, Prompt
from stairwise.data.labels.tracks import Tracks, load_tracks, save_tracks
from stairwise.files import digest
from stairwise.label.detector import LabelDetector
from stairwise.label.doubts import misses_dot
from stairwise.label.options import LabelOptions
from stairwise.label.prompts import dot_prompts
from stairwise.label.recordings import Recording
from stairwise.label.sam import NATIVE, Sam
from stairwise.label.teaching import taught_detector
from stairwise.label.tracking import SIDE, track_objects
from stairwise.label.vetting import colour_of, is_background, odd_ones
from stairwise.train.cluster import Cluster


class Spreader:
    """
    Attributes:
        tracked: what SAM followed, by recording, without its outlines.
    """

    def __init__(
        self, recordings: Sequence[Recording], folder: LabelFolder, options: LabelOptions, cluster: Cluster
    ) -> None:
        self._recordings, self._folder, self._options, self._cluster = recordings, folder, options, cluster
        self._sam = Sam(options.sam, cluster.device, NATIVE if options.exact else SIDE)
        self.tracked: dict[str, Tracks] = {}
        self._prompts: dict[str, Sequence[Prompt]] = {}
        self._colours: dict[Prompt, np.ndarray] = {}

    def objects(self) -> dict[str, list[str]]:
        """Those that were prompted, by camera."""
        found = defaultdict(list)
        for camera, name in sorted({pair for tracks in self.tracked.values() for pair in tracks}):
            found[camera].append(name)
        return dict(found)

    def follow(self, prompts: Mapping[str, Sequence[Prompt]]) -> None:
        """Have SAM follow the prompts, which are by recording."""
        chosen = [recording for recording in self._recordings if recording.key in prompts]
        with progress("Tracking") as update:
            for done, recording in enumerate(chosen):

                def tick(share: float, done: int = done) -> None:
                    update((done + share) / len(chosen), f"{done + 1}/{len(chosen)}")

                with recording.attempt():
                    self.tracked[recording.key] = self._follow(recording, prompts[recording.key], tick)
                    self._prompts[recording.key] = prompts[recording.key]
        self._vet()

    def spread(self, prompts: Mapping[str, Sequence[Prompt]], approved: Container[str]) -> None:
        """Detect whatever SAM did not follow. Where that contradicts a laser's dot, SAM follows the dot after all."""
        objects = self.objects()
        pairs = {(camera, name) for camera, names in objects.items() for name in names}
        done = {key: {pair for pair, one in tracks.items() if one.sure.any()} for key, tracks in self.tracked.items()}
        rest = [r for r in self._recordings if not r.broken and pairs - done.get(r.key, set())]
        detector = rest and taught_detector(self._recordings, self.tracked, self._folder, self._options, self._cluster)
        if not detector:
            return
        again = {}
        for recording in track(rest, "Detecting", len(rest)):
            with recording.attempt():
                own = prompts.get(recording.key, ())
                tracks = self._detect(recording, detector, objects, recording.key in approved)
                if missed := [dot for dot in dot_prompts(recording, own) if misses_dot(dot, tracks)]:
                    again[recording.key] = [*own, *missed]
                    recording.doubts.append(f"The detector finds {recording.target} elsewhere than the laser's dot.")
        if again:
            say(f"In {len(again)} recording(s) the detector's box is not at the dot, so SAM follows those too.")
            self.follow(again)

    def tidy(self) -> None:
        """Delete tracks that no prompt stands behind any more, as after a change of name."""
        for recording in self._recordings:
            file = self._folder.tracked(recording.key)
            dotted = {(dot.camera, dot.object) for dot in dot_prompts(recording, ())}
            if recording.key not in self.tracked and not recording.broken and load_tracks(file).keys() - dotted:
                file.unlink()

    def _vet(self) -> None:
        """Distrust each point's track that took the background, and each dot's that looks unlike others of its name."""
        by_name = defaultdict(list)
        for recording in self._recordings:
            prompts = self._prompts.get(recording.key, ())
            boxed = {(prompt.camera, prompt.object) for prompt in prompts if prompt.box}
            for pair, one in list(self.tracked.get(recording.key, {}).items()):
                if pair not in boxed and is_background(one.boxes):
                    doubt = f"{pair[1]} fills most of the picture, so its point may have missed. Point again or box it."
                    self._distrust(recording, pair, doubt)
            for dot in (prompt for prompt in prompts if prompt.glare):
                with recording.attempt():
                    colour = self._colour(recording, dot)
                    by_name[dot.camera, dot.object].append((recording, colour))
        for pair, found in by_name.items():
            recordings, colours = zip(*found, strict=True)
            for recording in compress(recordings, odd_ones(np.array(colours))):
                doubt = f"What the laser points at looks unlike {pair[1]} in the other recordings."
                self._distrust(recording, pair, doubt)

    def _distrust(self, recording: Recording, pair: tuple[str, str], doubt: str) -> None:
        """Make a track unsure, so that nothing learns from it and the detector's is used."""
        recording.doubts += [doubt] * (doubt not in recording.doubts)
        if (sure := self.tracked[recording.key][pair].sure).any():
            file = self._folder.tracked(recording.key)
            for tracks in (self.tracked[recording.key], stored := load_tracks(file, outlines=True)):
                tracks[pair] = replace(tracks[pair], sure=np.zeros_like(sure))
            save_tracks(stored, file, self._made_from(recording, self._prompts[recording.key]))

    def _colour(self, recording: Recording, dot: Prompt) -> np.ndarray:
        """Of what a dot points at. It takes a decoded frame, so it is kept for when later tracks are vetted."""
        if dot not in self._colours:
            box = self.tracked[recording.key][dot.camera, dot.object].boxes[dot.frame]
            self._colours[dot] = colour_of(recording.frames(dot.camera), dot.frame, box)
        return self._colours[dot]

    def _made_from(self, recording: Recording, prompts: Sequence[Prompt]) -> str:
        settings = self._options.sam, self._options.exact, recording.length
        return digest([sorted(prompt.model_dump_json() for prompt in prompts), *settings])

    def _follow(self, recording: Recording, prompts: Sequence[Prompt], tick: Callable[[float], None]) -> Tracks:
        file, exact = self._folder.tracked(recording.key), self._options.exact
        made_from = self._made_from(recording, prompts)
        if kept := load_tracks(file, made_from):
            return kept
        tracks: Tracks = {}
        cameras = [camera for camera in recording.cameras if any(prompt.camera == camera for prompt in prompts)]
        for done, camera in enumerate(cameras):

            def at(frame: int, done: int = done) -> None:
                tick((done + frame / recording.length) / len(cameras))

            own = [prompt for prompt in prompts if prompt.camera == camera]
            found = track_objects(self._sam, recording.frames(camera), recording.length, own, exact, at)
            tracks |= {(camera, name): one for name, one in found.items()}
        save_tracks(tracks, file, made_from)
        return {pair: replace(one, outlines=[]) for pair, one in tracks.items()}

    def _detect(
        self, recording: Recording, detector: LabelDetector, objects: Mapping[str, list[str]], approved: bool
    ) -> Tracks:
        """Boxes that a person has approved stay as they are, whatever a later detector makes of the video."""
        file, cameras = self._folder.detected(recording.key), [c for c in recording.cameras if c in objects]
        made_from = digest([detector.card.made_from, cameras, recording.length])
        if not (tracks := load_tracks(file, made_from)):
            for camera in cameras:
                found = detector.follow(recording.frames(camera), recording.length)
                tracks |= {(camera, name): found[name] for name in objects[camera]}
            tracks |= load_tracks(file) if approved else {}
            save_tracks(tracks, file, made_from)
        return tracks
