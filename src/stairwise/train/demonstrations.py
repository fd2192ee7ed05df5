"""A dataset laid out for training: its episodes end to end, one row a frame."""

import numpy as np

from stairwise.data.boxes import FIELDS, boxes_by_name, is_known, is_seen
from stairwise.data.dataset import Columns, Dataset, first_text
from stairwise.data.keys import ACTION, TARGET, TASK, boxes_key
from stairwise.data.motion import SHORTEST_IDLE, idle_start
from stairwise.errors import InputError, listing
from stairwise.policy.spec import Signature
from stairwise.train.footage import Footage

_LEAD_IN = 1
"""Idle frames kept before the first movement, so that the policy learns to set off from rest."""

_HELD_OUT_SHARE, _HELD_OUT_MOST = 0.05, 10


class Demonstrations:
    """
    Attributes:
        actions: (rows, action_dim).
        observed: (rows, ...) arrays by batch key. Perception adds its outputs here.
        labels: the dataset's own boxes, (rows, cameras, objects, 6).
        labelled: for each row, whether its episode has any boxes. A merged dataset may have some without.
        texts: the distinct task texts, which `text_of` indexes for each row.
        starts: each episode's first row, then the number of rows.
        training, held_out: episodes, by position. Frames of one episode are too alike to split.
        training_rows, held_out_rows: their rows, less idle starts.
    """

    def __init__(self, dataset: Dataset, signature: Signature, trim_idle: bool = True, hold_out: bool = True) -> None:
        self.dataset, self.signature = dataset, signature
        self.starts = np.cumsum([0, *(episode.length or 0 for episode in dataset.episodes)])
        count, rows, cameras = len(dataset.episodes), int(self.starts[-1]), signature.cameras
        self.actions = np.empty((rows, len(signature.actions)), np.float32)
        self.observed = {"state": np.empty((rows, len(signature.state_names)), np.float32)}
        self.labels = np.zeros((rows, len(cameras), len(signature.objects), len(FIELDS)), np.float32)
        self.labelled, self.text_of = np.zeros(rows, bool), np.zeros(rows, np.int32)
        self.texts: dict[str, int] = {}
        self._roles = np.zeros((count, len(signature.roles())), np.int64)
        moving = self.starts[:-1].copy()
        for index, episode in enumerate(dataset.episodes):
            columns = episode.columns()
            self._fill(index, columns)
            if trim_idle and (idle := idle_start(columns)) >= max((dataset.fps or 0) / 4, SHORTEST_IDLE):
                moving[index] += idle - _LEAD_IN
        held = min(max(round(count * _HELD_OUT_SHARE), 1), _HELD_OUT_MOST, count - 1) if hold_out else 0
        self.held_out = ((np.arange(held) + 0.5) * count / max(held, 1)).astype(int)
        self.training = np.setdiff1d(np.arange(count), self.held_out)
        self.training_rows, self.held_out_rows = (
            np.concatenate([np.arange(0), *(np.arange(moving[i], self.starts[i + 1]) for i in episodes)])
            for episodes in (self.training, self.held_out)
        )
        self.idle_frames = int((moving - self.starts[:-1]).sum())
        self.footage = Footage(dataset.episodes, cameras, signature.image_size) if cameras else None

    def bounds(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and the last row of each row's episode."""
        episodes = self._episodes(rows)
        return self.starts[episodes], self.starts[episodes + 1] - 1

    def roles(self, rows: np.ndarray) -> np.ndarray:
        """(rows, roles): which of the detector's objects plays each role."""
        return self._roles[self._episodes(rows)]

    def role_labels(self) -> tuple[np.ndarray, np.ndarray]:
        """The dataset's own (rows, cameras, roles, 6) boxes, and whether each was labelled, as seen or as unseen."""
        boxes = np.take_along_axis(self.labels, self.roles(np.arange(len(self.labels)))[:, None, :, None], 2)
        return boxes, is_known(boxes) & self.labelled[:, None, None]

    def _episodes(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts, rows, "right") - 1

    def _fill(self, index: int, columns: Columns) -> None:
        signature, rows = self.signature, slice(*self.starts[index : index + 2])
        length, place = rows.stop - rows.start, f"{self.dataset.path}: episode {self.dataset.episodes[index].number}"
        self.actions[rows] = columns[ACTION].reshape(length, -1)
        if signature.state:
            if missing := [key for key in signature.state if len(columns.get(key, ())) != length]:
                raise InputError(f"{place} lacks {listing(missing)}. Choose other columns with --state.")
            self.observed["state"][rows] = np.hstack([columns[key].reshape(length, -1) for key in signature.state])
        for view, key in enumerate(map(boxes_key, signature.cameras)):
            names = self.dataset.names.get(key, ())
            self.labels[rows, view] = boxes_by_name(columns.get(key), names, signature.objects, length)
        self.labelled[rows] = is_seen(self.labels[rows]).any()
        tasks = columns[TASK].tolist() if len(columns.get(TASK, ())) == length else [""]
        self.text_of[rows] = [self.texts.setdefault(text, len(self.texts)) for text in tasks]
        target = first_text(columns, TARGET) or (signature.targets[0] if len(signature.targets) == 1 else "")
        if signature.targets and target not in signature.targets:
            raise InputError(f"{place} has the target {target!r}, which is not one of {listing(signature.targets)}.")
        self._roles[index] = [signature.objects.index(name) for name in signature.roles(target)]
