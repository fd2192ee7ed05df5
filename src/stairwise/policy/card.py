"""A checkpoint's `policy.json`: what the policy is, and what it was trained on. Reading it needs no torch."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import model_validator

from stairwise.design import Step
from stairwise.errors import InputError
from stairwise.policy.limits import Limits
from stairwise.policy.spec import Architecture, Signature
from stairwise.stored import Record, read_json

CARD = "policy.json"
WEIGHTS = "model.safetensors"


class Card(Record):
    """
    Attributes:
        trained_on: the setups of the training episodes, if they were tagged.
        attention: what the mask attends to, by feature name; empty without a mask.
        training: figures from the run, for people to read.
        limits: how far and how fast the demonstrations moved.
    """

    version: Literal[1] = 1
    preset: str
    size: str
    signature: Signature
    architecture: Architecture
    trained_on: list[Step]
    attention: dict[str, float]
    training: dict[str, Any]
    limits: Limits | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        signature, architecture = self.signature, self.architecture
        if architecture.execute > architecture.horizon:
            raise ValueError("execute is more than the horizon. Lower it")
        blind = (architecture.vision or architecture.needs_boxes) and not signature.cameras
        if blind or architecture.needs_boxes != bool(signature.objects):
            raise ValueError("the cameras and objects do not fit the architecture. Restore the file from a copy")
        return self


def read_card(folder: Path) -> Card:
    if not (folder / CARD).is_file():
        cause = f"has no {CARD}" if folder.is_dir() else "is not a folder" if folder.exists() else "does not exist"
        raise InputError(f"{folder}: {cause}. Give the --out folder of a `stairwise train` that has finished.")
    return read_json(Card, folder / CARD)
