"""Image encoders. They take (n, channels, height, width) in [-1, 1]."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from stairwise.data.frames import Size
from stairwise.errors import InputError, gist, require_extra
from stairwise.policy.layers import cell_centres, convolutions
from stairwise.policy.spec import Vision

_KEYPOINTS = 32


class Backbone(nn.Module):
    """Returns feature maps, (n, channels, height, width), and their pooling, (n, features)."""

    channels: int
    features: int


class SmallBackbone(Backbone):
    """Five convolutions, which train at thousands of images a second on a CPU."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layers = convolutions(channels, [(16, 4, 2), (32, 4, 2), (32, 3, 1), (64, 4, 2), (64, 3, 1)])
        self.channels = self.features = 64

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        maps = self.layers(planes)
        return maps, maps.mean((2, 3))


class TimmBackbone(Backbone):
    """
    Args:
        download: fetch the pre-trained weights. A checkpoint brings its own.
    """

    model: Any
    scale: Tensor
    shift: Tensor

    def __init__(self, vision: Vision, channels: int, size: Size, download: bool) -> None:
        super().__init__()
        require_extra("models", f"A pre-trained image network ({vision.encoder})", "timm")
        import timm

        if not timm.is_model(vision.encoder):
            raise InputError(f"timm has no model called {vision.encoder!r}. Try resnet18.a1_in1k.")
        options: dict[str, Any] = {"num_classes": 0, "in_chans": channels}
        if not vision.pretrained:
            options |= {"norm_layer": partial(timm.layers.GroupNorm, num_groups=4), "act_layer": nn.SiLU}
        try:
            config = timm.get_pretrained_cfg(vision.encoder)
            options |= {"img_size": size} if config and config.fixed_input_size else {}
            self.model = timm.create_model(vision.encoder, pretrained=download and vision.pretrained, **options)
        except Exception as error:  # timm passes on the Hub client's errors, and those of its HTTP library.
            raise InputError(f"The encoder {vision.encoder} cannot be loaded: {gist(error)}") from None
        self.channels = self.model.num_features
        self.features = getattr(self.model, "head_hidden_size", self.channels)
        stated = self.model.pretrained_cfg if vision.pretrained else {"mean": [0.5] * 3, "std": [0.5] * 3}
        mean, deviation = (torch.tensor(stated[key]).repeat(channels)[:channels, None, None] for key in ("mean", "std"))
        self.register_buffer("scale", 0.5 / deviation)
        self.register_buffer("shift", (0.5 - mean) / deviation)

    def train(self, mode: bool = True) -> "TimmBackbone":
        """BatchNorm keeps its pre-trained statistics: robot batches are small, and their frames much alike."""
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
                module.eval()
        return self

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        maps = self.model.forward_features(planes * self.scale + self.shift)
        pooled = self.model.forward_head(maps, pre_logits=True)
        if maps.ndim == 3:  # A transformer's tokens, after any class and register tokens.
            rows = round((maps.shape[1] * planes.shape[2] / planes.shape[3]) ** 0.5 - 0.49)
            columns = rows * planes.shape[3] // planes.shape[2]
            maps = maps[:, -rows * columns :].unflatten(1, (rows, columns))
        return (maps if maps.shape[1] == self.channels else maps.permute(0, 3, 1, 2)), pooled


def make_backbone(vision: Vision, channels: int, size: Size, download: bool) -> Backbone:
    return SmallBackbone(channels) if vision.encoder == "small" else TimmBackbone(vision, channels, size, download)


class Keypoints(nn.Conv2d):
    """A spatial softmax: the x and y of learned points in feature maps."""

    features = 2 * _KEYPOINTS

    def __init__(self, channels: int) -> None:
        super().__init__(channels, _KEYPOINTS, 1)

    def forward(self, maps: Tensor) -> Tensor:
        heat = super().forward(maps)
        with torch.autocast(heat.device.type, enabled=False):
            centres = cell_centres(heat)
            return (heat.flatten(2).float().softmax(-1) @ (4 * centres / centres.amax(0) - 2)).flatten(1)
