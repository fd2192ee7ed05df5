"""SAM 2.1: a mask from a point or a box, and that mask carried on to later pictures."""

from functools import cached_property
from typing import Any

import cv2
import numpy as np
import torch

from stairwise.data.labels.folder import Prompt
from stairwise.label.models import load_pretrained

NATIVE = 1024
"""The side of the pictures that SAM was trained on."""

_MEAN, _DEVIATION = np.array([123.675, 116.28, 103.53], np.float32), np.array([58.395, 57.12, 57.375], np.float32)
_WHOLE_MARGIN, _LARGEST = 0.15, 0.25


class Sam:
    """
    Args:
        side: of the pictures that it follows an object in. Time falls with its square, or faster.
    """

    def __init__(self, name: str, device: torch.device, side: int) -> None:
        self.name, self.device, self.side = name, device, side
        self._seen: tuple[np.ndarray, Any] | None = None

    @cached_property
    def image_model(self) -> Any:
        return load_pretrained("Sam2Model", self.name, self.device)

    @cached_property
    def video_model(self) -> Any:
        config = load_pretrained("Sam2VideoConfig", self.name)
        config.image_size = config.prompt_encoder_config.image_size = self.side
        config.vision_config.backbone_feature_sizes = [[self.side // stride] * 2 for stride in (4, 8, 16)]
        config.memory_attention_rope_feat_sizes = [self.side // 16] * 2
        return load_pretrained("Sam2VideoModel", self.name, self.device, config=config)

    @torch.inference_mode()
    def segment(self, image: np.ndarray, prompt: Prompt) -> np.ndarray:
        """The prompted object's mask, at the image's size."""
        model, (height, width) = self.image_model, image.shape[:2]
        if prompt.point and prompt.glare:  # Or SAM would take the dot for the object.
            centre = round(prompt.point[0] * width - 0.5), round(prompt.point[1] * height - 0.5)
            glare = cv2.circle(np.zeros((height, width), np.uint8), centre, round(prompt.glare * width), 1, -1)
            image = cv2.inpaint(image, glare, 3, cv2.INPAINT_TELEA)
        if self._seen is None or not np.array_equal(self._seen[0], image):
            self._seen = image, model.get_image_embeddings(_planes(image, NATIVE, model))
        where = torch.tensor([[prompt.box or [prompt.point]]], device=self.device) * NATIVE - 0.5
        given = {"input_boxes" if prompt.box else "input_points": where}
        found = model(image_embeddings=self._seen[1], multimask_output=not prompt.box, **given)
        masks, quality = found.pred_masks[0, 0].float().cpu().numpy(), found.iou_scores[0, 0].float().cpu().numpy()
        # A point could mean a label, the can, or the table. Of the good masks, the largest object is what people mean.
        areas = (masks > 0).mean((1, 2))
        good = (quality >= quality.max() - _WHOLE_MARGIN) & (areas < _LARGEST)
        return _as_mask(masks[(areas * good).argmax() if good.any() else quality.argmax()], height, width)

    def remember(self, picture: np.ndarray, mask: np.ndarray) -> "Memory":
        return Memory(self.video_model, picture, mask)


class Memory:
    """What SAM remembers of one object: the picture with its first mask, and the latest ones."""

    def __init__(self, model: Any, picture: np.ndarray, mask: np.ndarray) -> None:
        from transformers import Sam2VideoInferenceSession

        self._model, self._step = model, 0
        places = dict.fromkeys(("inference_device", "inference_state_device", "video_storage_device"), model.device)
        self._session: Any = Sam2VideoInferenceSession(dtype=model.dtype, **places)
        shape = cv2.resize(mask.astype(np.float32), (model.image_size, model.image_size)) > 0.5
        self._session.add_mask_inputs(self._session.obj_id_to_idx(0), 0, torch.from_numpy(shape)[None, None])
        self._session.obj_with_new_inputs = [0]
        self.find(picture)
        self.keep()

    def find(self, picture: np.ndarray) -> tuple[np.ndarray, float]:
        """The object's mask in a picture, and the logit of its being there at all. It is forgotten unless kept."""
        model = self._model
        found = model(self._session, frame_idx=self._step, frame=_planes(picture, model.image_size, model))
        self._session.cache.clear_all()
        mask = _as_mask(found.pred_masks[0, 0].float().cpu().numpy(), *picture.shape[:2])
        return mask, float(found.object_score_logits)

    def keep(self) -> None:
        """Remember what was found last."""
        # The session would keep every picture and mask, but the model looks back only so far.
        outputs = self._session.output_dict_per_obj[0]["non_cond_frame_outputs"]
        outputs.pop(self._step - self._model.config.max_object_pointers_in_encoder, None)
        outputs.get(self._step, {}).pop("high_res_masks", None)
        self._session.processed_frames.clear()
        self._session.frames_tracked_per_obj[0].clear()
        self._step += 1


def _planes(image: np.ndarray, side: int, model: Any) -> torch.Tensor:
    method = cv2.INTER_AREA if min(image.shape[:2]) > 1.5 * side else cv2.INTER_LINEAR
    pixels = (cv2.resize(image, (side, side), interpolation=method) - _MEAN) / _DEVIATION
    return torch.from_numpy(pixels)[None].to(model.device, model.dtype).permute(0, 3, 1, 2)


def _as_mask(logits: np.ndarray, height: int, width: int) -> np.ndarray:
    """Specks far smaller than the object are dropped, since one would stretch its box."""
    mask = (cv2.resize(logits, (width, height)) > 0).astype(np.uint8)
    _, parts, figures, _ = cv2.connectedComponentsWithStats(mask)
    areas = figures[1:, cv2.CC_STAT_AREA]
    return np.append(False, areas >= 0.03 * areas.max(initial=0)).take(np.asarray(parts, np.intp))
