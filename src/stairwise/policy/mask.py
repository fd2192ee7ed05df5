"""TransMASK: a constant, learned matrix between the features and the head."""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor, nn

_START_AND_GAIN = {"softmax": (1.0, 80.0), "sparsemax": (0.1, 12.0), "lean": (1.0, 12.0)}
"""For each kind of row: the lead that its own feature starts with, and the factor from parameters to logits.

The small lead keeps the rows from all being the same row. The factor lets the mask move faster than the
head, which would otherwise learn to ignore a feature itself and leave the mask nothing to show.
"""

_PRICE = float(__import__("os").environ.get("PRICE", 0.05))
"""What a lean mask pays for attending to all of its features evenly, beside an imitation loss that starts near 1."""


def sparsemax(logits: Tensor) -> Tensor:
    """The Euclidean projection of each row onto the simplex (Martins and Astudillo, 2016)."""
    ranked = logits.sort(-1, descending=True).values
    thresholds = (ranked.cumsum(-1) - 1) / torch.arange(1, logits.shape[-1] + 1, device=logits.device)
    support = (ranked > thresholds).sum(-1, keepdim=True)
    return (logits - thresholds.gather(-1, support - 1)).clamp(min=0)


class TransMask(nn.Module):
    """z = M s, where each row of M is a distribution over the features.

    Only the imitation loss trains the paper's mask. That loss has no quarrel with a feature that merely repeats
    another in the training scene, as an image repeats the boxes in it. So a lean mask also pays for each source that it
    draws on, by the source's width, and its rows are sparse: what it drops has a weight of exactly zero.
    """

    sources: Tensor

    def __init__(self, names: Sequence[str], rows: str) -> None:
        super().__init__()
        self.names, self.rows = names, rows
        lead, self.gain = _START_AND_GAIN[rows]
        self.logits = nn.Parameter(torch.eye(len(names)) * lead / self.gain)
        members = torch.tensor([[own == name for name in dict.fromkeys(names)] for own in names])
        self.register_buffer("sources", members.float(), persistent=False)

    def price(self) -> Tensor | float:
        """A group lasso: the sum over sources of sqrt(share of the features × share of the attention)."""
        if self.rows != "lean":
            return 0.0
        attended, widths = self.matrix().mean(0) @ self.sources, self.sources.mean(0)
        return _PRICE * (widths * (attended + 1e-4)).sqrt().sum()

    def matrix(self) -> Tensor:
        logits = self.logits * self.gain
        return logits.softmax(-1) if self.rows == "softmax" else sparsemax(logits)

    def forward(self, features: Tensor) -> Tensor:
        return features @ self.matrix().T

    def attention(self) -> dict[str, float]:
        """The mean column sum of each name's features: 1 is an even share, and 0 is ignored."""
        counts, attention = Counter(self.names), dict.fromkeys(self.names, 0.0)
        for name, weight in zip(self.names, self.matrix().sum(0).tolist(), strict=True):
            attention[name] += weight / counts[name]
        return attention
