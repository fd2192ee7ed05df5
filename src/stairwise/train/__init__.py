"""Training: presets, sampling, augmentation and the one training loop."""

from stairwise.train.options import TrainOptions
from stairwise.train.run import TrainResult, train

__all__ = ["TrainOptions", "TrainResult", "train"]
