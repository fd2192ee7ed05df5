"""Reading the ResNet in an R3M weights file."""

import pickle
import re
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from stairwise.errors import InputError


def read_r3m(path: Path) -> tuple[str, dict[str, Tensor]]:
    """The name of the timm model that the weights fit, and the weights. A .pt file may hold tensors only."""
    try:
        stored: Any = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        found = (
            (re.fullmatch(r"(?:module\.)?convnet\.(.+)", key), value)
            for key, value in stored.get("r3m", stored).items()
        )
        weights = {match[1]: value for match, value in found if match and not match[1].startswith("fc.")}
    except (OSError, RuntimeError, EOFError, AttributeError, ValueError, pickle.UnpicklingError, SafetensorError):
        weights = {}
    if "conv1.weight" not in weights:
        raise InputError(f"{path}: is not a file of plain tensors with R3M's convnet.* keys. Give R3M's model.pt.")
    if "layer1.0.conv3.weight" in weights:
        return "resnet50", weights
    return ("resnet34" if "layer1.2.conv1.weight" in weights else "resnet18"), weights
