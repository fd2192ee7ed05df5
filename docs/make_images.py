"""`python docs/make_images.py out/demo`: redraw the manual's pictures of the simulator from a finished demo."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from stairwise.data.frames import resize
from stairwise.design import Coverage, load_factors, make_plan
from stairwise.policy.checkpoint import load_policy
from stairwise.report.grids import coverage_picture
from stairwise.sim import TabletopEnv, draw_factors

IMAGES, SIZE = Path(__file__).parent / "images", (240, 300)


def film(task, setup, seed, policy):
    env = TabletopEnv(task, render_mode="rgb_array", render_size=(2 * SIZE[0], 2 * SIZE[1]))
    observation, over = env.reset(seed=seed, options={"setup": setup})[0], False
    policy.reset()
    while not over:
        yield resize(env.render(), SIZE)
        observation, _, *ends, _ = env.step(policy.act(observation)[0])
        over = any(ends)
    yield resize(env.render(), SIZE)


demo = Path(sys.argv[1])
space, policy = load_factors(demo / "factors.yaml"), load_policy(demo / "checkpoints/stair")
films = [list(film(space.task, setup, seed, policy)) for seed, setup in enumerate(space.sample(3, "readme"))]
times = range(max(map(len, films)) + 8)
first, *rest = (Image.fromarray(np.hstack([own[min(time, len(own) - 1)] for own in films])) for time in times)
first.save(IMAGES / "rollout.webp", save_all=True, append_images=rest, duration=100, quality=75)

plan = make_plan(draw_factors("pick-place", 4, names=["object_position", "table_texture", "lighting"]), "stair", 100)
(IMAGES / "coverage.svg").write_text(
    coverage_picture(Coverage(plan.steps, plan.space), "Stair, three factors of four values")
)
