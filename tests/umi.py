"""A made-up UMI session, as its SLAM pipeline leaves one, with known poses and finger tags seen through its lens."""

import json
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from tests.helpers import numbered

FPS = 60000 / 1001
SIZE = (480, 640)
CLOSED, OPEN = 0.042, 0.124
"""Metres between the tags' centres."""

GOPRO = {
    "focal_length": 796.85,
    "principal_pt_x": 1354.43,
    "principal_pt_y": 1011.48,
    "radial_distortion_1": -0.021961,
    "radial_distortion_2": -0.018960,
    "radial_distortion_3": 0.001694,
    "radial_distortion_4": -0.000168,
}
"""For pictures of 2704×2028."""

_TAG_Y, _TAG_Z, _OFF_CENTRE = 0.045, 0.072, 0.002


def transform(position, rotation):
    matrix = np.zeros((*np.shape(position)[:-1], 4, 4))
    matrix[..., :3, :3], matrix[..., :3, 3], matrix[..., 3, 3] = rotation.as_matrix(), position, 1
    return matrix


SLAM_FROM_TAG = transform([0.4, -0.7, 0.25], Rotation.from_euler("xyz", [20, -35, 110], degrees=True))
_CAMERA_FROM_TOOL = transform([0, 0.086, 0.21965], Rotation.identity())


@dataclass(frozen=True)
class Demo:
    """The truth about a demonstration: the tool's (frames, 4, 4) poses in the table tag's frame, and its widths."""

    folder: Path
    poses: np.ndarray
    widths: np.ndarray


def write_session(root, demos=2, **options):
    """Write the calibration and some whole demonstrations, with `write_demo`'s options, and return those."""
    (root / "demos/mapping").mkdir(parents=True)
    (root / "demos/mapping/tx_slam_tag.json").write_text(json.dumps({"tx_slam_tag": SLAM_FROM_TAG.tolist()}))
    write_gripper(root, 0)
    return [write_demo(root, number, **options) for number in range(demos)]


def write_gripper(root, gripper):
    folder = root / f"demos/gripper_calibration_C344132{gripper}_2024.01.10_10.50.00.000000"
    folder.mkdir()
    tags = {"gripper_id": gripper, "left_finger_tag_id": 6 * gripper, "right_finger_tag_id": 6 * gripper + 1}
    (folder / "gripper_range.json").write_text(json.dumps(tags | {"max_width": OPEN, "min_width": CLOSED}))


def demo_folder(root, number):
    return root / f"demos/demo_C3441320_2024.01.10_11.{number // 60:02}.{number % 60:02}.000000"


def write_demo(root, number, frames=72, lost=(), hidden=((), ()), gripper=0, scene=None, size=SIZE, lens=GOPRO):
    """Each frame's top left corner is `numbered(1000 * number + frame)`.

    Args:
        lost: the frames that SLAM lost.
        hidden: the frames in which the left tag, and the right one, are covered.
        scene: gives the RGB picture behind the fingers for a demonstration's and a frame's number. Grey by default.
    """
    folder = demo_folder(root, number)
    folder.mkdir()
    poses = hand_motion(number, frames)
    widths = (OPEN - CLOSED) * (0.5 + 0.5 * np.cos(np.arange(frames) / FPS * 4 + number))
    write_trajectory(folder / "camera_trajectory.csv", poses, lost)
    with av.open(folder / "raw_video.mp4", "w") as container:
        options = {"preset": "ultrafast", "crf": "18", "g": "30", "threads": "1"}
        stream = container.add_stream("libx264", rate=Fraction(60000, 1001), options=options)
        stream.height, stream.width = size
        for frame, width in enumerate(widths):
            image = cv2.resize(scene(number, frame), size[::-1]) if scene else np.full((*size, 3), 110, np.uint8)
            image[:32, :48] = numbered(1000 * number + frame)
            draw_fingers(image, width, [side for side in (0, 1) if frame not in hidden[side]], gripper, lens)
            planes = cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(stream.encode())
    return Demo(folder, poses, widths)


def hand_motion(seed, frames, fps=FPS):
    """Tool poses that sway by up to 0.5 m/s and 90° a second on each axis, about any orientation."""
    rng = np.random.default_rng(seed)
    waves = np.sin(np.arange(frames)[:, None] / fps * rng.uniform(2, 4, 6) + rng.uniform(0, 7, 6))
    turns = Rotation.from_quat(rng.normal(size=4)) * Rotation.from_rotvec(0.4 * waves[:, 3:])
    return transform(rng.uniform(-0.3, 0.3, 3) + 0.12 * waves[:, :3], turns)


def write_trajectory(path, poses, lost=(), fps=FPS):
    """ORB-SLAM3's table for these tool poses. Quaternions change sign at random; a lost row repeats the last time."""
    cameras = SLAM_FROM_TAG @ poses @ np.linalg.inv(_CAMERA_FROM_TOOL)
    signs = np.random.default_rng(0).choice([-1, 1], (len(poses), 1))
    numbers = np.hstack([cameras[:, :3, 3], signs * Rotation.from_matrix(cameras[:, :3, :3]).as_quat()])
    lines, seconds = ["frame_idx,timestamp,state,is_lost,is_keyframe,x,y,z,q_x,q_y,q_z,q_w"], 0
    for frame, row in enumerate(numbers):
        seconds = seconds if frame in lost else frame / fps
        tracked = f"2,false,{str(frame % 20 == 0).lower()}," + ",".join(f"{value:.9f}" for value in row)
        lines.append(f"{frame},{seconds:.6f}," + ("4,true,false,0,0,0,0,0,0,0" if frame in lost else tracked))
    path.write_text("\n".join(lines) + "\n")


def draw_fingers(image, width, sides=(0, 1), gripper=0, lens=GOPRO):
    for side in sides:
        _draw_tag(image, 6 * gripper + side, _OFF_CENTRE + (side - 0.5) * (CLOSED + width), lens)
    return image


def _draw_tag(image, tag, x, lens):
    """A 16 mm tag with a white rim, facing the camera. It is drawn at four points a pixel."""
    across, down = _tag_plane(image.shape[:2], tuple(lens.items()))
    near = (np.abs(across[::8, ::8] - x) < 0.014) & (np.abs(down[::8, ::8] - _TAG_Y) < 0.014)
    left, top, width, height = (4 * side for side in cv2.boundingRect(near.astype(np.uint8)))
    fine = np.s_[2 * top : 2 * (top + height), 2 * left : 2 * (left + width)]
    maps = ((across[fine] - x) * 3000 + 31.5).astype(np.float32), (down[fine] - _TAG_Y) * 3000 + 31.5
    drawn = cv2.remap(_printed(tag), *maps, cv2.INTER_LINEAR, borderValue=60)
    image[top : top + height, left : left + width] = cv2.resize(drawn, (width, height))[..., None]


@cache
def _printed(tag):
    """Three pixels a millimetre."""
    marker = cv2.aruco.generateImageMarker(cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50), tag, 48)
    return np.pad(marker, 8, constant_values=255)


@cache
def _tag_plane(size, lens):
    """Where each half pixel's ray meets the tags' plane, by the Kannala–Brandt model: r = f·θ·(1 + k1·θ² + …)."""
    lens, scale = dict(lens), 2028 / size[0]
    rows, columns = ((steps - 0.5) / 2 for steps in np.ogrid[: 2 * size[0], : 2 * size[1]])
    u = (columns - size[1] / 2) * scale + 2704 / 2 - lens["principal_pt_x"]
    v = rows * scale - lens["principal_pt_y"]
    angles = np.linspace(0, 1.3, 2000)
    bent = angles * (1 + sum(lens[f"radial_distortion_{n}"] * angles ** (2 * n) for n in range(1, 5)))
    radius = np.hypot(u, v)
    reach = _TAG_Z * np.tan(np.interp(radius, lens["focal_length"] * bent, angles)) / radius
    return (u * reach).astype(np.float32), (v * reach).astype(np.float32)
