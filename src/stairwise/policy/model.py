"""A policy's network together with the frozen parts that feed it."""

import torch
from torch import Tensor, nn

from stairwise.errors import InputError
from stairwise.policy.denoisers import UNet
from stairwise.policy.detector import HeatmapDetector
from stairwise.policy.encoders import TimmBackbone, make_backbone
from stairwise.policy.layers import Batch, to_planes
from stairwise.policy.network import Network
from stairwise.policy.spec import Architecture, Signature
from stairwise.policy.text import TextEncoder

_LARGE_UNET = 512


class Model(nn.Module):
    """
    Args:
        text: the text encoder, if the architecture has one.
        download: fetch pre-trained weights. A checkpoint brings its own.
    """

    def __init__(
        self, signature: Signature, architecture: Architecture, text: TextEncoder | None = None, download: bool = False
    ) -> None:
        super().__init__()
        self.signature, self.architecture, self.text = signature, architecture, text
        vision = architecture.vision
        objects = len(signature.objects)
        self.detector = HeatmapDetector(objects, architecture.pretrained_detector, download) if objects else None
        self.frozen = make_backbone(vision, 3, signature.image_size, download) if vision and vision.frozen else None
        features = (part.features if part else 0 for part in (self.frozen, text))
        self.network = Network(signature, architecture, next(features), next(features), download)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def place(self, device: torch.device) -> "Model":
        """Move to a device, with convolutions in the channels-last layout that images arrive in."""
        return self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def for_acting(self) -> "Model":
        """End training. A large U-Net's time goes on reading its weights at each step, so that is made quick."""
        diffusion = self.architecture.head.diffusion
        if diffusion and max(diffusion.unet, default=0) >= _LARGE_UNET:
            next(module for module in self.modules() if isinstance(module, UNet)).for_acting()
        return self.eval()

    def load_encoder(self, weights: dict[str, Tensor], source: str) -> None:
        """Put a user's own weights in the timm encoder."""
        from timm.models import adapt_input_conv

        (backbone,) = (part for part in (self.frozen or self.network).modules() if isinstance(part, TimmBackbone))
        stem = adapt_input_conv(backbone.model.conv1.in_channels, weights["conv1.weight"])
        try:
            backbone.model.load_state_dict(weights | {"conv1.weight": stem})
        except RuntimeError:
            raise InputError(f"{source}: its weights are not those of a ResNet-18, -34 or -50.") from None

    def perceive(self, images: Tensor, roles: Tensor) -> Batch:
        """What the frozen parts see in (n, cameras, height, width, 3) images.

        Training runs its parts once over the dataset, and a running policy runs it on each new observation.

        Args:
            roles: (n, roles), the index among the detector's objects of each box that is wanted.
        """
        seen = {"boxes": self.boxes(images, roles)} if self.detector else {}
        return seen | ({"features": self.features(images)} if self.frozen else {})

    def boxes(self, images: Tensor, roles: Tensor) -> Tensor:
        assert self.detector
        rivals = [self.signature.objects.index(name) for name in self.signature.targets]
        boxes = self.detector.detect(images, rivals).take_along_dim(roles[:, None, :, None], 2)
        return boxes * boxes.new_tensor(self.signature.has_boxes)[:, None, None]

    def features(self, images: Tensor) -> Tensor:
        assert self.frozen
        return self.frozen(to_planes(images))[1].reshape(len(images), -1).float()
