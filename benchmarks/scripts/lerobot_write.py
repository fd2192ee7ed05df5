"""Seconds for LeRobot to write raw frames as a finished dataset. `default` is what lerobot-record does."""

import sys
import time

import numpy as np
from lerobot.configs.video import RGBEncoderConfig
from lerobot.datasets.lerobot_dataset import LeRobotDataset

frames, root, episodes, way = np.load(sys.argv[1]), sys.argv[2], int(sys.argv[3]), sys.argv[4]
joints = np.random.default_rng(0).random((len(frames), 6), np.float32)
vector, camera = {"dtype": "float32", "shape": (6,), "names": None}, "observation.images.top"
video = {"dtype": "video", "shape": frames.shape[1:], "names": ["height", "width", "channels"]}
options = (
    {"streaming_encoding": True, "encoder_drop_on_full": False} if "streaming" in way else {"image_writer_threads": 4}
)
if "h264" in way:
    options["rgb_encoder"] = RGBEncoderConfig(vcodec="h264", crf=18, preset="superfast")
began = time.perf_counter()
features = {"action": vector, "observation.state": vector, camera: video}
dataset = LeRobotDataset.create("local/bench", 30, features, root=root, **options)
for _ in range(episodes):
    for frame, joint in zip(frames, joints, strict=True):
        dataset.add_frame({"action": joint, "observation.state": joint, camera: frame, "task": "bench"})
    dataset.save_episode()
dataset.finalize()
print(time.perf_counter() - began)
