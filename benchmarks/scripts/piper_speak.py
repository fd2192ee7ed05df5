"""Speak each (voice file, text, pace) of a JSON file, and save the samples in an .npz file."""

import json
import sys
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
from piper import PiperConfig, PiperVoice, SynthesisConfig


@cache
def load(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    config = PiperConfig.from_dict(json.loads(Path(f"{model}.json").read_text()))
    return PiperVoice(onnxruntime.InferenceSession(model, options), config)


jobs, out, seed = sys.argv[1:]
onnxruntime.set_seed(int(seed))
sounds, rates = [], []
for model, text, pace in json.loads(Path(jobs).read_text()):
    chunks = load(model).synthesize(text, SynthesisConfig(length_scale=pace))
    sounds.append(np.concatenate([chunk.audio_float_array for chunk in chunks]))
    rates.append(load(model).config.sample_rate)
np.savez(out, *sounds)
print(json.dumps(rates))
