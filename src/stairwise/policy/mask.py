"""Constant, learned matrices between the features and the head: TransMASK's, and a leaner one."""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor, nn

_START_AND_GAIN = {"softmax": (1.0, 80.0), "sparsemax": (0.1, 12.0)}
"""For each kind of row: the lead that its own feature starts with, and the factor from parameters to logits.

The small lead keeps the rows from all being the same row. The factor lets the mask move faster than the
head, which would otherwise learn to ignore a feature itself and leave the mask nothing to show.
"""

_KEPT_IN_SURVEY = 0.75


def sparsemax(logits: Tensor) -> Tensor:
    """The Euclidean projection of each row onto the simplex (Martins and Astudillo, 2016)."""
    ranked = logits.sort(-1, descending=True).values
    thresholds = (ranked.cumsum(-1) - 1) / torch.arange(1, logits.shape[-1] + 1, device=logits.device)
    support = (ranked > thresholds).sum(-1, keepdim=True)
    return (logits - thresholds.gather(-1, support - 1)).clamp(min=0)


class Mask(nn.Module):
    """z = M s. `names` has one for each feature."""

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self.names = names

    def columns(self) -> Tensor:
        """The column sums of M."""
        raise NotImplementedError

    def attention(self) -> dict[str, float]:
        """The mean column sum of each name's features: 1 is an even share, and 0 is ignored."""
        counts, attention, columns = Counter(self.names), dict.fromkeys(self.names, 0.0), self.columns()
        for name, weight in zip(self.names, (columns / columns.mean().clamp(min=1e-9)).tolist(), strict=True):
            attention[name] += weight / counts[name]
        return attention


class TransMask(Mask):
    """Each row of M is a distribution over the features. Only the imitation loss trains it."""

    def __init__(self, names: Sequence[str], rows: str) -> None:
        super().__init__(names)
        self.sparse = rows == "sparsemax"
        lead, self.gain = _START_AND_GAIN[rows]
        self.logits = nn.Parameter(torch.eye(len(names)) * lead / self.gain)

    def matrix(self) -> Tensor:
        logits = self.logits * self.gain
        return sparsemax(logits) if self.sparse else logits.softmax(-1)

    def columns(self) -> Tensor:
        return self.matrix().sum(0)

    def forward(self, features: Tensor) -> Tensor:
        return features @ self.matrix().T


class LeanMask(Mask):
    """M is diagonal: the features of one name, a source, are kept or dropped together. `train.pruning` decides which.

    Attributes:
        surveying: drop sources at random in training, so that the head learns to do without any of them.
    """

    source_of: Tensor
    kept: Tensor

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(names)
        sources, self.surveying = list(dict.fromkeys(names)), False
        self.register_buffer("source_of", torch.tensor([sources.index(name) for name in names]), persistent=False)
        self.register_buffer("kept", torch.ones(len(sources)))

    def columns(self) -> Tensor:
        return self.kept[self.source_of]

    def forward(self, features: Tensor) -> Tensor:
        if not (self.training and self.surveying):
            return features * self.columns()
        kept = torch.rand(len(features), 1, len(self.kept), device=features.device) < _KEPT_IN_SURVEY
        return features * kept[..., self.source_of]


def make_mask(names: Sequence[str], kind: str) -> Mask:
    return LeanMask(names) if kind == "lean" else TransMask(names, kind)
