"""Run by LeRobot's own interpreter: saves an episode for each line that it reads, by lerobot-record's calls."""

import sys

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset

features = {
    "action": {"dtype": "float32", "shape": (2,), "names": None},
    "observation.images.top": {"dtype": "video", "shape": (64, 96, 3), "names": ["height", "width", "channels"]},
}
dataset = LeRobotDataset.create("local/test", 30, features, root=sys.argv[1])
for take, line in enumerate(sys.stdin):
    for step in range(5):
        image = np.full((64, 96, 3), 10 * step, np.uint8)
        dataset.add_frame({"action": np.float32([take, step]), "observation.images.top": image, "task": "test"})
    if line.strip() == "again":
        dataset.clear_episode_buffer()
    else:
        dataset.save_episode(parallel_encoding=False)
    print("done", flush=True)
dataset.finalize()
