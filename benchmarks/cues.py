"""What a demonstrator adds to a recording, simulated: a laser's dot and a spoken name."""

import json
import tempfile
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from scipy.signal import lfilter, resample_poly

from benchmarks.peers import python_of, run_script

RATE = 16_000
VOICES = ("en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high")
_GAMMA = 2.2
_RESPONSE = {"red": (1, 0.07, 0.13), "green": (0.1, 1, 0.16)}
"""What a camera's three channels make of 650 nm and 532 nm."""


def draw_dot(image, x, y, rng, colour="red", strength=None):
    """A copy of an RGB image with a laser's dot at (x, y).

    Args:
        strength: the beam's peak on a white surface, in multiples of the sensor's full scale. 15 to 60 if not given.
    """
    strength = strength or np.exp(rng.uniform(np.log(15), np.log(60)))
    # A lens spreads a point over about a pixel, however small the image.
    sigma = np.hypot(0.6, max(image.shape[:2]) / 3840 * rng.uniform(1.5, 4))
    stretch, angle = rng.uniform(1, 1.4), rng.uniform(0, np.pi)
    reach = int(12 * sigma) + 2
    top, left = max(int(y) - reach, 0), max(int(x) - reach, 0)
    image = image.copy()
    patch = image[top : int(y) + reach + 1, left : int(x) + reach + 1]
    down, across = np.indices(patch.shape[:2]) + np.array([top - y, left - x])[:, None, None]
    turned = (across + 1j * down) * np.exp(1j * angle) / sigma
    square = (turned.real / stretch) ** 2 + turned.imag**2
    beam = np.exp(-square / 2) + 0.02 * (1 + square / 4) ** -2
    light = (patch / 255) ** _GAMMA
    # Even black paint returns a few per cent.
    reflectance = 0.05 + 0.9 * light[..., int(colour == "green")]
    added = strength * beam * reflectance * rng.lognormal(0, 0.1, beam.shape)
    response = np.array(_RESPONSE[colour]) ** rng.uniform(0.85, 1.15)
    patch[:] = ((light + added[..., None] * response).clip(0, 1) ** (1 / _GAMMA) * 255).round()
    return image


def speak(texts, seed, voices=VOICES):
    """Each text as float32 samples at `RATE`, with its own voice, pace, pitch, loudness and room noise."""
    rng, models = np.random.default_rng(seed), [_voice(name) for name in voices]
    # Without a full stop, Piper cuts the last word short.
    jobs = [(rng.choice(models), f"{text.rstrip('.')}.", rng.uniform(1, 1.3)) for text in texts]
    with tempfile.TemporaryDirectory() as scratch:
        asked, spoken = Path(scratch, "jobs.json"), Path(scratch, "sounds.npz")
        asked.write_text(json.dumps(jobs))
        rates = run_script(python_of("piper"), "piper_speak.py", asked, spoken, seed)
        with np.load(spoken) as sounds:
            return [_recorded(sounds[f"arr_{n}"], rate, rng) for n, rate in enumerate(rates)]


def room_noise(count, rng):
    """Samples with a standard deviation of 1, stronger at low pitches as a fan's are."""
    noise = lfilter([1], [1, -rng.uniform(0.5, 0.97)], rng.normal(size=count))
    return (noise / noise.std()).astype(np.float32)


def write_video(path, frames, fps, sound):
    """H.264 from RGB frames of even size, with AAC from samples at `RATE`. No sound track if `sound` is None."""
    with av.open(str(path), "w") as container:
        options = {"crf": "18", "preset": "veryfast", "threads": "1"}
        video = container.add_stream("libx264", rate=Fraction(fps).limit_denominator(1001), options=options)
        audio = None if sound is None else container.add_stream("aac", rate=RATE, layout="mono")
        for number, image in enumerate(frames):
            if not number:
                video.height, video.width = image.shape[:2]
            container.mux(video.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(video.encode())
        if audio:
            samples = av.AudioFrame.from_ndarray(np.asarray(sound, np.float32)[None], "flt", "mono")
            samples.sample_rate, samples.pts = RATE, 0
            container.mux(audio.encode(samples) + audio.encode())


def _voice(name):
    from huggingface_hub import hf_hub_download

    file = f"en/{name.replace('-', '/')}/{name}.onnx"
    hf_hub_download("rhasspy/piper-voices", f"{file}.json")
    return hf_hub_download("rhasspy/piper-voices", file)


def _recorded(voice, rate, rng):
    """After a pause, at 15 to 30 dB above the noise."""
    voice = resample_poly(voice, RATE // 100, round(rate * rng.uniform(0.95, 1.05) / 100))
    sound = np.pad(voice, (int(RATE * rng.uniform(0.1, 0.6)), RATE // 2))
    sound = sound + room_noise(len(sound), rng) * voice.std() * 10 ** (-rng.uniform(15, 30) / 20)
    return (sound / np.abs(sound).max() * rng.uniform(0.1, 0.8)).astype(np.float32)
