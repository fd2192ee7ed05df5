"""Milliseconds for `act` with the full-size `diffusion` preset. Its weights are random, which costs the same."""

import json
import statistics
import time

import numpy as np
import torch

from stairwise.policy.learned import LearnedPolicy
from stairwise.policy.model import Model
from stairwise.policy.spec import Signature
from stairwise.train.presets import PRESETS

camera, joints = "observation.images.top", tuple("abcdef")
shapes = {
    "cameras": [camera],
    "image_size": (96, 96),
    "recorded_size": (96, 96),
    "state": {"observation.state": joints},
}
model = Model(Signature(**shapes, actions=joints, anchors=range(6)), PRESETS["diffusion"]["full"].architecture)
policy, times = LearnedPolicy(model.place(torch.device("cpu"))), []
for _ in range(12):
    observation = {
        camera: np.random.default_rng().integers(255, size=(96, 96, 3), dtype=np.uint8),
        "observation.state": np.ones(6),
    }
    began = time.perf_counter()
    policy.act(observation)
    times.append(1000 * (time.perf_counter() - began))
print(json.dumps({"ms": statistics.median(times), "weights": sum(weight.numel() for weight in model.parameters())}))
