"""The one training loop, for detectors and policies alike."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
import torch
from torch import Tensor, nn

from stairwise.console import progress
from stairwise.parallel import in_threads
from stairwise.policy.devices import mixed_precision
from stairwise.policy.layers import Batch
from stairwise.train.sampling import Arrays, Draw

_WARM_UP = 0.04
_PROBE_SIZE = 256


@dataclass(frozen=True)
class Budget:
    """A run's length: in steps or in seconds."""

    steps: int | None = None
    seconds: float | None = None

    def spent(self, step: int, elapsed: float) -> float:
        """The share that is used up."""
        if self.seconds is not None:
            return elapsed / self.seconds if step else 0.0
        return step / (self.steps or 1)


@dataclass(frozen=True)
class Optimisation:
    batch: int
    rate: float
    weight_decay: float = 1e-4
    half_precision: bool = True


@dataclass(frozen=True)
class Fitted:
    """The losses are measured before and after training, on one fixed batch with fixed noise."""

    steps: int
    first_loss: float
    last_loss: float


def to_tensors(arrays: Arrays, device: torch.device) -> Batch:
    return {key: torch.from_numpy(array).to(device, non_blocking=True) for key, array in arrays.items()}


def fit(
    model: nn.Module,
    sample: Callable[[Draw], Arrays],
    budget: Budget,
    settings: Optimisation,
    *,
    seed: int,
    title: str,
) -> Fitted:
    """Minimise `model(batch)` with AdamW, under a warm-up and a cosine decay that span the budget."""
    device = next(model.parameters()).device
    began = time.monotonic()
    probe = to_tensors(sample(Draw(np.random.default_rng([seed, 0]), min(4 * settings.batch, _PROBE_SIZE))), device)
    first_loss = _loss(model, probe)
    parameters = [p for p in model.parameters() if p.requires_grad]
    optimiser = torch.optim.AdamW(parameters, betas=(0.9, 0.99), weight_decay=settings.weight_decay, fused=True)
    precision = mixed_precision(device, settings.half_precision)
    step = 0

    def draws() -> Iterator[Draw]:
        for number in count():
            done = budget.spent(number, time.monotonic() - began)
            if done >= 1:
                return
            yield Draw(np.random.default_rng([seed, 1, number]), settings.batch, progress=done)

    def prepare(draw: Draw) -> tuple[float, Arrays]:
        return draw.progress, sample(draw)

    model.train()
    with progress(title) as update:
        # A CPU needs its cores for the network. An accelerator must not wait for batches.
        for done, arrays in (map if device.type == "cpu" else in_threads)(prepare, draws()):
            ahead = max(done, budget.spent(step + 1, 0.0))
            optimiser.param_groups[0]["lr"] = (
                settings.rate * min(ahead / _WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2
            )
            with precision:
                loss = model(to_tensors(arrays, device))
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
            optimiser.step()
            step += 1
            if step % 10 == 0:
                update(done, f"step {step:,}, loss {loss.item():.4f}")
    return Fitted(step, first_loss, _loss(model, probe))


@torch.no_grad()
def _loss(model: nn.Module, batch: Batch) -> float:
    loss: Tensor = model.eval()(batch)
    return loss.item()
