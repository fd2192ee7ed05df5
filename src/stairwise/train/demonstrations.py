"""A dataset laid out for training: its episodes end to end, one row a frame."""

import numpy as np

from stairwise.data.boxes import FIELDS, boxes_by_name
from stairwise.data.dataset import Columns, Dataset
from stairwise.data.keys import ACTION, boxes_key
from stairwise.data.motion import idle_start
from stairwise.policy.spec import Signature
from stairwise.train.footage import Footage

_LEAD_IN = 1
"""Idle frames kept before the first movement, so that the policy learns to set off from rest."""


class Demonstrations:
    """
    Attributes:
        actions: (rows, action_dim).
        observed: (rows, ...) arrays by batch key. Perception adds its outputs here.
        labels: the dataset's own boxes, (rows, cameras, objects, 6).
        starts: each episode's first row, then the number of rows.
        moving: each episode's first row after its idle start.
    """

    def __init__(self, dataset: Dataset, signature: Signature, trim_idle: bool = True) -> None:
        self.dataset, self.signature = dataset, signature
        self.starts = np.cumsum([0, *(episode.length or 0 for episode in dataset.episodes)])
        self.moving = self.starts[:-1].copy()
        rows, cameras = int(self.starts[-1]), signature.cameras
        self.actions = np.empty((rows, len(signature.actions)), np.float32)
        self.observed = {"state": np.empty((rows, len(signature.state_names)), np.float32)}
        self.labels = np.zeros((rows, len(cameras), len(signature.objects), len(FIELDS)), np.float32)
        for index, episode in enumerate(dataset.episodes):
            columns = episode.columns()
            self._fill(slice(*self.starts[index : index + 2]), columns)
            self.moving[index] += max(idle_start(columns) - _LEAD_IN, 0) if trim_idle else 0
        self.footage = Footage(dataset.episodes, cameras, signature.image_size) if cameras else None

    def rows_of(self, episodes: np.ndarray) -> np.ndarray:
        """The rows to learn from in some episodes, given by position."""
        return np.concatenate([np.arange(self.moving[i], self.starts[i + 1]) for i in episodes] or [np.arange(0)])

    def bounds(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and the last row of each row's episode."""
        episodes = np.searchsorted(self.starts, rows, "right") - 1
        return self.starts[episodes], self.starts[episodes + 1] - 1

    def _fill(self, rows: slice, columns: Columns) -> None:
        length = rows.stop - rows.start
        self.actions[rows] = columns[ACTION].reshape(length, -1)
        if self.signature.state:
            self.observed["state"][rows] = np.hstack([columns[key].reshape(length, -1) for key in self.signature.state])
        for view, camera in enumerate(self.signature.cameras):
            key = boxes_key(camera)
            self.labels[rows, view] = boxes_by_name(
                columns.get(key), self.dataset.names.get(key, ()), self.signature.objects, length
            )
