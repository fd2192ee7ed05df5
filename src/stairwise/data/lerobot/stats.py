"""The statistics that LeRobot's trainers normalise with."""

from collections.abc import Sequence
from typing import Any

import numpy as np

Stats = dict[str, Any]

_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
_KEPT_ROWS = 50_000


def column_stats(rows: np.ndarray) -> Stats:
    """Statistics over the first axis."""
    rows = rows.astype(np.float64)
    ranked = np.sort(rows, axis=0)
    stats = {"min": ranked[0], "max": ranked[-1], "mean": rows.mean(0), "std": rows.std(0)}
    stats |= {name: ranked[round(share * (len(rows) - 1))] for name, share in _QUANTILES.items()}
    return {name: value.tolist() for name, value in stats.items()} | {"count": [len(rows)]}


def image_stats(frames: Sequence[np.ndarray]) -> Stats:
    """Per-channel statistics in 0–1, shaped (3, 1, 1), from a grid of each frame's pixels."""
    stride = max(1, max(frames[0].shape) // 32)
    pixels = np.concatenate([frame[::stride, ::stride].reshape(-1, 3, 1, 1) for frame in frames])
    return column_stats(pixels / 255) | {"count": [len(frames)]}


class Pool:
    """One feature's statistics over a whole dataset, in bounded memory.

    Extremes, mean and deviation are exact. Quantiles come from an even sample of the rows where
    rows are given, and otherwise are the mean of the episodes' own.
    """

    def __init__(self) -> None:
        self._count = 0
        self._pooled: dict[str, np.ndarray] = {}
        self._rows: list[np.ndarray] = []
        self._kept, self._stride = 0, 1

    def add(self, stats: Stats, rows: np.ndarray | None = None) -> None:
        count = stats["count"][0]
        new = {name: np.array(value) for name, value in stats.items() if name != "count"}
        old, share = self._pooled or new, count / (self._count + count)
        pooled = {name: old[name] + share * (new[name] - old[name]) for name in new}
        between = share * (1 - share) * (new["mean"] - old["mean"]) ** 2
        pooled["std"] = np.sqrt((1 - share) * old["std"] ** 2 + share * new["std"] ** 2 + between)
        pooled |= {"min": np.minimum(old["min"], new["min"]), "max": np.maximum(old["max"], new["max"])}
        if rows is not None:
            self._keep(rows[-self._count % self._stride :: self._stride].copy())
        self._pooled, self._count = pooled, self._count + count

    def result(self) -> Stats:
        stats = {name: value.tolist() for name, value in self._pooled.items()} | {"count": [self._count]}
        if self._rows:
            sample = column_stats(np.concatenate(self._rows))
            stats |= {name: sample[name] for name in _QUANTILES}
        return stats

    def _keep(self, rows: np.ndarray) -> None:
        self._rows.append(rows)
        self._kept += len(rows)
        if self._kept > _KEPT_ROWS:
            self._rows = [np.concatenate(self._rows)[::2].copy()]
            self._kept, self._stride = len(self._rows[0]), 2 * self._stride
