"""A task that takes seconds to learn: say how far the red, or the named, square is from the blue one."""

import numpy as np

from stairwise.data.boxes import column_names
from stairwise.data.dataset import Dataset, Episode
from stairwise.data.frames import StoredImages

CAMERA, SIDE = "observation.images.top", 32
COLOURS = {"red": (220, 30, 30), "green": (30, 200, 30), "hand": (30, 30, 220)}


def scene(rng):
    """An image with three squares, and their boxes in pixels."""
    while True:
        corners = rng.integers(2, SIDE - 8, (3, 2))
        if np.abs(corners - np.roll(corners, 1, 0)).max(1).min() > 7:
            break
    image = np.full((SIDE, SIDE, 3), 128, np.uint8)
    for (x, y), colour in zip(corners, COLOURS.values(), strict=True):
        image[y : y + 6, x : x + 6] = colour
    return image, dict(zip(COLOURS, np.hstack([corners, corners + 6]), strict=True))


def centre(box):
    return (box[:2] + box[2:]) / 2 / SIDE


def reach(boxes, target):
    return centre(boxes[target]) - centre(boxes["hand"])


def squares(folder, episodes=300, named=False, camera=CAMERA, seed=0):
    """The dataset, held in memory. `folder` only gives it a path, and the frame cache something to watch."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, made, boxes_key = np.random.default_rng(seed), [], "boxes." + camera.rpartition(".")[2]
    for number in range(episodes):
        image, boxes = scene(rng)
        target = list(COLOURS)[number % 2 * named]
        row = {
            "action": reach(boxes, target),
            "observation.state": rng.normal(size=3),
            boxes_key: np.concatenate([[*box / SIDE, *centre(box)] for box in boxes.values()]),
        }
        columns = {key: np.float32([value] * 2) for key, value in row.items()}
        texts = {"task": f"point at the {target} square"} | ({"target": target} if named else {})
        columns |= {key: np.array([text] * 2, object) for key, text in texts.items()}
        frames = StoredImages(folder, (seed, number), np.stack([image] * 2).view)
        made.append(Episode(number, 2, folder, columns.copy, {camera: frames}))
    return Dataset(folder, "memory", 10, {camera: (SIDE, SIDE)}, made, {boxes_key: column_names(list(COLOURS))})


def vectors(folder, actions, states, names=None):
    """A dataset with no camera, from (episodes, frames, ...) arrays."""
    folder.mkdir(parents=True, exist_ok=True)
    episodes = [
        Episode(
            number, len(action), folder, {"action": np.float32(action), "observation.state": np.float32(state)}.copy, {}
        )
        for number, (action, state) in enumerate(zip(actions, states, strict=True))
    ]
    return Dataset(folder, "memory", 10, {}, episodes, names or {})


def observe(rng, target="red"):
    """A fresh observation that tells any policy what it needs, with the right action and the boxes."""
    image, boxes = scene(rng)
    observation = {CAMERA: image, "observation.state": rng.normal(size=3), "goal.top": image, "target": target}
    return observation | {"task": f"point at the {target} square"}, reach(boxes, target), boxes


def error_of(policy, targets=("red",), count=30):
    """The median error on fresh scenes. Never moving gives about 0.3."""
    rng, errors = np.random.default_rng(99), []
    for number in range(count):
        observation, truth, _ = observe(rng, targets[number % len(targets)])
        policy.reset()
        errors.append(np.abs(policy.act(observation)[0] - truth).mean())
    return np.median(errors)
