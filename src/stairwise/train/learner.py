"""The state of an optimisation: weights, their running average and the optimisers, saved so as to resume exactly."""

import json
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor, nn

from stairwise.policy.checkpoint import save_tensors
from stairwise.policy.encoders import TimmBackbone
from stairwise.train.muon import Muon
from stairwise.train.presets import Optimisation


class Learner:
    """
    Attributes:
        step: how many updates have been made.
        notes: numbers that are saved and restored with the rest.
    """

    def __init__(self, model: nn.Module, settings: Optimisation) -> None:
        self._settings, self.step = settings, 0
        self.notes: dict[str, float] = {}
        self._weights: list[Tensor] = [p for p in model.parameters() if p.requires_grad]
        self._average = [weight.detach().clone() for weight in self._weights]
        self._good = self._average
        timm = {p for module in model.modules() if isinstance(module, TimmBackbone) for p in module.parameters()}
        inner = {
            p for p in self._weights if settings.muon and p.ndim == 4 and p.shape[1] >= 16 and p.shape[2] > 1
        } - timm
        groups = [
            {"params": [p for p in self._weights if (p in timm) == kind and p not in inner]} for kind in (False, True)
        ]
        adam = torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=settings.weight_decay, fused=True)
        self._optimisers = [adam, Muon([p for p in self._weights if p in inner])]
        self._owner = {p: self._optimisers[p in inner] for p in self._weights}

    def update(self, loss: Tensor, pace: float) -> bool:
        """Take one step at `pace` times the full rate. If the gradient is not finite, take none and return False."""
        for weight in self._weights:
            weight.grad = None
        loss.backward()
        if not nn.utils.clip_grad_norm_(self._weights, 1.0, foreach=self._weights[0].device.type != "mps").isfinite():
            return False
        if self.step % 100 == 0:
            self._good = [average.clone() for average in self._average]
        groups = (group for optimiser in self._optimisers for group in optimiser.param_groups)
        for group, share in zip(groups, (1, self._settings.pretrained_rate, 1), strict=True):
            group["lr"] = self._settings.rate * share * pace
        for optimiser in self._optimisers:
            optimiser.step()
        self.step += 1
        with torch.no_grad():
            torch._foreach_lerp_(self._average, self._weights, max(self.step**-0.75, self._settings.averaging))
        return True

    @torch.no_grad()
    def finish(self, diverged: bool) -> None:
        """Put the averaged weights in the model: the latest, or after a divergence the last that were sound."""
        torch._foreach_copy_(self._weights, self._good if diverged else self._average)

    def save(self, path: Path) -> None:
        tensors = {f"weight.{i}": weight for i, weight in enumerate(self._weights)}
        tensors |= {f"average.{i}": average for i, average in enumerate(self._average)}
        for i, weight in enumerate(self._weights):
            tensors |= {f"{name}.{i}": value for name, value in self._owner[weight].state.get(weight, {}).items()}
        save_tensors(tensors, path, {"step": str(self.step), "notes": json.dumps(self.notes)})

    @torch.no_grad()
    def restore(self, path: Path) -> None:
        with safe_open(path, "pt") as stored:
            self.step, self.notes = int(stored.metadata()["step"]), json.loads(stored.metadata()["notes"])
            for key in stored.keys():  # noqa: SIM118
                name, index = key.split(".")
                weight, value = self._weights[int(index)], stored.get_tensor(key)
                if name in ("weight", "average"):
                    (weight if name == "weight" else self._average[int(index)]).copy_(value)
                else:
                    # The fused optimiser needs its moments laid out in memory as the weight is.
                    like = torch.empty((), device=weight.device) if name == "step" else torch.empty_like(weight)
                    self._owner[weight].state[weight][name] = like.copy_(value)
