"""LeRobot's shuffled samples a second, as uint8 and not resized."""

import json
import sys
import time

from lerobot.datasets.lerobot_dataset import LeRobotDataset
from torch.utils.data import DataLoader

root, history, backend, workers = sys.argv[1], int(sys.argv[2]), sys.argv[3], int(sys.argv[4])

past = [step / 30 for step in range(1 - history, 1)]
windows = {"observation.images.top": past, "observation.state": past, "action": [step / 30 for step in range(16)]}
rates, began = {}, time.perf_counter()
dataset = LeRobotDataset("local/bench", root=root, delta_timestamps=windows, video_backend=backend, return_uint8=True)
loader = DataLoader(dataset, 32, shuffle=True, num_workers=workers, persistent_workers=workers > 0)
for epoch in ("cold", "warm"):
    samples = sum(len(batch["action"]) for batch in loader)
    rates[epoch], began = samples / (time.perf_counter() - began), time.perf_counter()
print(json.dumps(rates))
