"""Labelling from end to end. Each stage keeps its results in the labels folder, and does again only what changed."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from stairwise.console import say
from stairwise.data.dataset import Dataset, expanded
from stairwise.data.keys import short_name
from stairwise.data.labels.folder import Corrections, Entry, Index, LabelFolder
from stairwise.data.sources import ONLY_VIDEOS, Source, open_for_labels
from stairwise.errors import InputError, require_extra
from stairwise.files import PARTIAL
from stairwise.jobs import sole_writer
from stairwise.label.cues import CueReader
from stairwise.label.doubts import doubt_unclear_dots, track_doubts
from stairwise.label.options import UNNAMED, Click, LabelOptions, remember_options, remembered_options
from stairwise.label.prompts import as_prompt, first_prompts, known_names, one_spelling
from stairwise.label.recordings import Recording, numbered, read_recordings
from stairwise.label.review import write_review
from stairwise.label.spreading import Spreader
from stairwise.train.cluster import Cluster
from stairwise.train.recipe import is_pretrained


@dataclass(frozen=True)
class Labelled:
    """
    Attributes:
        objects: those that have boxes, by camera.
        prompted: how many episodes SAM followed.
        targets: by episode, where it has one.
        doubts: by episode, for those that need a look.
    """

    folder: Path
    review: Path
    episodes: int
    prompted: int
    objects: dict[str, list[str]]
    targets: dict[int, str]
    doubts: dict[int, list[str]]


def label(
    sources: Source | Sequence[Source],
    out: str | Path | None = None,
    options: LabelOptions | None = None,
    *,
    clicks: Iterable[Click] = (),
    names: Mapping[int, str] | None = None,
    approve: Iterable[int] = (),
    spread: bool = True,
    device: str | None = None,
    force: bool = False,
) -> Labelled:
    """Give a dataset or some videos boxes. What is given is added to what earlier runs on the folder were given.

    Args:
        sources: a dataset, a labels folder, or videos and folders of them. They are never altered.
        out: the labels folder. By default a dataset's is inside or beside it, and that of videos is `labels`.
        names: episodes' targets, in place of what was heard.
        approve: episodes whose boxes were looked at and are right.
        spread: train the detector and label the episodes that have no prompt.
        force: use a labels folder that was made for other recordings.
    """
    require_extra("models", "Labelling", "transformers", "timm")
    cluster = Cluster(device)
    dataset, folder, recordings = _open(sources, out, force)
    if dataset.format == "videos" and not folder.exists:
        say(ONLY_VIDEOS)
    with sole_writer(folder.path):
        _claim(dataset, folder)
        settings = remembered_options(folder, options)
        corrections = _correct(dataset, folder, recordings, settings, list(clicks), names or {}, approve)
        if settings.laser is None and corrections.prompts:
            settings = settings.model_copy(update={"laser": False})
        cues = CueReader(dataset, folder, settings, cluster.device)
        if laser := cues.find_dots(recordings):
            settings = settings.model_copy(update={"laser": True})
        has_targets = cues.find_names(recordings, corrections.names, laser)
        remember_options(folder, settings)
        doubt_unclear_dots(recordings)
        prompts = first_prompts(recordings, corrections.prompts, settings.subset)
        kind = "pretrained" if is_pretrained(settings.detector, dataset) else "small"
        spreader = Spreader(recordings, folder, settings.model_copy(update={"detector": kind}), cluster)
        spreader.follow(prompts)
        if spread:
            spreader.spread(prompts, corrections.approved)
        spreader.tidy()
        index = _index(dataset, folder, recordings, spreader, has_targets, laser)
        folder.save_index(index)
        review = write_review(dataset, folder)
    entries = index.recordings
    return Labelled(
        folder=folder.path,
        review=review,
        episodes=len(entries),
        prompted=sum(entry.prompted for entry in entries.values()),
        objects={short_name(camera): objects for camera, objects in index.objects.items()},
        targets={entry.episode: entry.target for entry in entries.values() if entry.target},
        doubts={
            e.episode: list(e.doubts) for key, e in entries.items() if e.doubts and key not in corrections.approved
        },
    )


def open_labels(
    sources: Source | Sequence[Source], out: str | Path | None = None, force: bool = False
) -> tuple[Dataset, LabelFolder]:
    """The recordings without their labels, and their labels folder, which is made if need be."""
    dataset, folder, _ = _open(sources, out, force)
    if not folder.exists:
        _claim(dataset, folder)
    return dataset, folder


def _open(
    sources: Source | Sequence[Source], out: str | Path | None, force: bool
) -> tuple[Dataset, LabelFolder, list[Recording]]:
    dataset, own = open_for_labels([sources] if isinstance(sources, str | Path | Dataset) else sources)
    folder = LabelFolder(expanded(out)) if out else own or LabelFolder(Path("labels"))
    if not folder.exists and folder.path.is_dir():
        strangers = (f for f in folder.path.iterdir() if not f.name.startswith(".") and f.suffix != PARTIAL)
        if any(strangers):
            raise InputError(f"{folder.path}: holds other files, and is no labels folder. Give a new one as --out.")
    recordings = read_recordings(dataset)
    known = folder.index().recordings if folder.exists else {}
    if known and not force and not any(recording.key in known for recording in recordings):
        raise InputError(f"{folder.path}: holds the labels of other recordings. Give another --out, or pass --force.")
    return dataset, folder, recordings


def _claim(dataset: Dataset, folder: LabelFolder) -> None:
    """Mark the folder as these recordings' labels, by paths that stay right if both are moved together."""
    paths = [episode.file for episode in dataset.episodes] if dataset.format == "videos" else [dataset.path]
    sources = [Path(os.path.relpath(path.resolve(), folder.path.resolve())).as_posix() for path in paths]
    if dataset.format == "rlds" and dataset.tags and (split := dataset.tags.stem.partition("stairwise-tags-")[2]):
        sources = [f"{sources[0]}@{split}"]
    folder.save_index((folder.index() if folder.exists else Index(sources=[])).model_copy(update={"sources": sources}))


def _correct(
    dataset: Dataset,
    folder: LabelFolder,
    recordings: list[Recording],
    options: LabelOptions,
    clicks: list[Click],
    names: Mapping[int, str],
    approve: Iterable[int],
) -> Corrections:
    """Store what the user said. If any of it is wrong, none is stored."""
    entries = folder.index().recordings
    with folder.correcting() as corrections:
        known = known_names(folder, corrections, options.objects)
        for number, name in names.items():
            known.append(one_spelling(name, known))
            corrections.names[numbered(recordings, number).key] = known[-1]
        for click in clicks:
            key = numbered(recordings, click.episode).key
            target = corrections.names.get(key) or (entries[key].target if key in entries else "")
            prompt = as_prompt(click, dataset, recordings, target or _only(options.objects))
            known.append(one_spelling(prompt.object, known))
            corrections.add(prompt.model_copy(update={"object": known[-1]}))
        approved = (numbered(recordings, number).key for number in approve)
        corrections.approved[:] = dict.fromkeys([*corrections.approved, *approved])
    return corrections


def _only(objects: Sequence[str]) -> str:
    return objects[0] if len(objects) == 1 else "" if objects else UNNAMED


def _index(
    dataset: Dataset, folder: LabelFolder, recordings: list[Recording], made: Spreader, has_targets: bool, laser: bool
) -> Index:
    objects, targets = made.objects(), {recording.target for recording in recordings}
    entries = {}
    for recording in recordings:
        target, doubts = recording.target, recording.doubts
        if not recording.broken:
            # Of the objects that are ever a target, only this recording's own need be in view.
            wanted = {
                camera: [n for n in names if n == target or n not in targets] for camera, names in objects.items()
            }
            doubts += track_doubts(recording, folder.tracks(recording.key), wanted)
            if has_targets and target and not any(target in names for names in objects.values()):
                doubts.append(f"Nothing points at {target}" + (": no laser dot was found." if laser else "."))
        entries[recording.key] = Entry(
            episode=recording.episode.number,
            title=recording.title,
            frames=recording.length,
            target=target,
            prompted=recording.key in made.tracked,
            doubts=tuple(doubts),
        )
    return Index(sources=folder.index().sources, objects=objects, has_targets=has_targets, recordings=entries)
