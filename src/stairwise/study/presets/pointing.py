"""The bounding-box paper's experiments (its sections V-B to V-D), seen by a camera on the gripper, as there."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice, product
from typing import Any

from stairwise.design import Factor, FactorSpace, Plan, Step
from stairwise.sim.catalogue import ROOMS, classes_of, group_of
from stairwise.study.cells import Cell, Contrast, Study, titled
from stairwise.study.work import Recording, Training, Trying

_TASKS = ("dispose", "fetch", "press", "pour")
_GUIDANCE = {"box": "bbox-dp", "keypoint": "keypoint-dp", "text": "text-dp"}
_LOOK_ALIKES = ("shape", "texture")
_FEWEST_DEMOS = 50
_SEEDS = (4, 5, 6)
"""Seed 1 was used for tuning."""

_DETECTOR_ROOMS = (*ROOMS["training"], *(f"room-{number}" for number in range(101, 126)))
"""The paper's detector was pre-trained on the web's pictures. Ours starts from nothing, so it is shown more rooms."""


@dataclass(frozen=True)
class _Scale:
    """
    Attributes:
        demos: of each object.
        glimpses: episodes of each class in the detector's data, of which every `stride`th frame is kept.
        episodes: of each test.
    """

    demos: int
    glimpses: int
    stride: int
    size: int
    episodes: int
    detector: dict[str, Any]
    policy: dict[str, Any]


_FULL = _Scale(100, 100, 4, 224, 160, {"size": "full", "detector_steps": 20_000}, {"size": "full"})
_REDUCED = _Scale(20, 24, 4, 96, 32, {"detector_steps": 3600}, {"steps": 2000, "execute": 1})
_REDUCED_POUR = replace(_REDUCED, glimpses=48, detector={"detector_steps": 7200})
"""From above, a flask is hard to tell from a bottle."""

_TURNS = {"fetch": 1, "press": 1, "pour": 2}
"""The reduced grid has each of these tasks on one seed in three."""


def instructions(full: bool) -> Study:
    def cells(seed: int) -> Iterator[Cell]:
        for task, guidance in product(_TASKS, _GUIDANCE):
            if full or task == "dispose" or (guidance == "box" and seed % 3 == _TURNS[task]):
                scale = _FULL if full else _REDUCED_POUR if task == "pour" else _REDUCED
                yield from _instructed(task, guidance, scale, seed)

    unseen, seen = ({"guidance": "box", "task": "dispose", "objects": objects} for objects in ("unseen", "seen"))
    return Study(
        "instructions",
        cells,
        _SEEDS,
        "Boxes score 0.88 to 0.95, keypoints 0.57 to 0.85, and text, on seen objects only, 0.40 to 0.63. With boxes "
        "the whole task is done in 87% to 92% of trials, on seen and unseen objects.",
        tuple(Contrast(box, box | {"guidance": other}) for box in (unseen, seen) for other in ("keypoint", "text")),
    )


def _instructed(task: str, guidance: str, scale: _Scale, seed: int) -> Iterator[Cell]:
    sets = classes_of(task)
    data = _demonstrations(task, sets["training"], scale.demos, scale, seed)
    detector = None if guidance == "text" else _detector(task, scale, seed)
    options = scale.policy | {"policy": _GUIDANCE[guidance]}
    policy = Training(titled(seed, task, guidance), data, options, detector=detector)
    for oracle, objects, kind in product((False, True), ("seen", "unseen"), _LOOK_ALIKES):
        if not oracle or (guidance == "box" and objects == "unseen"):
            space = _test(task, sets["training" if objects == "seen" else "held-out"], [kind])
            name = f"{guidance} (oracle)" if oracle else guidance
            trials = Trying(titled(seed, task, name, objects, kind), policy, space, scale.episodes, seed, oracle=oracle)
            yield Cell({"task": task, "guidance": name, "objects": objects, "look-alikes": kind}, seed, trials)


def objects_law(full: bool) -> Study:
    scale, task = _FULL if full else _REDUCED, "dispose"

    def cells(seed: int) -> Iterator[Cell]:
        for choice, objects, demos in _object_sets(task, full, scale.demos, random.Random(seed)):
            data = _demonstrations(task, objects, demos, scale, seed)
            title = titled(seed, task, f"{len(objects)} objects {choice}", f"{demos} each")
            # A cell of the reduced grid cannot afford an image encoder, so its policy reads the box's numbers alone.
            options = scale.policy | {"policy": "bbox-dp"} if full else {"policy": "objects", "steps": 1500}
            policy = Training(title, data, options, detector=_detector(task, scale, seed))
            space = _test(task, classes_of(task)["held-out"], ["mixed"])
            labels = {"objects": str(len(objects)), "demos each": str(demos), "chosen": choice}
            yield Cell(labels, seed, Trying(title, policy, space, 80, seed))

    return Study(
        "objects-law",
        cells,
        _SEEDS[:1] if full else _SEEDS,
        "The gap to a perfect score on unseen objects falls as a power of the number of training objects, and is near "
        "15% at 16 objects. Objects of many shapes teach more than as many of one shape.",
        () if full else (Contrast({"chosen": "from all groups"}, {"chosen": "from one group"}),),
        law="objects",
        law_of={"chosen": "at random", "demos each": str(scale.demos)},
    )


def _object_sets(task: str, full: bool, demos: int, rng: random.Random) -> Iterator[tuple[str, Sequence[str], int]]:
    """How the objects were chosen, which they are, and the demonstrations of each."""
    sets = classes_of(task)
    for count in (1, 2, 4, 8, 16):
        drawn: dict[tuple[str, ...], None] = {}
        while len(drawn) < (5 if full and count < 16 else 1):
            drawn[tuple(sorted(rng.sample(sets["training"], count)))] = None
        for objects in drawn:
            # The paper says "more than 50", but its count of 76 policies takes in those with exactly 50.
            shares = [2**-n for n in range(6) if count * demos * 2**-n >= _FEWEST_DEMOS] if full else [1]
            yield from (("at random", objects, math.ceil(demos * share)) for share in shares)
    if not full:
        pool = rng.sample(sets["training"] + sets["extra"], 32)
        groups = [[name for name in pool if group_of(name) == group] for group in dict.fromkeys(map(group_of, pool))]
        yield "from one group", sorted(groups[0]), demos
        yield "from all groups", sorted(name for group in groups for name in group[:2]), demos


def _demonstrations(task: str, objects: Sequence[str], each: int, scale: _Scale, seed: int) -> Recording:
    plan = _in_rooms(task, objects, each, ROOMS["training"])
    return Recording(titled(seed, task, f"{len(objects)} objects"), plan, seed, scale.size, ("hand",))


def _detector(task: str, scale: _Scale, seed: int) -> Training:
    """It learns the held-out objects too, from frames of its own. It never sees a held-out room."""
    sets, title = classes_of(task), titled(seed, task, "the detector")
    plan = _in_rooms(task, sets["training"] + sets["held-out"], scale.glimpses, _DETECTOR_ROOMS)
    frames = Recording(title, plan, seed + 2**32, scale.size, ("hand",), scale.stride)
    return Training(title, frames, scale.detector | {"policy": "objects", "steps": 1, "seed": seed})


def _in_rooms(task: str, objects: Sequence[str], each: int, rooms: tuple[str, ...]) -> Plan:
    space, turns = FactorSpace(task, (Factor("target_object", tuple(objects)), Factor("room", rooms))), cycle(rooms)
    steps = (Step({"target_object": name, "room": room}, 1) for name in objects for room in islice(turns, each))
    return Plan(space, "custom", tuple(steps))


def _test(task: str, objects: Sequence[str], look_alikes: Sequence[str]) -> FactorSpace:
    values = {"target_object": objects, "room": ROOMS["held-out"], "look_alikes": look_alikes}
    return FactorSpace(task, tuple(Factor(name, tuple(own)) for name, own in values.items()))
