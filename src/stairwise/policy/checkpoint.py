"""Checkpoints: a folder of JSON and safetensors that loads from its path alone. Nothing is pickled."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from stairwise.errors import InputError
from stairwise.files import atomic, write_text
from stairwise.policy.card import CARD, WEIGHTS, Card, read_card
from stairwise.policy.devices import pick_device
from stairwise.policy.learned import LearnedPolicy
from stairwise.policy.network import Model


def save_tensors(tensors: dict[str, Tensor], path: Path) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(save({key: value.detach().cpu().contiguous() for key, value in tensors.items()}))


def save_checkpoint(model: Model, card: Card, folder: Path) -> None:
    save_tensors(model.state_dict(), folder / WEIGHTS)
    write_text(folder / CARD, card.model_dump_json(indent=1) + "\n")


def load_model(folder: Path) -> Model:
    card = read_card(folder)
    model = Model(card.signature, card.architecture)
    try:
        model.load_state_dict(load_file(folder / WEIGHTS))
    except (OSError, SafetensorError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{folder / WEIGHTS}: cannot be loaded ({cause}). Copy the whole checkpoint again.") from None
    return model


def load_policy(folder: str | Path, device: str | None = None) -> LearnedPolicy:
    """The policy in a checkpoint folder, on the named device or the best one."""
    return LearnedPolicy(load_model(Path(folder)).place(pick_device(device)))
