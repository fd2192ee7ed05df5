"""The labels folder's own detector: its file, and running it on an image or through a video."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from scipy.ndimage import median_filter

from stairwise.data.boxes import is_seen, overlap
from stairwise.data.frames import Frames, Size, fit_within, resize
from stairwise.data.labels.tracks import Track
from stairwise.errors import InputError, choose
from stairwise.policy.checkpoint import save_tensors
from stairwise.policy.detector import HeatmapDetector
from stairwise.policy.devices import mixed_precision, pick_device
from stairwise.stored import Record

FILE = "detector.safetensors"
_BATCH = 8
_SURE = 0.6
_STEADY = 0.3
"""The least overlap of a sure box with the median of those round it in time."""


class DetectorCard(Record):
    """
    Attributes:
        pixels: images are shrunk until their longer side is at most this.
        made_from: a digest of all that decided its weights.
    """

    version: Literal[1] = 1
    objects: tuple[str, ...]
    pixels: int
    pretrained: bool
    made_from: str


def working_size(size: Size, pixels: int) -> Size:
    height, width = (max(8 * round(side / 8), 32) for side in fit_within(size, pixels))
    return height, width


class LabelDetector:
    """It fits the `Detector` protocol, so it can also find a running policy's target."""

    def __init__(self, card: DetectorCard, device: torch.device, download: bool = False) -> None:
        self.card, self._device = card, device
        network = HeatmapDetector(len(card.objects), card.pretrained, download)
        self.network: HeatmapDetector = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def detect(self, image: np.ndarray, name: str) -> list[float] | None:
        place = choose({own: place for place, own in enumerate(self.card.objects)}, name, "object of the detector")
        box = self.locate(image[None])[0][0, place]
        return (box[:4] * (image.shape[1::-1] * 2)).tolist() if is_seen(box) else None

    @torch.inference_mode()
    def locate(self, images: Sequence[np.ndarray] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(images, objects, 6) boxes in RGB images of one size, and the chance that each, or its absence, is right."""
        size = working_size((images[0].shape[0], images[0].shape[1]), self.card.pixels)
        batch = torch.from_numpy(np.stack([resize(image, size) for image in images])).to(self._device)
        with mixed_precision(self._device):
            boxes, confidence = self.network.eval().locate(batch)
        return boxes.float().cpu().numpy(), confidence.float().cpu().numpy()

    def follow(self, frames: Frames, length: int) -> dict[str, Track]:
        """Every object's track. A box that leaps away from its neighbours in time is not sure."""
        images = frames.read(0, length, working_size(frames.size() or (1, 1), self.card.pixels))
        batches = (self.locate(batch) for batch in iter(lambda: list(islice(images, _BATCH)), []))
        boxes, confidence = map(np.concatenate, zip(*batches, strict=True))
        usual = median_filter(boxes, (5, 1, 1), mode="nearest")
        steady = np.where(is_seen(boxes), overlap(boxes, usual) > _STEADY, ~is_seen(usual))
        sure = steady & (confidence > _SURE)
        return {name: Track(boxes[:, place], sure[:, place]) for place, name in enumerate(self.card.objects)}

    def save(self, folder: Path) -> None:
        save_tensors(self.network.state_dict(), folder / FILE, {"card": self.card.model_dump_json()})


def load_detector(folder: str | Path, device: str | None = None) -> LabelDetector:
    """The detector that `stairwise label` left in a labels folder."""
    file = Path(folder) / FILE
    if not file.is_file():
        raise InputError(f"{folder}: has no {FILE}. Give a labels folder in which `stairwise label` trained one.")
    where = pick_device(device)
    try:
        with safe_open(file, "pt") as stored:
            detector = LabelDetector(DetectorCard.model_validate_json((stored.metadata() or {})["card"]), where)
        detector.network.load_state_dict(load_file(file))
    except InputError:
        raise
    except (SafetensorError, KeyError, ValueError, RuntimeError):
        raise InputError(f"{file}: is damaged, or of a later release. Delete it, and label again.") from None
    return detector
