"""Milliseconds for a chunk from LeRobot's diffusion policy, without its pre- and post-processing."""

import json
import statistics
import time

import torch
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.policies.diffusion.configuration_diffusion import DiffusionConfig
from lerobot.policies.diffusion.modeling_diffusion import DiffusionPolicy

camera = "observation.images.top"
config = DiffusionConfig(
    input_features={
        camera: PolicyFeature(FeatureType.VISUAL, (3, 96, 96)),
        "observation.state": PolicyFeature(FeatureType.STATE, (6,)),
    },
    output_features={"action": PolicyFeature(FeatureType.ACTION, (6,))},
    horizon=16,
    n_action_steps=8,
    down_dims=(256, 512, 1024),
    noise_scheduler_type="DDIM",
    num_train_timesteps=50,
    num_inference_steps=16,
    pretrained_backbone_weights=None,
    use_group_norm=True,
    device="cpu",
)
policy, times = DiffusionPolicy(config).eval(), []
with torch.inference_mode():
    for _ in range(12):
        policy.reset()
        observation = {camera: torch.rand(1, 3, 96, 96), "observation.state": torch.ones(1, 6)}
        began = time.perf_counter()
        policy.select_action(observation)
        times.append(1000 * (time.perf_counter() - began))
print(json.dumps({"ms": statistics.median(times), "weights": sum(weight.numel() for weight in policy.parameters())}))
