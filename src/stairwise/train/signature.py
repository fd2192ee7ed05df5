"""Reading what a policy's inputs and outputs must be from its training data."""

from collections.abc import Sequence

import numpy as np

from stairwise.data.boxes import object_names
from stairwise.data.dataset import Dataset
from stairwise.data.frames import Size
from stairwise.data.keys import ACTION, ENVIRONMENT, STATE, TARGET, TASK, boxes_key, short_name
from stairwise.data.poses import POSE_FIELDS
from stairwise.errors import InputError, choose, listing
from stairwise.policy.spec import Signature
from stairwise.train.presets import Preset

_EPISODES_READ = 20


def labelled_objects(dataset: Dataset) -> tuple[str, ...]:
    """The objects that have boxes in any camera."""
    columns = (dataset.names.get(boxes_key(camera), ()) for camera in dataset.cameras)
    return tuple(dict.fromkeys(name for names in columns for name in object_names(names)))


def signature_of(
    dataset: Dataset, preset: Preset, state_keys: Sequence[str] | None = None, target: str | None = None
) -> Signature:
    """
    Args:
        state_keys: the columns that make up the state. By default it is the robot's own.
        target: the object to mark, where the episodes name none.
    """
    glance, architecture = _Glance(dataset), preset.architecture
    cameras, objects = tuple(dataset.cameras), labelled_objects(dataset) if architecture.needs_boxes else ()
    if architecture.needs_boxes and not objects:
        raise InputError(f"{dataset.path}: has no boxes, which this policy needs. Try --policy diffusion.")
    if architecture.needs_boxes:
        cameras = tuple(camera for camera in cameras if boxes_key(camera) in dataset.names)
    # What a simulator knows of its objects is no input for a policy that has eyes.
    usual = [key for key in ((STATE,) if cameras else (STATE, ENVIRONMENT)) if key in glance.numeric]
    keys = [choose(glance.numeric, key, f"column of {dataset.path}") for key in state_keys or usual]
    if not cameras and not (keys and architecture.state):
        raise InputError(f"{dataset.path}: gives this policy no camera and no {STATE}, so there is nothing to act on.")
    if not cameras and architecture.vision:
        raise InputError(f"{dataset.path}: has no camera, which this policy needs. Try --policy diffusion.")
    state = {key: glance.names(key) for key in keys}
    anchors, poses = glance.relations(keys)
    if not architecture.state and not poses and set(anchors) == {None}:
        state = {}
    instructions = _instructions(dataset) if objects or (architecture.vision and architecture.vision.text) else {}
    targets = [name for name in instructions if name] if objects else []
    if objects and not targets and (target or (architecture.vision and architecture.vision.mark)):
        targets = [target or objects[0]]
    if unknown := [name for name in targets if name not in objects]:
        raise InputError(f"{dataset.path}: has no boxes for the target {unknown[0]!r}, only for {listing(objects)}.")
    native = dataset.cameras[cameras[0]] if cameras else (0, 0)
    return Signature(
        cameras=cameras,
        image_size=(preset.pixels, preset.pixels) if preset.square else _image_size(native, preset.pixels),
        recorded_size=native,
        state=state,
        actions=glance.names(ACTION),
        anchors=anchors,
        poses=poses,
        objects=objects,
        targets=tuple(name for name in objects if name in targets),
        instructions=instructions,
        fps=dataset.fps,
    )


def check_fit(dataset: Dataset, signature: Signature, source: str, like: Dataset | None = None) -> None:
    """Refuse a dataset whose actions or state mean something else than `signature`'s, which came from `source`."""
    glance = _Glance(dataset)
    mismatch = f"{dataset.path} does not fit {source}:"
    for key, names in {ACTION: signature.actions, **signature.state}.items():
        own = glance.names(key) if key in glance.numeric else ()
        fix = "Convert one of them to the other's action space." if key == ACTION else "Try --state none."
        if len(own) != len(names):
            raise InputError(f"{mismatch} its {key} has {len(own)} dimensions, not {len(names)}. {fix}")
        if own != names and sorted(own) == sorted(names):
            raise InputError(f"{mismatch} its {key} is in another order: {listing(own)}, not {listing(names)}. {fix}")
    if signature.state:
        kinds = _kind(*glance.relations(list(signature.state))), _kind(signature.anchors, signature.poses)
        if kinds[0] != kinds[1]:
            raise InputError(f"{mismatch} its actions are {kinds[0]}, not {kinds[1]}. Convert one of them.")
    if like:
        spreads = np.array([own.rows(ACTION).std(0) for own in (glance, _Glance(like))])
        moving = spreads[:, (spreads > 0).all(0)]
        if moving.size and not 0.1 < (ratio := np.median(moving[0] / moving[1])) < 10:
            raise InputError(f"{mismatch} its actions are {ratio:.2g} times as large. Put them in the same units.")


def _kind(anchors: Sequence[int | None], poses: Sequence[object]) -> str:
    return "tool poses" if poses else "deltas" if set(anchors) == {None} else "targets for the state"


class _Glance:
    """A few of a dataset's episodes, evenly spread."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._episodes = [e.columns() for e in dataset.episodes[:: -(-len(dataset.episodes) // _EPISODES_READ)]]
        self.numeric = {key: key for key, rows in self._episodes[0].items() if rows.dtype != object}

    def rows(self, key: str) -> np.ndarray:
        return np.concatenate([columns[key].reshape(len(columns[key]), -1) for columns in self._episodes]).astype(float)

    def names(self, key: str) -> tuple[str, ...]:
        given, count = self._dataset.names.get(key, ()), self._episodes[0][key][0].size
        return given if len(given) == count else tuple(f"{short_name(key)}_{i}" for i in range(count))

    def relations(self, keys: Sequence[str]) -> tuple[tuple[int | None, ...], tuple[tuple[int, int], ...]]:
        """A signature's `anchors` and `poses`, for a state made of these columns."""
        actions, action_names = self.rows(ACTION), self.names(ACTION)
        state = np.hstack([actions[:, :0], *map(self.rows, keys)])
        state_names = [name for key in keys for name in self.names(key)]
        starts = _pose_starts(action_names), _pose_starts(state_names)
        if poses := tuple((start, starts[1][robot]) for robot, start in starts[0].items() if robot in starts[1]):
            return (None,) * len(action_names), poses
        # A target stays far closer to its part of the state than to its own mean.
        anchors: list[int | None] = []
        spread = np.abs(actions - actions.mean(0)).mean(0)
        for index, name in enumerate(action_names):
            partner = state_names.index(name) if name in state_names else index
            gap = np.abs(actions[:, index] - state[:, partner]).mean() if partner < state.shape[1] else np.inf
            anchors.append(partner if gap < spread[index] / 2 else None)
        # A gripper follows its command even when the arm's actions are deltas.
        enough = 3 * (len(anchors) - anchors.count(None)) > np.count_nonzero(np.ptp(actions, axis=0))
        return (tuple(anchors) if enough else (None,) * len(anchors)), ()


def _pose_starts(names: Sequence[str]) -> dict[str, int]:
    """Where each run of names such as robot0_x … robot0_r12 starts, by its prefix."""
    fields = POSE_FIELDS[:-1]
    runs = ((name.removesuffix("x"), start) for start, name in enumerate(names))
    return {prefix: i for prefix, i in runs if list(names[i : i + len(fields)]) == [prefix + field for field in fields]}


def _instructions(dataset: Dataset) -> dict[str, str]:
    """Each target's task text, where it always has the same one."""
    texts: dict[str, set[str]] = {}
    for episode in dataset.episodes:
        columns = episode.columns()
        target, task = (columns[k][0] if k in columns and columns[k].dtype == object else "" for k in (TARGET, TASK))
        texts.setdefault(target, set()).add(task)
    return {target: own.pop() if len(own) == 1 else "" for target, own in texts.items()}


def _image_size(native: Size, pixels: int) -> Size:
    scale = min(1, pixels / max(*native, 1))
    height, width = (max(4 * round(side * scale / 4), 32) for side in native)
    return height, width
