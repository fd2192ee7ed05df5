"""Arrays as files that a browser shows."""

import cv2
import numpy as np

from stairwise.data.frames import fit_within, resize

_LONGEST = 1280


def jpeg(image: np.ndarray) -> tuple[bytes, str]:
    shown = resize(image, fit_within((image.shape[0], image.shape[1]), _LONGEST))
    return cv2.imencode(".jpg", shown[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes(), "image/jpeg"


def png(image: np.ndarray) -> tuple[bytes, str]:
    """Without loss, from RGB or RGBA."""
    return cv2.imencode(".png", image[..., [2, 1, 0, 3][: image.shape[2]]])[1].tobytes(), "image/png"


def side_by_side(images: list[np.ndarray], height: int = 360) -> np.ndarray:
    return np.hstack([resize(one, (height, max(one.shape[1] * height // one.shape[0], 1))) for one in images])


def tint(mask: np.ndarray) -> np.ndarray:
    """RGBA to lay over a frame: the mask half transparent, with a solid edge."""
    inner = cv2.erode(mask.astype(np.uint8), np.ones((3, 3), np.uint8), iterations=max(max(mask.shape) // 400, 1)) > 0
    picture = np.zeros((*mask.shape, 4), np.uint8)
    picture[mask] = 255, 255, 255, 255
    picture[inner] = 0, 200, 255, 110
    return picture
