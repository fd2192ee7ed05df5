"""`python -m benchmarks.dot_training FOLDER`: train the network that tells a laser's dot from other bright spots.

It sees drawn dots only, so the real dots and cups.mp4 remain a test. FOLDER holds photos without a laser.
"""

import os
import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import save_file

from benchmarks.dots import PHOTOS, footage, painted_out, resaved, simulated
from stairwise.data.frames import read_image
from stairwise.label.spots import WEIGHTS, bright_spots, pyramid, rays

SEED, DRAWN, STEPS, BATCH, SIDE = 100, 36_000, 11_000, 192, 32
NONE, RED, GREEN = range(3)


class Network(torch.nn.Module):
    """As `spots.odds`, with a first column for no dot."""

    def __init__(self):
        super().__init__()
        self.ray1, self.ray2 = torch.nn.Linear(27, 48), torch.nn.Linear(48, 24)
        self.spot, self.out = torch.nn.Linear(48, 48), torch.nn.Linear(48, 2)

    def forward(self, seen):
        each = self.ray2(self.ray1(seen.float()).relu())
        odds = self.out(self.spot(torch.cat([each.mean(1), each.max(1).values], 1)).relu())
        return torch.nn.functional.pad(odds, (1, 0))


def scenes(samples, folder):
    """Real pictures, and the simulator's, each frame with the places of its objects."""
    real = [image for source, image in footage(samples, 3, np.random.default_rng(SEED)) if source != "cups.mp4"]
    real += [painted_out(read_image(samples / "laser" / name), name) for name in PHOTOS]
    real += [read_image(file) for file in sorted(folder.iterdir())]
    rendered = []
    for _, image, place in simulated(40, SEED):
        if place is None:
            rendered.append((image, []))
        else:
            rendered[-1][1].append(place)
    return real, rendered


def recoloured(image, rng):
    return cv2.convertScaleAbs(np.ascontiguousarray(image[..., rng.permutation(3)]), alpha=rng.uniform(0.9, 1.4))


def drawn(patch, kind, rng):
    """A dot near the middle of a patch, as one of many cameras might show it. For NONE, a glint or a spot of paint."""
    size = rng.uniform(0.55, 0.8) if rng.random() < 0.5 else rng.uniform(0.7, 1.7)
    axis = np.arange(SIDE, dtype=np.float32) - SIDE / 2
    turned = (axis + rng.uniform(-0.5, 0.5) + 1j * (axis[:, None] + rng.uniform(-0.5, 0.5))) / size
    turned = turned * np.exp(1j * rng.uniform(0, 2 * np.pi))
    square = (turned.real / rng.uniform(1, 1.6)) ** 2 + turned.imag**2
    beam = np.exp(-square / 2) + rng.uniform(0, 0.03) / (1 + square / 4) ** 2
    light = (patch / np.float32(255)) ** 2.2
    if kind != NONE:
        if size > 0.7 and rng.random() < 0.5:
            # The surface spreads some of the light, often to one side.
            beam += rng.uniform(0, 0.15) * np.exp(-(abs(turned + rng.uniform(0, 1.5)) ** 2) / rng.uniform(4, 12))
        leak = rng.uniform(0.03, 0.16)
        response = np.insert([leak, leak * rng.uniform(1.2, 3)], kind - 1, 1)
        beam *= np.exp(rng.uniform(1.6, 4.3)) * (0.05 + 0.9 * light[..., kind - 1])
        light += beam[..., None] * response
    else:
        if rng.random() < 0.5:
            paint = np.roll([rng.uniform(0.3, 0.9), *rng.uniform(0, 0.08, 2)], rng.integers(2))
            light += (rng.uniform(1.5, 6) - abs(turned + rng.uniform(0, 2))).clip(0, 1)[..., None] * (paint - light)
        if rng.random() < 0.75:
            light += beam[..., None] * np.exp(rng.uniform(-1, 2) + rng.uniform(-0.2, 0.5) * np.array([1, 0, -1]))
    image = (light.clip(0, 1) ** (1 / 2.2) * 255).astype(np.float32)
    if rng.random() < 0.5:
        # Phones sharpen the brightness, and smooth and strengthen or weaken the colours.
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        colours = cv2.GaussianBlur(image - grey[..., None], (0, 0), rng.uniform(0.3, 1)) * rng.uniform(0.6, 1.5)
        image = colours + (grey + rng.uniform(0, 0.8) * (grey - cv2.GaussianBlur(grey, (0, 0), 1)))[..., None]
    image = image.clip(0, 255).round().astype(np.uint8)
    return resaved(image, 1, rng.integers(75, 98)) if rng.random() < 0.7 else image


def examples(real, rendered, rng):
    """The rays of dots and their colours, and the rays of other spots."""
    levels = [level for image in real for _, level in pyramid(image)]
    dots, kinds, others = [], [], []
    for level in levels + [level for image, _ in rendered for _, level in pyramid(image)]:
        for image in (level, recoloured(level, rng)):
            others.append(rays(image, bright_spots(image)[:500]).astype(np.float16))
    rendered = [(image, place) for image, places in rendered for place in places]
    for n in range(DRAWN):
        image, place = rendered[rng.integers(len(rendered))]
        if rng.random() < 0.55:
            image = levels[rng.integers(len(levels))]
            place = rng.random(2) * image.shape[1::-1]
        patch = cv2.getRectSubPix(image, (SIDE, SIDE), ((place + rng.normal(0, 1.5, 2)).round() - 0.5).tolist())
        patch = drawn(recoloured(patch, rng) if rng.random() < 0.3 else patch, n % 3, rng)
        spots = bright_spots(patch)
        # A dot that is this dim cannot be told from a speck of paint.
        shows = n % 3 == NONE or patch[SIDE // 2, SIDE // 2, n % 3 - 1] >= 180
        seen = rays(patch, spots[np.abs(spots - SIDE / 2).max(1) <= 1][: int(shows)]).astype(np.float16)
        (dots if n % 3 else others).append(seen)
        kinds += [n % 3] * len(seen) * bool(n % 3)
    return torch.from_numpy(np.concatenate(dots)), torch.tensor(kinds), torch.from_numpy(np.concatenate(others))


def train(dots, kinds, others):
    """Half of a batch is dots. Of the rest, most are the spots that the network has lately found most like one."""
    torch.manual_seed(SEED)
    network, hard = Network(), others
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=STEPS, pct_start=0.1)
    for step in range(1, STEPS + 1):
        if step % (STEPS // 6) == 0 and step < 0.9 * STEPS:
            with torch.no_grad():
                odds = torch.cat([network(part)[:, 1:].amax(1) for part in others.split(1024)])
            hard = others[odds.topk(len(others) // 50).indices]
        picked = torch.randint(len(dots), (BATCH // 2,))
        rest = [pool[torch.randint(len(pool), (BATCH // share,))] for pool, share in ((hard, 3), (others, 6))]
        wanted = torch.cat([kinds[picked], torch.full((BATCH // 2,), NONE)])
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(torch.cat([dots[picked], *rest])), wanted).backward()
        optimiser.step()
        schedule.step()
    save_file(network.state_dict(), WEIGHTS)


if __name__ == "__main__":
    train(*examples(*scenes(Path(os.environ["STAIRWISE_SAMPLES"]), Path(sys.argv[1])), np.random.default_rng(SEED)))
