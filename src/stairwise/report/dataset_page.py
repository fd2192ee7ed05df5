"""A page that shows what a dataset holds: its problems, its coverage, thumbnails and action plots."""

import base64
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from stairwise.data.checks import Inspection
from stairwise.data.dataset import Dataset, Episode, first_text
from stairwise.data.keys import ACTION, TASK, short_name
from stairwise.errors import InputError, listing
from stairwise.parallel import in_threads
from stairwise.report.grids import coverage_grids
from stairwise.report.pages import write_page

_EPISODES, _THUMBNAILS, _THUMBNAIL_HEIGHT = 24, 6, 96
_LINES, _POINTS, _PROBLEMS = 32, 150, 500


@dataclass(frozen=True)
class _Shown:
    """`strips` are JPEG pictures in base 64, by camera. `lines` are SVG points in a unit square, by dimension."""

    episode: Episode
    task: str
    strips: dict[str, str]
    lines: dict[str, str]


def facts(found: Inspection) -> list[tuple[str, str]]:
    """A dataset's summary as labelled lines."""
    dataset, coverage = found.dataset, found.coverage
    rows = [
        ("Format", dataset.format),
        ("Episodes", f"{len(dataset.episodes):,}"),
        ("Frames", f"{dataset.frames:,}" + (f" at {dataset.fps:g} fps" if dataset.fps else ", rate not recorded")),
        ("Actions", f"{found.action_dim}-D"),
        ("Cameras", listing(f"{key} ({width}×{height})" for key, (height, width) in dataset.cameras.items())),
    ]
    rows += [(factor, listing(f"{v} ({n})" for v, n in counts.items())) for factor, counts in coverage.values.items()]
    if len(coverage.values) > 1:
        rows.append(("Pairs", "{:,} of {:,} pairs of these values appear together".format(*coverage.pairs_shown())))
    return rows


def write_dataset_page(found: Inspection, path: str | Path) -> None:
    """Show episodes with problems first, then others spread evenly over the dataset."""
    dataset = found.dataset
    troubled = {problem.episode for problem in found.problems}
    chosen = [e for e in dataset.episodes if e.number in troubled][: _EPISODES // 2]
    rest = [e for e in dataset.episodes if e.number not in {episode.number for episode in chosen}]
    chosen += rest[:: max(-(-len(rest) // (_EPISODES - len(chosen))), 1)]
    write_page(
        path,
        "dataset.html",
        dataset=dataset,
        facts=facts(found),
        problems=found.problems[:_PROBLEMS],
        unlisted=max(len(found.problems) - _PROBLEMS, 0),
        grids=coverage_grids(found.coverage),
        episodes=list(in_threads(lambda episode: _show(dataset, episode), chosen)),
    )


def _show(dataset: Dataset, episode: Episode) -> _Shown:
    columns, strips = episode.columns(), {}
    for key, frames in episode.videos.items():
        height, width = dataset.cameras[key]
        size = _THUMBNAIL_HEIGHT, max(round(_THUMBNAIL_HEIGHT * width / max(height, 1)), 1)
        try:
            strip = np.hstack(frames.spread(episode.length or 0, _THUMBNAILS, size))
        except InputError:
            continue  # Damage that a quick inspection does not look for.
        strips[short_name(key)] = base64.b64encode(cv2.imencode(".jpg", strip[..., ::-1])[1].data).decode()
    actions = columns[ACTION].reshape(len(columns[ACTION]), -1)
    actions = np.nan_to_num(actions[:: -(-len(actions) // _POINTS)].astype(float), posinf=0, neginf=0)
    names, lines = dataset.names.get(ACTION, ()), {}
    times, low, span = np.linspace(0, 1, len(actions)), actions.min(0), np.ptp(actions, axis=0)
    for index in np.sort(np.argsort(-span)[:_LINES]):
        if span[index]:
            heights = 1 - (actions[:, index] - low[index]) / span[index]
            label = (
                f"{names[index] if index < len(names) else index}: {low[index]:.3g} to {low[index] + span[index]:.3g}"
            )
            lines[label] = " ".join(f"{x:.3f},{y:.2f}" for x, y in zip(times, heights, strict=True))
    return _Shown(episode, first_text(columns, TASK), strips, lines)
