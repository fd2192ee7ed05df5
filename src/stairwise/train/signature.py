"""Reading what a policy's inputs and outputs must be from its training data."""

from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from stairwise.console import say
from stairwise.data.boxes import object_names
from stairwise.data.dataset import Dataset, first_text
from stairwise.data.frames import Size
from stairwise.data.keys import ACTION, ENVIRONMENT, STATE, TARGET, TASK, boxes_key, short_name
from stairwise.data.matching import dimension_names, misfit
from stairwise.data.poses import pose_starts
from stairwise.errors import InputError, choose, listing
from stairwise.policy.spec import Signature
from stairwise.train.presets import Preset

_EPISODES_READ = 20
_FEWEST_PIXELS = 32


def labelled_objects(dataset: Dataset) -> tuple[str, ...]:
    """The objects that have boxes in any camera."""
    columns = (dataset.names.get(boxes_key(camera), ()) for camera in dataset.cameras)
    return tuple(dict.fromkeys(name for names in columns for name in object_names(names)))


def signature_of(
    datasets: Sequence[Dataset], preset: Preset, state_keys: Sequence[str] | None = None, target: str | None = None
) -> Signature:
    """The first dataset decides the inputs and outputs, and all of them the objects and targets.

    Args:
        state_keys: the columns that make up the state. By default it is the robot's own.
        target: the object to mark, where the episodes name none.
    """
    dataset, architecture = datasets[0], preset.architecture
    glance, cameras, objects = _Glance(dataset), tuple(dataset.cameras), tuple[str, ...]()
    if architecture.needs_boxes:
        if not labelled_objects(dataset):
            fix = "Add them with `stairwise label`, or try --policy diffusion"
            raise InputError(f"{dataset.path}: has no boxes, which this policy needs. {fix}.")
        objects = tuple(dict.fromkeys(name for own in datasets for name in labelled_objects(own)))
        if not architecture.vision and (bare := [key for key in cameras if boxes_key(key) not in dataset.names]):
            say(f"Left out {listing(bare)}: this policy sees only boxes, and there are none for it.")
            cameras = tuple(camera for camera in cameras if camera not in bare)
    # What a simulator knows of its objects is no input for a policy that has eyes.
    usual = [key for key in ((STATE,) if cameras else (STATE, ENVIRONMENT)) if key in glance.numeric]
    columns = {key: key for key in glance.numeric if key != ACTION}
    keys = [choose(columns, key, f"state column of {dataset.path}") for key in dict.fromkeys(state_keys or usual)]
    if not cameras and not (keys and architecture.state):
        raise InputError(f"{dataset.path}: gives this policy no camera and no {STATE}, so there is nothing to act on.")
    if not cameras and architecture.vision:
        raise InputError(f"{dataset.path}: has no camera, which this policy needs. Try --policy diffusion.")
    state = {key: glance.names(key) for key in keys}
    anchors, poses = glance.relations(keys)
    if not architecture.state and not poses and set(anchors) == {None}:
        state = {}
    instructions = _instructions(datasets) if objects or (architecture.vision and architecture.vision.text) else {}
    targets = [name for name in instructions if name] if objects else []
    if objects and not targets and (target or (architecture.vision and architecture.vision.mark)):
        targets = [target or objects[0]]
    if unknown := [name for name in targets if name not in objects]:
        raise InputError(f"{dataset.path}: has no boxes for the target {unknown[0]!r}, only for {listing(objects)}.")
    native = dataset.cameras[cameras[0]] if cameras else (0, 0)
    return Signature(
        cameras=cameras,
        image_size=_image_size(native, preset),
        recorded_size=native,
        state=state,
        actions=glance.names(ACTION),
        anchors=anchors,
        poses=poses,
        objects=objects,
        unlabelled=tuple(key for key in cameras if objects and boxes_key(key) not in dataset.names),
        targets=tuple(name for name in objects if name in targets),
        instructions=instructions,
        action_kind=glance.action_kind(),
        action_spread=tuple(glance.rows(ACTION).std(0).tolist()),
        fps=dataset.fps,
    )


def continued(
    old: Signature, datasets: Sequence[Dataset], preset: Preset, target: str | None, source: str
) -> Signature:
    """The signature of a checkpoint that is fine-tuned: its own shape, under the new data's names."""
    check_fit(datasets[0], old, source)
    new = signature_of(datasets, preset, list(old.state), target or (old.targets[0] if old.targets else None))
    if len(new.cameras) != len(old.cameras) or not set(new.objects) <= set(old.objects):
        has = f"the cameras {listing(old.cameras)}" + (
            f" and the objects {listing(old.objects)}" if old.objects else ""
        )
        raise InputError(f"{datasets[0].path} does not fit {source}, which has {has}. See --cameras.")
    if not set(new.targets) <= set(old.targets):
        raise InputError(f"{source} acts on {listing(old.targets)}, not on {listing(new.targets)}. Train it anew.")
    stand_ins = dict(
        zip(*([k for k in a.cameras if k not in b.cameras] for a, b in ((old, new), (new, old))), strict=True)
    )
    for before, now in stand_ins.items():
        say(f"Camera {short_name(now)} takes the place of {short_name(before)} in {source}. See --rename.")
    changed: dict[str, object] = {
        "cameras": tuple(stand_ins.get(key, key) for key in old.cameras),
        "state": new.state if old.state else {},
    }
    changed["unlabelled"] = new.unlabelled
    changed |= {"actions": new.actions, "recorded_size": new.recorded_size, "fps": new.fps}
    return old.model_copy(update=changed | {"instructions": old.instructions | new.instructions})


def with_detector_of(own: Signature, lender: Signature, source: str) -> Signature:
    """The signature of a policy that borrows `source`'s detector, and with it the image size and the targets."""
    if not (own.objects and lender.objects):
        raise InputError(f"{source} has no detector." if own.objects else "This policy has no use for --detector-from.")
    if unseen := [key for key in own.cameras if key not in (*own.unlabelled, *lender.cameras)]:
        raise InputError(f"The detector of {source} has never seen {listing(unseen)}. See --rename and --cameras.")
    if unknown := [name for name in own.objects if name not in (*own.targets, *lender.objects)]:
        raise InputError(f"The detector of {source} does not know {listing(unknown)}, only {listing(lender.objects)}.")
    # Only a policy whose episodes name their targets can be told another.
    more = tuple(name for name in lender.targets if name not in own.objects and any(own.instructions))
    return own.model_copy(
        update={"objects": own.objects + more, "targets": own.targets + more, "image_size": lender.image_size}
    )


def check_fit(dataset: Dataset, signature: Signature, source: str) -> None:
    """Refuse a dataset whose actions or state mean something else than `signature`'s, which came from `source`."""
    glance = _Glance(dataset)

    def refuse(cause: str) -> NoReturn:
        raise InputError(f"{dataset.path} does not fit {source}: {cause}.")

    for key, names in {ACTION: signature.actions, **signature.state}.items():
        own = glance.names(key) if key in glance.numeric else ()
        optional = key != ACTION and signature.action_kind == "deltas"
        fix = "Train both with --state none" if optional else "Convert one of them to match the other"
        if cause := misfit(key, own, names):
            refuse(f"{cause}. {fix}")
    kind = glance.action_kind()
    if kind and signature.action_kind and kind != signature.action_kind:
        refuse(f"its actions are {kind}, not {signature.action_kind}. Convert one of them")
    spreads = np.array([glance.rows(ACTION).std(0), signature.action_spread])
    moving = spreads[:, (spreads > 0).all(0)]
    if moving.size and not 0.1 < (ratio := np.median(moving[0] / moving[1])) < 10:
        refuse(f"its actions are {ratio:.2g} times as large. Put them in the same units")


class _Glance:
    """A few of a dataset's episodes, evenly spread."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._episodes = [e.columns() for e in dataset.episodes[:: -(-len(dataset.episodes) // _EPISODES_READ)]]
        self.numeric = [key for key, rows in self._episodes[0].items() if rows.dtype != object]

    def rows(self, key: str) -> np.ndarray:
        return np.concatenate([columns[key].reshape(len(columns[key]), -1) for columns in self._episodes]).astype(float)

    def names(self, key: str) -> tuple[str, ...]:
        return dimension_names(self._dataset, key, self._episodes[0][key][0].size)

    def action_kind(self) -> str | None:
        """In words, or None if there is no state to tell it by."""
        if STATE not in self.numeric:
            return None
        anchors, poses = self.relations([STATE])
        return "tool poses" if poses else "deltas" if set(anchors) == {None} else "targets for the state"

    def relations(self, keys: Sequence[str]) -> tuple[tuple[int | None, ...], tuple[tuple[int, int], ...]]:
        """A signature's `anchors` and `poses`, for a state made of these columns."""
        actions, action_names = self.rows(ACTION), self.names(ACTION)
        state = np.hstack([actions[:, :0], *map(self.rows, keys)])
        state_names = [name for key in keys for name in self.names(key)]
        starts = pose_starts(action_names), pose_starts(state_names)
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


def _instructions(datasets: Sequence[Dataset]) -> dict[str, str]:
    """Each target's task text, where it always has the same one."""
    texts: dict[str, set[str]] = {}
    for columns in (episode.columns() for dataset in datasets for episode in dataset.episodes):
        texts.setdefault(first_text(columns, TARGET), set()).add(first_text(columns, TASK))
    return {target: own.pop() if len(own) == 1 else "" for target, own in texts.items()}


def _image_size(native: Size, preset: Preset) -> Size:
    scale = min(1, preset.pixels / max(*native, 1))
    sides = (preset.pixels if preset.square else 4 * round(side * scale / 4) for side in native)
    height, width = (max(side, _FEWEST_PIXELS) for side in sides)
    return height, width
