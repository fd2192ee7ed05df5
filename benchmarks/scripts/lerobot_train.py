"""Train LeRobot's ACT or diffusion policy, sized for a CPU, for a given time, and find when it first succeeded enough.

It gets what helps it here: an ImageNet ResNet-18, short chunks, bfloat16, a higher learning rate with cosine
decay, and samples kept in memory once LeRobot has decoded them. Evaluation is not timed.
"""

import copy
import json
import math
import statistics
import sys
import time
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from lerobot.datasets.factory import resolve_delta_timestamps
from lerobot.datasets.lerobot_dataset import LeRobotDataset, LeRobotDatasetMetadata
from lerobot.policies.factory import make_policy, make_policy_config, make_pre_post_processors
from safetensors.torch import load_file
from torch.utils.data import default_collate

from stairwise.design import load_factors
from stairwise.evaluate.simulated import evaluate
from stairwise.policy.devices import mixed_precision

folder, kind, limit, wanted, episodes = Path(sys.argv[1]), sys.argv[2], *map(float, sys.argv[3:])
sizes = {
    "act": {
        "chunk_size": 4,
        "n_action_steps": 2,
        "dim_model": 128,
        "dim_feedforward": 512,
        "n_heads": 4,
        "n_encoder_layers": 2,
        "use_vae": False,
        "dropout": 0.0,
    },
    "diffusion": {
        "n_obs_steps": 1,
        "horizon": 8,
        "n_action_steps": 4,
        "drop_n_last_frames": 0,
        "down_dims": (64, 128),
        "noise_scheduler_type": "DDIM",
        "num_inference_steps": 10,
        "use_separate_rgb_encoder_per_camera": False,
    },
}
imagenet = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
torch.manual_seed(0)

began = time.perf_counter()
config = make_policy_config(kind, device="cpu", pretrained_backbone_weights=None, **sizes[kind])
meta = LeRobotDatasetMetadata("local/bench", root=folder / "data")
dataset = LeRobotDataset("local/bench", root=folder / "data", delta_timestamps=resolve_delta_timestamps(config, meta))
policy = make_policy(config, ds_meta=meta).to(memory_format=torch.channels_last)
before, after = make_pre_post_processors(config, dataset_stats=meta.stats)
backbone = policy.model.backbone if kind == "act" else policy.diffusion.rgb_encoder.backbone
stages = ["conv1", "bn1", "relu", "maxpool", "layer1", "layer2", "layer3", "layer4"]
with torch.no_grad():
    for key, value in backbone.state_dict().items():
        stage, _, rest = key.partition(".")
        value.copy_(imagenet[f"{stages[int(stage)] if stage.isdigit() else stage}.{rest}"])
optimiser, kept, snapshots, steps = torch.optim.AdamW(policy.parameters(), fused=True), {}, [], 0
while (done := (time.perf_counter() - began) / limit) < 1:
    rows = torch.randint(len(dataset), (16,)).tolist()
    kept |= {row: dataset[row] for row in rows if row not in kept}
    with mixed_precision(torch.device("cpu")):
        loss = policy.train()(before(default_collate([kept[row] for row in rows])))[0]
    optimiser.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(policy.parameters(), 10)
    optimiser.param_groups[0]["lr"] = 5e-4 * min(done / 0.04, 1) * (1 + math.cos(math.pi * done)) / 2
    optimiser.step()
    steps += 1
    if done * 5 >= len(snapshots) + 1:
        snapshots.append((done * limit, copy.deepcopy(policy.state_dict())))
snapshots.append((limit, copy.deepcopy(policy.state_dict())))


class Adapter:
    def reset(self):
        policy.eval().reset()

    @torch.inference_mode()
    def act(self, observation):
        inputs = {key: torch.from_numpy(observation[key]) for key in config.input_features}
        inputs |= {key: inputs[key].permute(2, 0, 1) / 255 for key in config.image_features}
        return after(policy.select_action(before(inputs))).numpy()


result = None
for seconds, weights in reversed(snapshots):
    policy.load_state_dict(weights)
    success = statistics.fmean(
        t.success for t in evaluate(Adapter(), load_factors(folder / "factors.yaml"), int(episodes)).trials
    )
    if result is None or success >= wanted:
        result = {"seconds": seconds, "success": success, "reached": success >= wanted, "steps_in_all": steps}
    if success < wanted:
        break
print(json.dumps(result))
