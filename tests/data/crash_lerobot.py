"""Run by LeRobot's own interpreter: records three episodes of numbered frames, and is killed during a fourth."""

import os
import signal
import sys

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset

camera = {"shape": (64, 96, 3), "names": ["height", "width", "channels"]}
features = {
    "action": {"dtype": "float32", "shape": (2,), "names": None},
    "next.done": {"dtype": "bool", "shape": (1,), "names": None},
    "observation.images.top": {"dtype": "video", **camera},
    "observation.images.still": {"dtype": "image", **camera},
}
dataset = LeRobotDataset.create("local/test", 30, features, root=sys.argv[1])
for episode in range(4):
    for step in range(9 + episode):
        number = 1000 * episode + step
        blocks = (number >> np.arange(24) & 1).reshape(4, 6, 1) * np.full(3, 255)
        frame = blocks.repeat(16, 0).repeat(16, 1).astype(np.uint8)
        row = {"action": np.float32([number, step]), "next.done": np.array([step == 8 + episode])}
        dataset.add_frame(row | {key: frame for key in features if "images" in key} | {"task": f"task {episode}"})
    if episode == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    dataset.save_episode(parallel_encoding=False)
