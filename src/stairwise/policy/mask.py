"""TransMASK: a constant, learned matrix between the features and the head."""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor, nn

_START_AND_GAIN = {"softmax": (1.0, 80.0), "sparsemax": (0.1, 12.0)}
"""For each kind of row: the lead that its own feature starts with, and the factor from parameters to logits.

The small lead keeps the rows from all being the same row. The factor lets the mask move faster than the
head, which would otherwise learn to ignore a feature itself and leave the mask nothing to show.
"""


def sparsemax(logits: Tensor) -> Tensor:
    """The Euclidean projection of each row onto the simplex (Martins and Astudillo, 2016)."""
    ranked = logits.sort(-1, descending=True).values
    thresholds = (ranked.cumsum(-1) - 1) / torch.arange(1, logits.shape[-1] + 1, device=logits.device)
    support = (ranked > thresholds).sum(-1, keepdim=True)
    return (logits - thresholds.gather(-1, support - 1)).clamp(min=0)


class TransMask(nn.Module):
    """z = M s, where each row of M is a distribution over the features. Only the imitation loss trains it."""

    def __init__(self, features: int, rows: str) -> None:
        super().__init__()
        self.sparse = rows == "sparsemax"
        lead, self.gain = _START_AND_GAIN[rows]
        self.logits = nn.Parameter(torch.eye(features) * lead / self.gain)

    def matrix(self) -> Tensor:
        logits = self.logits * self.gain
        return sparsemax(logits) if self.sparse else logits.softmax(-1)

    def forward(self, features: Tensor) -> Tensor:
        return features @ self.matrix().T

    def attention(self, names: Sequence[str]) -> dict[str, float]:
        """The mean column sum of each name's features: 1 is an even share, and 0 is ignored."""
        counts, attention = Counter(names), dict.fromkeys(names, 0.0)
        for name, weight in zip(names, self.matrix().sum(0).tolist(), strict=True):
            attention[name] += weight / counts[name]
        return attention
