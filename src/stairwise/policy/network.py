"""The one composition behind every preset: inputs, an optional mask, and a head."""

import torch
from torch import Tensor, nn

from stairwise.policy.actions import ActionCodec
from stairwise.policy.detector import HeatmapDetector
from stairwise.policy.heads import RegressionHead
from stairwise.policy.inputs import BoxInput, ImageInput, Input, VectorInput
from stairwise.policy.layers import Batch
from stairwise.policy.mask import TransMask
from stairwise.policy.spec import Architecture, Signature


class Network(nn.Module):
    """The part of a policy that imitation trains."""

    def __init__(self, signature: Signature, architecture: Architecture) -> None:
        super().__init__()
        self.parts: dict[str, Input] = {}
        if signature.state:
            self.parts["state"] = VectorInput("state", [f"state {name}" for name in signature.state_names])
        if architecture.boxes:
            self.parts["boxes"] = BoxInput(signature)
        if architecture.vision:
            self.parts["images"] = ImageInput(signature, architecture.vision)
        self.inputs = nn.ModuleDict(self.parts)
        self.names = [name for part in self.parts.values() for name in part.names]
        self.mask = TransMask(len(self.names), architecture.mask) if architecture.mask else None
        self.codec = ActionCodec(signature, architecture.horizon)
        self.head = RegressionHead(len(self.names) * architecture.history, self.codec.shape, architecture.head)

    def calibrate(self, batch: Batch) -> None:
        """Take statistics from the training frames themselves. Those stored with a dataset are often wrong."""
        for part in self.parts.values():
            part.calibrate(batch)
        self.codec.calibrate(batch["actions"], batch["state"][:, -1])

    def forward(self, batch: Batch) -> Tensor:
        """The imitation loss."""
        return self.head.loss(self._features(batch), self.codec.encode(batch["actions"], batch["state"][:, -1]), batch)

    def predict(self, batch: Batch) -> Tensor:
        """(batch, horizon, action_dim), in the dataset's units."""
        return self.codec.decode(self.head.predict(self._features(batch), batch), batch["state"][:, -1])

    def _features(self, batch: Batch) -> Tensor:
        features = torch.cat([part(batch).float() for part in self.parts.values()], -1)
        return (self.mask(features) if self.mask else features).flatten(1)


class Model(nn.Module):
    """A network with the frozen perception that feeds it."""

    def __init__(self, signature: Signature, architecture: Architecture) -> None:
        super().__init__()
        self.signature, self.architecture = signature, architecture
        self.detector = HeatmapDetector(len(signature.objects)) if signature.objects else None
        self.network = Network(signature, architecture)

    def place(self, device: torch.device) -> "Model":
        """Move to a device, with convolutions in the channels-last layout that images arrive in."""
        return self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def perceive(self, images: Tensor) -> Batch:
        """What the frozen parts see in (n, cameras, height, width, 3) images.

        Training runs this once over the dataset, and a running policy once on each new observation.
        """
        return {"boxes": self.detector.detect(images)} if self.detector else {}
