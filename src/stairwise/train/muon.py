"""Muon (Jordan et al., 2024) for convolutions: momentum whose singular values are all pushed towards one.

For kernels as small as ours it costs little beside the backward pass, and learns more from each step than AdamW.
PyTorch's own Muon takes only matrices.
"""

import torch
from torch import Tensor

_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


class Muon(torch.optim.Optimizer):
    def __init__(self, kernels: list[Tensor]) -> None:
        super().__init__([{"params": kernels}], {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for kernel in group["params"]:
            momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
            momentum.lerp_(kernel.grad, 1 - _MOMENTUM)
            update = _orthogonalised(kernel.grad.lerp(momentum, _MOMENTUM).flatten(1))
            # This scale gives the update the size that AdamW's has, so that one learning rate serves both.
            kernel.add_(update.view(kernel.shape), alpha=-0.2 * max(update.shape) ** 0.5 * group["lr"])


def _orthogonalised(matrix: Tensor) -> Tensor:
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
