"""The one composition behind every preset: inputs, an optional mask, and a head."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from stairwise.policy.actions import ActionCodec
from stairwise.policy.heads import make_head
from stairwise.policy.inputs import BoxInput, CropInput, EdgeInput, FrozenInput, ImageInput, Input, StateInput
from stairwise.policy.layers import Batch
from stairwise.policy.mask import make_mask
from stairwise.policy.spec import Architecture, Signature


class Network(nn.Module):
    """The part of a policy that imitation trains.

    Args:
        frozen_features: a camera's, from a frozen encoder.
        text_features: from the text encoder.
        download: fetch pre-trained weights.
    """

    def __init__(
        self, signature: Signature, architecture: Architecture, frozen_features: int, text_features: int, download: bool
    ) -> None:
        super().__init__()
        self.state = StateInput(signature) if architecture.state and signature.state else None
        self.senses: dict[str, Input] = {}
        if architecture.boxes == "edges":
            self.senses["boxes"] = EdgeInput(signature)
        elif architecture.boxes:
            self.senses["boxes"] = BoxInput(signature, edges=architecture.boxes == "box")
        if architecture.crops:
            self.senses["crops"] = CropInput(signature)
        if architecture.vision and frozen_features:
            self.senses["features"] = FrozenInput(signature, frozen_features, architecture.vision.width)
        elif architecture.vision:
            self.senses["images"] = ImageInput(signature, architecture.vision, text_features, download)
        self.inputs = nn.ModuleDict(self.senses)
        self.names = [name for part in self._parts() for name in part.names]
        self.mask = make_mask(self.names, architecture.mask) if architecture.mask else None
        self.codec = ActionCodec(signature, architecture.horizon)
        self.head = make_head(len(self.names) * architecture.history, self.codec.shape, architecture.head)
        self._diffusion = architecture.head.diffusion

    def calibrate(self, batch: Batch) -> None:
        """Take statistics from the training frames themselves. Those stored with a dataset are often wrong."""
        for part in self._parts():
            part.calibrate(batch)
        self.codec.calibrate(batch["actions"], batch["state"][:, -1])

    def encode(self, batch: Batch) -> Tensor:
        """The features of all but the state. Each step's are its own, so a running policy computes them once."""
        return torch.cat([batch["state"][..., :0], *(part(batch).float() for part in self.senses.values())], -1)

    def forward(self, batch: Batch) -> Tensor:
        """The imitation loss."""
        return self.head.loss(self._features(batch), self.codec.encode(batch["actions"], batch["state"][:, -1]), batch)

    def predict(self, batch: Batch) -> Tensor:
        """(batch, horizon, action_dim), in the dataset's units. The batch must have `sampling_noise`."""
        codes = self.head.predict(self._features(batch), self.codec.bounds, batch)
        return self.codec.decode(codes, batch["state"][:, -1])

    def sampling_noise(self, rng: Generator, count: int) -> np.ndarray:
        steps = self._diffusion.sample_steps + 1 if self._diffusion else 0
        return rng.standard_normal((count, steps, *self.codec.shape), np.float32)

    def _parts(self) -> list[Input]:
        return [*([self.state] if self.state else []), *self.senses.values()]

    def _features(self, batch: Batch) -> Tensor:
        features = batch["encoded"] if "encoded" in batch else self.encode(batch)
        if self.state:
            features = torch.cat([self.state(batch), features], -1)
        return (self.mask(features) if self.mask else features).flatten(1)
