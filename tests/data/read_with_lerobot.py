"""Run by LeRobot's own interpreter: saves what it reads from each dataset, as DATASET.npz."""

import sys

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset

for root in sys.argv[1:]:
    dataset = LeRobotDataset("local/test", root=root, video_backend="pyav")
    rows = np.unique(np.linspace(0, len(dataset) - 1, 12).astype(int))
    items = [dataset[int(row)] for row in rows]
    frames = {key: np.stack([item[key].numpy() for item in items]) for key in dataset.meta.camera_keys}
    actions = np.stack([np.atleast_1d(action) for action in dataset.hf_dataset.with_format(None)["action"]])
    mean = dataset.meta.stats["action"]["mean"]
    np.savez(f"{root}.npz", rows=rows, action=actions, mean=mean, task=[item["task"] for item in items], **frames)
