"""Checking an observation against a checkpoint, and turning it into one step of network input."""

from contextlib import suppress
from typing import Any

import numpy as np

from stairwise.data.frames import as_rgb, resize
from stairwise.data.keys import TARGET, TASK, box_key, goal_key
from stairwise.errors import InputError, gist, listing
from stairwise.policy.interface import Detector, Guidance, Observation
from stairwise.policy.model import Model


def read_observation(model: Model, observation: Observation, guidance: Guidance) -> dict[str, np.ndarray]:
    """`state`, and whichever the model needs of `images`, `goal`, `text`, `roles` and `given`.

    `given` is the target's box in each camera, or NaN where the model's own detector is to find it.
    """
    signature, vision = model.signature, model.architecture.vision
    observed = guidance.applied_to(observation, signature.cameras)
    if missing := [key for key in (*signature.state, *signature.cameras) if key not in observed]:
        raise InputError(
            f"The policy needs {listing(missing)}, but the observation has {listing(observation)}. "
            "If a camera has another name now, use --rename."
        )
    vectors = (_vector(observed[key], key, names) for key, names in signature.state.items())
    step = {"state": np.concatenate([np.empty(0, np.float32), *vectors])}
    views = [_image(observed, key) for key in signature.cameras]
    target = observed.get(TARGET) or (signature.targets[0] if len(signature.targets) == 1 else "")
    if views:
        step["images"] = np.stack([resize(view, signature.image_size) for view in views])
    if signature.objects:
        step |= _boxes(model, observed, views, target, guidance.detector)
    if vision and vision.goal:
        if missing := [goal_key(key) for key in signature.cameras if goal_key(key) not in observed]:
            raise InputError(
                f"The policy needs a goal image: pass --goal, or put {listing(missing)} in the observation."
            )
        step["goal"] = np.stack(
            [resize(_image(observed, goal_key(k)), signature.image_size) for k in signature.cameras]
        )
    if model.text:
        task = observed.get(TASK) or signature.instructions.get(target)
        if not task:
            known = listing(filter(None, signature.instructions))
            raise InputError(f"The policy needs an instruction: pass --task, or --target with one of {known}.")
        step["text"] = model.text.embed(str(task))
    return step


def _vector(value: Any, key: str, names: tuple[str, ...]) -> np.ndarray:
    with suppress(TypeError, ValueError):
        value = np.asarray(value, np.float32).ravel()
        if len(value) == len(names) and np.isfinite(value).all():
            return value
    raise InputError(f"{key} must be {len(names)} finite numbers ({listing(names)}), not {value!s:.200}.")


def _image(observed: Observation, key: str) -> np.ndarray:
    try:
        return as_rgb(np.asarray(observed[key]))
    except (TypeError, ValueError) as error:
        raise InputError(f"{key}: {gist(error)}.") from None


def _boxes(
    model: Model, observed: Observation, views: list[np.ndarray], target: str, detector: Detector | None
) -> dict[str, np.ndarray]:
    signature = model.signature
    keys = [box_key(camera) for camera in signature.cameras]
    given = np.full((len(views), 6), np.nan, np.float32)
    if signature.targets and any(key in observed for key in keys):
        given[:] = [_as_fractions(observed.get(key), view, key) for key, view in zip(keys, views, strict=True)]
    elif signature.targets and detector and target:
        given[:] = [_as_fractions(detector.detect(view, target), view, "The detector's box") for view in views]
    elif signature.targets and target not in signature.targets:
        told = f"does not know the target {target!r}" if target else "needs a target"
        raise InputError(
            f"The policy {told}: pass --target with one of {listing(signature.targets)}, "
            f"or put {listing(keys)} in the observation."
        )
    # Where the box is given, any class will do for the detector's unused answer.
    roles = signature.roles(target if target in signature.targets else signature.objects[0])
    return {"given": given, "roles": np.array([signature.objects.index(name) for name in roles])}


def _as_fractions(box: Any, image: np.ndarray, source: str) -> np.ndarray:
    """Six numbers from (left, top, right, bottom) in pixels, with the centre for a centroid. None is unseen."""
    edges = np.zeros(4) if box is None else _vector(box, source, ("left", "top", "right", "bottom"))
    edges = (edges / ([image.shape[1], image.shape[0]] * 2)).clip(0, 1)
    return np.append(edges, (edges[:2] + edges[2:]) / 2) * (edges[2:] > edges[:2]).all()
