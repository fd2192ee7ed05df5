"""`python docs/make_task_images.py`: redraw the simulator page's pictures."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from stairwise.data.frames import resize
from stairwise.sim import TASKS, Expert, TabletopEnv, draw_factors

IMAGES, SIZE = Path(__file__).parent / "images", (240, 300)
STEPS = {"press": 4, "pour": 80, "scoop": 80}


def portrait(task, seed):
    """The expert at work in a drawn setup."""
    env = TabletopEnv(task, cameras=(), render_mode="rgb_array", render_size=(2 * SIZE[0], 2 * SIZE[1]))
    setup = draw_factors(task, 1, seed).sample(1, 0)[0]
    env.reset(seed=seed, options={"setup": setup})
    for _ in range(STEPS.get(task, 15)):
        if any(env.advance(Expert(env).action())):
            break
    picture = Image.fromarray(resize(env.render(), SIZE))
    ImageDraw.Draw(picture).text((8, 6), task, font_size=18, stroke_width=2, stroke_fill="black")
    return np.asarray(picture)


def hand_view(task, seed):
    """What the hand camera sees at the start, enlarged."""
    env = TabletopEnv(task, 96, ("hand",))
    setup = draw_factors(task, 1, seed, ["target_object", "room"]).sample(1, 0)[0]
    return env.reset(seed=seed, options={"setup": setup})[0]["observation.images.hand"].repeat(3, 0).repeat(3, 1)


portraits = [portrait(task, seed) for seed, task in enumerate(TASKS.own)]
Image.fromarray(np.vstack([np.hstack(portraits[:4]), np.hstack(portraits[4:])])).save(IMAGES / "tasks.webp", quality=85)
views = [hand_view(task, seed) for seed, task in enumerate(("dispose", "fetch", "pour", "press"))]
Image.fromarray(np.hstack(views)).save(IMAGES / "hand-camera.webp", lossless=True)
