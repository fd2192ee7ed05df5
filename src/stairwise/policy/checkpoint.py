"""Checkpoints: a folder of JSON and safetensors that loads from its path alone. Nothing is pickled."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from stairwise.errors import InputError, gist
from stairwise.files import atomic, write_text
from stairwise.policy.card import CARD, WEIGHTS, Card, read_card
from stairwise.policy.devices import pick_device
from stairwise.policy.interface import Guidance
from stairwise.policy.learned import LearnedPolicy
from stairwise.policy.model import Model
from stairwise.policy.text import TextEncoder

_TEXT = "text"


def save_tensors(tensors: dict[str, Tensor], path: Path, notes: dict[str, str] | None = None) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(save({key: value.detach().cpu().contiguous() for key, value in tensors.items()}, notes))


def save_checkpoint(model: Model, card: Card, folder: Path) -> None:
    save_tensors(model.state_dict(), folder / WEIGHTS)
    if model.text:
        model.text.save(folder / _TEXT)
    write_text(folder / CARD, card.model_dump_json(indent=1) + "\n")


def load_model(folder: Path) -> Model:
    card = read_card(folder)
    vision = card.architecture.vision
    if vision and vision.text and not (folder / _TEXT).is_dir():
        raise InputError(f"{folder / _TEXT}: is missing. Copy the whole checkpoint again.")
    text = TextEncoder(folder / _TEXT) if vision and vision.text else None
    try:
        model, weights = Model(card.signature, card.architecture, text), load_file(folder / WEIGHTS)
        if not all(weight.isfinite().all() for weight in weights.values()):
            raise ValueError("some weights are not finite")
        model.load_state_dict(weights)
    except InputError:
        raise
    except (OSError, SafetensorError, RuntimeError, ValueError) as error:
        cause = gist(error)
        raise InputError(f"{folder / WEIGHTS}: cannot be loaded ({cause}). Copy the whole checkpoint again.") from None
    return model


def load_policy(
    folder: str | Path, guidance: Guidance | None = None, *, device: str | None = None, seed: int = 0
) -> LearnedPolicy:
    """The policy in a checkpoint folder, on the named device or the best one."""
    return LearnedPolicy(load_model(Path(folder)).place(pick_device(device)), guidance, seed)
