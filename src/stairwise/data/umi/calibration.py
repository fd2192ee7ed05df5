"""What a session's demonstrations share: the table's frame, the grippers and the lens."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, PositiveInt, model_validator

from stairwise.data.frames import Size
from stairwise.errors import InputError, listing
from stairwise.stored import read_json

_Row = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]


class _TagFile(BaseModel):
    tx_slam_tag: tuple[_Row, _Row, _Row, _Row]

    @model_validator(mode="after")
    def _is_rigid(self) -> Self:
        matrix = np.array(self.tx_slam_tag)
        turn = matrix[:3, :3]
        square = np.allclose(turn @ turn.T, np.eye(3), atol=1e-3) and np.linalg.det(turn) > 0
        if not (square and np.allclose(matrix[3], [0, 0, 0, 1], atol=1e-3)):
            raise ValueError("does not hold a rigid transform. Run UMI's calibration again")
        return self


class Gripper(BaseModel):
    """`gripper_range.json`. Its widths are metres between the tags."""

    gripper_id: int
    left_finger_tag_id: int
    right_finger_tag_id: int
    min_width: FiniteFloat
    max_width: FiniteFloat

    @model_validator(mode="after")
    def _opens(self) -> Self:
        if self.max_width <= self.min_width:
            raise ValueError("max_width is not above min_width. Record the gripper opening and closing again")
        return self


class _Fisheye(BaseModel):
    focal_length: FiniteFloat = Field(gt=0)
    principal_pt_x: FiniteFloat
    principal_pt_y: FiniteFloat
    radial_distortion_1: FiniteFloat
    radial_distortion_2: FiniteFloat
    radial_distortion_3: FiniteFloat
    radial_distortion_4: FiniteFloat


class Lens(BaseModel):
    """A camera's intrinsics, in the form of UMI's `gopro_intrinsics_2_7k.json`."""

    intrinsic_type: Literal["FISHEYE"]
    image_height: PositiveInt
    image_width: PositiveInt
    intrinsics: _Fisheye

    def for_size(self, size: Size) -> tuple[np.ndarray, np.ndarray]:
        """OpenCV's K and D. Another resolution keeps the whole height, and crops or pads both sides alike."""
        own, scale = self.intrinsics, size[0] / self.image_height
        focal, x = own.focal_length * scale, (own.principal_pt_x - self.image_width / 2) * scale + size[1] / 2
        distortion = [getattr(own, f"radial_distortion_{n}") for n in range(1, 5)]
        return np.array([[focal, 0, x], [0, focal, own.principal_pt_y * scale], [0, 0, 1]]), np.array(distortion)


_GOPRO = Lens(
    intrinsic_type="FISHEYE",
    image_height=2028,
    image_width=2704,
    intrinsics=_Fisheye(
        focal_length=796.8544625,
        principal_pt_x=1354.4265246,
        principal_pt_y=1011.4847310,
        radial_distortion_1=-0.0219611796,
        radial_distortion_2=-0.0189597170,
        radial_distortion_3=0.0016938808,
        radial_distortion_4=-0.0001680723,
    ),
)
"""UMI's figures for a GoPro with the Max Lens Mod."""


@dataclass(frozen=True)
class Calibration:
    tag_from_slam: np.ndarray
    grippers: list[Gripper]
    lens: Lens


def read_calibration(demos: Path) -> Calibration:
    """Of a gripper that was calibrated twice, the later folder counts."""
    ranges, tag_file = sorted(demos.glob("gripper*/gripper_range.json")), demos / "mapping" / "tx_slam_tag.json"
    if not ranges or not tag_file.is_file():
        missing = tag_file if ranges else demos / "gripper_calibration*" / "gripper_range.json"
        raise InputError(f"{missing}: is missing. Run UMI's run_slam_pipeline.py on the session first.")
    grippers = {gripper.gripper_id: gripper for gripper in (read_json(Gripper, file) for file in ranges)}
    return Calibration(np.linalg.inv(read_json(_TagFile, tag_file).tx_slam_tag), [*grippers.values()], _lens(demos))


def _lens(demos: Path) -> Lens:
    session = demos.resolve().parent if demos.resolve().name == "demos" else demos
    found = (file for folder in (session, session / "calibration") for file in folder.glob("*intrinsics*.json"))
    files = sorted(file for file in found if not file.name.startswith("."))
    if len(files) > 1:
        raise InputError(f"{session}: has several lens files: {listing(file.name for file in files)}. Keep one.")
    return read_json(Lens, files[0]) if files else _GOPRO
