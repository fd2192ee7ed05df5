"""Run in LeRobot's environment: save tiny ACT policies, and act with them through LeRobot's loop and through ours."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from lerobot.common.control_utils import predict_action
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.policies import get_policy_class, make_policy_config, make_pre_post_processors

from stairwise.deploy.policies import open_policy
from stairwise.deploy.server import serving
from stairwise.evaluate.simulated import evaluate
from stairwise.sim import draw_factors

CAMERA, STATE = "observation.images.front", "observation.state"
folder, rng = Path(sys.argv[1]) / "my-act" / "checkpoints" / "000010" / "pretrained_model", np.random.default_rng(0)
torch.manual_seed(0)
config = make_policy_config(
    "act",
    input_features={
        CAMERA: PolicyFeature(FeatureType.VISUAL, (3, 32, 48)),
        STATE: PolicyFeature(FeatureType.STATE, (4,)),
    },
    output_features={"action": PolicyFeature(FeatureType.ACTION, (4,))},
    device="cpu",
    pretrained_backbone_weights=None,
    chunk_size=24,
    n_action_steps=20,
    dim_model=16,
    dim_feedforward=16,
    n_heads=2,
    n_encoder_layers=1,
    use_vae=False,
)
shapes = {CAMERA: (3, 1, 1), STATE: (4,), "action": (4,)}
stats = {key: {"mean": torch.rand(shape), "std": torch.rand(shape) + 0.2} for key, shape in shapes.items()}
theirs, (before, after) = get_policy_class("act")(config).eval(), make_pre_post_processors(config, dataset_stats=stats)
# As in a real checkpoint. To follow these would need a download and a GPU.
config.pretrained_backbone_weights, config.device = "ResNet18_Weights.IMAGENET1K_V1", "cuda"
for part in (theirs, before, after):
    part.save_pretrained(folder)
(folder.parents[1] / "last").symlink_to("000010")
config.pretrained_backbone_weights, config.device = None, "cpu"
frames = [
    {CAMERA: rng.integers(256, size=(32, 48, 3), dtype=np.uint8), STATE: rng.random(4, np.float32)} for _ in range(40)
]


def their_actions(policy, steps):
    policy.reset()
    return [predict_action(frame, policy, torch.device("cpu"), before, after, False)[0].tolist() for frame in steps]


ours = open_policy(folder.parents[2], device="cpu")
result = {"description": ours.description.model_dump(), "chunks": {"lerobot": their_actions(theirs, frames)}}
result["chunks"]["ours"] = [*ours.act(frames[0]).tolist(), *ours.act(frames[20]).tolist()]
result["trials"] = [trial.policy for trial in evaluate(ours, draw_factors("pick-place", 2), 1).trials]

config.temporal_ensemble_coeff, config.n_action_steps = 0.01, 1
config.save_pretrained(folder)
theirs = type(theirs).from_pretrained(folder)
result["ensembled"] = {"lerobot": [their_actions(theirs, frames[first:6:2]) for first in (0, 1)]}
ours = open_policy(folder, device="cpu")
with serving(ours, port=0) as url, open_policy(url) as one, open_policy(url) as two:
    by_turns = [client.act(frame)[0].tolist() for client, frame in zip([one, two] * 3, frames, strict=False)]
    result["ensembled"]["ours"] = [by_turns[0::2], by_turns[1::2]]
    one.whole = True
    result["whole"] = one.act(frames[0]).tolist()
weights = [{weight.data_ptr() for weight in policy._policy.parameters()} for policy in (ours, ours.fork())]
print(json.dumps(result | {"shares_weights": weights[0] == weights[1]}))
