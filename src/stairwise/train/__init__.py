"""Training: presets, sampling, augmentation and the one training loop."""

from importlib import import_module
from typing import TYPE_CHECKING

from stairwise.train.options import TrainOptions

if TYPE_CHECKING:
    from stairwise.train.run import TrainResult, train

__all__ = ["TrainOptions", "TrainResult", "train"]


def __getattr__(name: str) -> object:
    """PyTorch takes seconds to load, and a study that only reads the options and presets has no use for it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("stairwise.train.run"), name)
