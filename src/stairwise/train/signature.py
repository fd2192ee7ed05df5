"""Reading what a policy's inputs and outputs must be from its training data."""

from collections.abc import Sequence

import numpy as np

from stairwise.data.boxes import object_names
from stairwise.data.dataset import Dataset
from stairwise.data.frames import Size
from stairwise.data.keys import ACTION, ENVIRONMENT, STATE, boxes_key, short_name
from stairwise.errors import InputError
from stairwise.policy.spec import Signature
from stairwise.train.presets import Preset

_EPISODES_READ = 20


def labelled_objects(dataset: Dataset) -> tuple[str, ...]:
    """The objects that have boxes in any camera."""
    columns = (dataset.names.get(boxes_key(camera), ()) for camera in dataset.cameras)
    return tuple(dict.fromkeys(name for names in columns for name in object_names(names)))


def signature_of(dataset: Dataset, preset: Preset) -> Signature:
    episodes = [e.columns() for e in dataset.episodes[:: -(-len(dataset.episodes) // _EPISODES_READ)]]

    def rows(key: str) -> np.ndarray:
        return np.concatenate([columns[key].reshape(len(columns[key]), -1) for columns in episodes]).astype(float)

    def names(key: str) -> tuple[str, ...]:
        given, count = dataset.names.get(key, ()), episodes[0][key][0].size
        return given if len(given) == count else tuple(f"{short_name(key)}_{i}" for i in range(count))

    cameras = tuple(dataset.cameras)
    objects = labelled_objects(dataset) if preset.detector else ()
    if preset.detector:
        cameras = tuple(camera for camera in cameras if boxes_key(camera) in dataset.names)
        if not objects:
            raise InputError(f"{dataset.path}: has no boxes, which this policy needs. Try --policy bc.")
    # What a simulator knows of its objects is no input for a policy that has eyes.
    keys = [key for key in ((STATE,) if cameras else (STATE, ENVIRONMENT)) if key in episodes[0]]
    if not cameras and not keys:
        raise InputError(f"{dataset.path}: has actions but no camera and no {STATE}, so there is nothing to act on.")
    if not cameras and preset.architecture.vision:
        raise InputError(f"{dataset.path}: has no camera, which this policy needs.")
    state = {key: names(key) for key in keys}
    actions = rows(ACTION)
    return Signature(
        cameras=cameras,
        image_size=_image_size(dataset.cameras[cameras[0]], preset.pixels) if cameras else (1, 1),
        recorded_size=dataset.cameras[cameras[0]] if cameras else (0, 0),
        state=state,
        actions=names(ACTION),
        anchors=_anchors(
            actions, rows(STATE) if STATE in state else actions[:, :0], names(ACTION), state.get(STATE, ())
        ),
        objects=objects,
        fps=dataset.fps,
    )


def _image_size(native: Size, pixels: int) -> Size:
    scale = min(1, pixels / max(*native, 1))
    height, width = (max(4 * round(side * scale / 4), 32) for side in native)
    return height, width


def _anchors(
    actions: np.ndarray, state: np.ndarray, action_names: Sequence[str], state_names: Sequence[str]
) -> tuple[int | None, ...]:
    """Find actions that are targets for the state: those that stay far closer to it than to their own mean."""
    anchors: list[int | None] = []
    spread = np.abs(actions - actions.mean(0)).mean(0)
    for index, name in enumerate(action_names):
        partner = state_names.index(name) if name in state_names else index
        follows = partner < state.shape[1] and np.abs(actions[:, index] - state[:, partner]).mean() < spread[index] / 2
        anchors.append(partner if follows else None)
    # A gripper follows its command even when the arm's actions are deltas.
    moving = np.count_nonzero(np.ptp(actions, axis=0))
    return tuple(anchors) if 3 * (len(anchors) - anchors.count(None)) > moving else (None,) * len(anchors)
