"""Training in several processes, when started by `accelerate launch` or `torchrun`."""

import os
from typing import Any

import torch
from torch import nn

from stairwise.console import console
from stairwise.policy.devices import pick_device


class Cluster:
    """This process's place in the run. Most runs have one process, and never import accelerate."""

    def __init__(self, device: str | None) -> None:
        self.device, self.rank, self.size = pick_device(device), 0, 1
        self._accelerator: Any = None
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            from accelerate import Accelerator, DistributedDataParallelKwargs

            # A pre-trained encoder may have weights that its features do not depend on.
            settings = DistributedDataParallelKwargs(find_unused_parameters=True)
            own = Accelerator(cpu=self.device.type == "cpu", mixed_precision="no", kwargs_handlers=[settings])
            self._accelerator, self.device, self.rank, self.size = own, own.device, own.process_index, own.num_processes
            console.quiet = not self.leads

    @property
    def leads(self) -> bool:
        """Whether this is the process that writes files and messages."""
        return self.rank == 0

    def share(self, batch: int) -> slice:
        return slice(self.rank * batch // self.size, (self.rank + 1) * batch // self.size)

    def wrap(self, model: nn.Module) -> nn.Module:
        """The model, with its gradients averaged over the processes."""
        return self._accelerator.prepare(model) if self._accelerator else model

    def agree(self, value: float) -> float:
        """The leader's value, once every process has got here."""
        if not self._accelerator:
            return value
        return float(self._accelerator.gather(torch.tensor([value], dtype=torch.float64, device=self.device))[0])
