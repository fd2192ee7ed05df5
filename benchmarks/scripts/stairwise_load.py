"""Shuffled training samples a second, without augmentation, as the peer has none either.

The first epoch includes opening the dataset, checking it and building the cache.
"""

import json
import sys
import time
from dataclasses import replace

import numpy as np
import torch

from stairwise.data.checks import usable
from stairwise.policy.layers import to_tensors
from stairwise.policy.model import Model
from stairwise.train.demonstrations import Demonstrations
from stairwise.train.presets import PRESETS
from stairwise.train.sampling import Draw, PolicySampler
from stairwise.train.signature import signature_of

preset, rng = replace(PRESETS["bc"]["small"], pixels=int(sys.argv[3])), np.random.default_rng(0)
architecture = preset.architecture.model_copy(update={"history": int(sys.argv[2]), "horizon": 16, "execute": 1})
rates, began = {}, time.perf_counter()
dataset = usable(sys.argv[1], skip_broken=False)
demos = Demonstrations(dataset, signature_of([dataset], preset))
sampler = PolicySampler(demos, np.arange(dataset.frames), Model(demos.signature, architecture))
for epoch in ("cold", "warm"):
    for _ in range(dataset.frames // 32):
        to_tensors(sampler.gather(*sampler.pick(Draw(rng, 32))), torch.device("cpu"))
    rates[epoch], began = dataset.frames / (time.perf_counter() - began), time.perf_counter()
print(json.dumps(rates))
