"""What a policy says of itself, wherever it runs and whoever trained it. None of this needs torch."""

import hashlib
from pathlib import Path

from pydantic import NonNegativeInt, PositiveInt

from stairwise.data.keys import goal_key, image_key, short_name
from stairwise.errors import InputError
from stairwise.policy.card import WEIGHTS, Card, read_card
from stairwise.policy.interface import Guidance
from stairwise.stored import Record

_GOAL = goal_key("")


class Input(Record):
    """One array of an observation. Its shape is empty if it is not known."""

    shape: tuple[NonNegativeInt, ...] = ()
    dtype: str = "float32"

    @classmethod
    def image(cls, size: tuple[int, int]) -> "Input":
        return cls(shape=(*size, 3), dtype="uint8")

    @property
    def is_image(self) -> bool:
        return len(self.shape) == 3


class Description(Record):
    """
    Attributes:
        observation: the arrays that it needs, by key. Images have the size that they had in training.
        weights: a digest that tells two policies of the same name apart.
        card: only a Stairwise checkpoint has one.
    """

    name: str
    observation: dict[str, Input] = {}  # noqa: RUF012
    action_dim: PositiveInt | None = None
    weights: str = ""
    card: Card | None = None

    @property
    def cameras(self) -> list[str]:
        return [key for key, needed in self.observation.items() if needed.is_image and not key.startswith(_GOAL)]

    @property
    def needs_goal(self) -> bool:
        return any(key.startswith(_GOAL) for key in self.observation)

    def given(self, guidance: Guidance) -> "Description":
        """What is still needed once `guidance` has renamed the cameras and supplied any goal."""
        cameras = {short_name(key): key for key in self.cameras}
        moved = {}
        for now, trained in guidance.rename.items():
            moved[cameras.get(short_name(trained), trained)] = image_key(short_name(now))
            moved[goal_key(trained)] = goal_key(now)
        left = {
            key: needed for key, needed in self.observation.items() if not (guidance.goal and key.startswith(_GOAL))
        }
        return self.model_copy(update={"observation": {moved.get(key, key): left[key] for key in left}})


def describe_checkpoint(folder: Path) -> Description:
    card = read_card(folder)
    if not (folder / WEIGHTS).is_file():
        raise InputError(f"{folder / WEIGHTS}: is missing. Copy the whole checkpoint again.")
    signature, vision = card.signature, card.architecture.vision
    images = [*signature.cameras, *(map(goal_key, signature.cameras) if vision and vision.goal else ())]
    observation = {key: Input(shape=(len(names),)) for key, names in signature.state.items()}
    return Description(
        name=folder.resolve().name,
        observation=observation | dict.fromkeys(images, Input.image(signature.recorded_size)),
        action_dim=len(signature.actions),
        weights=digest_of_weights(folder / WEIGHTS),
        card=card,
    )


def digest_of_weights(*files: Path) -> str:
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as weights:
            hashlib.file_digest(weights, lambda: digest)
    return digest.hexdigest()[:24]
