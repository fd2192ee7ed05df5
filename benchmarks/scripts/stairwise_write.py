"""Seconds to write raw frames as a finished dataset."""

import sys
import time
from pathlib import Path

import numpy as np

from stairwise.data.dataset import Episode
from stairwise.data.frames import StoredImages
from stairwise.data.lerobot.write import Header, Writer

frames, root, episodes = np.load(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
joints = np.random.default_rng(0).random((len(frames), 6), np.float32)
columns, camera = {"action": joints, "observation.state": joints}, "observation.images.top"
episode = Episode(0, len(frames), root, columns.copy, {camera: StoredImages(root, None, frames.view)})
began = time.perf_counter()
writer = Writer(root, Header(30, {camera: frames.shape[1:3]}))
writer.extend([episode] * episodes)
writer.finish()
print(time.perf_counter() - began)
