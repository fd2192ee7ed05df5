"""Training with a lean mask: survey the sources of features, drop those that do not pay, and train on the rest.

The imitation loss has no quarrel with a source that merely repeats another in the training scene, as an image repeats
the boxes in it. It even favours a wide one, by which the head can learn frames by heart. So sources are judged on
held-out episodes, and each has a price.
"""

from dataclasses import replace

import numpy as np
import torch

from stairwise.policy.layers import Batch, to_tensors
from stairwise.policy.mask import LeanMask
from stairwise.policy.network import Network
from stairwise.train.loop import Fitted, Stage, fit
from stairwise.train.sampling import Draw, Sample

_SURVEY = 0.35
_PRICE = 0.15
"""Of keeping every feature, beside an imitation loss that falls from about 0.6 to 0.1."""

_JUDGED, _BATCH = 1024, 32


def fit_lean(network: Network, sample: Sample, stage: Stage, held_out: Sample | None) -> Fitted:
    mask = network.mask
    assert isinstance(mask, LeanMask)
    mask.surveying = True
    survey = fit(network, sample, replace(stage, name="survey", budget=stage.budget.part(_SURVEY)), held_out)
    mask.surveying = False
    if survey.diverged:
        return survey
    _prune(network, mask, _encoded(network, held_out or sample, stage))
    rest = fit(network, sample, replace(stage, budget=stage.budget.part(1 - _SURVEY)), held_out)
    steps, seconds = survey.steps + rest.steps, survey.seconds + rest.seconds
    return replace(rest, steps=steps, seconds=seconds, first_loss=survey.first_loss)


@torch.no_grad()
def _encoded(network: Network, sample: Sample, stage: Stage) -> Batch:
    """Samples whose images have been through the encoder, so that judging a mask runs only the head."""
    network.eval()
    rng, parts = np.random.default_rng([stage.seed, 2]), []
    for _ in range(_JUDGED // _BATCH):
        batch = to_tensors(sample(Draw(rng, _BATCH)), stage.cluster.device)
        batch["encoded"] = network.encode(batch)
        parts.append({key: value for key, value in batch.items() if key not in ("images", "goal")})
    return {key: torch.cat([part[key] for part in parts]) for key in parts[0]}


@torch.no_grad()
def _prune(network: Network, mask: LeanMask, batch: Batch) -> None:
    """Drop, one at a time, the source whose going lowers the loss plus the price most. One always stays."""

    def cost(kept: torch.Tensor) -> float:
        mask.kept = kept
        return float(network(batch) + _PRICE * mask.columns().mean())

    best, lowest = mask.kept, cost(mask.kept)
    while best.sum() > 1:
        smaller = [best.index_fill(0, source, 0) for source in best.nonzero()]
        costs = [cost(kept) for kept in smaller]
        if min(costs) > lowest:
            break
        best, lowest = smaller[np.argmin(costs)], min(costs)
    mask.kept = best
