"""Arm files: what it takes to drive a joint-controlled arm by tool poses."""

from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, FiniteFloat, model_validator

from stairwise.data.dataset import expanded
from stairwise.errors import InputError, listing, require_extra
from stairwise.stored import Record
from stairwise.typed_yaml import read_record


def _at_most(most: float, unit: str, mistaken: str) -> AfterValidator:
    """A number in the wrong unit would send a real arm somewhere else."""

    def check(value: float) -> float:
        if not abs(value) <= most:
            raise ValueError(f"{value:g} is beyond the limit of {most:g}. Give {unit}, not {mistaken}")
        return value

    return AfterValidator(check)


_Metres = Annotated[float, _at_most(2, "metres", "millimetres")]
_Radians = Annotated[float, _at_most(6.3, "radians", "degrees")]
_Latency = Annotated[float, Field(ge=0), _at_most(1, "seconds", "milliseconds")]


class ToolOffset(Record):
    """The frame of the recorded poses, in that of a link. Metres and radians, as in a URDF's `origin`."""

    xyz: tuple[_Metres, _Metres, _Metres] = (0, 0, 0)
    rpy: tuple[_Radians, _Radians, _Radians] = (0, 0, 0)


class Motor(Record):
    """A joint's motor reads `offset` where the URDF's joint is at zero."""

    motor: str | None = None
    reversed: bool = False
    offset: FiniteFloat = 0


class Gripper(Record):
    """
    Attributes:
        widths, positions: two widths, shut and open, and the motor's position at each.
        squeeze: how much narrower to command it. A recorded width is the held object's, and would not grip it.
    """

    motor: str
    widths: tuple[_Metres, _Metres]
    positions: tuple[FiniteFloat, FiniteFloat]
    squeeze: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0

    @model_validator(mode="after")
    def _two_points(self) -> Self:
        if self.widths[0] == self.widths[1] or self.positions[0] == self.positions[1]:
            raise ValueError("needs two different widths and two different positions: shut and open")
        if self.squeeze >= abs(self.widths[1] - self.widths[0]):
            raise ValueError("squeeze is as wide as the gripper opens, so it would never open. Give metres")
        return self

    @property
    def scale(self) -> float:
        return (self.positions[1] - self.positions[0]) / (self.widths[1] - self.widths[0])

    def position(self, width: float) -> float:
        return self.positions[0] + (width - self.widths[0]) * self.scale

    def width(self, position: float) -> float:
        return self.widths[0] + (position - self.positions[0]) / self.scale


class Latency(Record):
    """Seconds: the age of a picture when it is read, and how long the arm and the gripper take to follow a command."""

    camera: _Latency
    arm: _Latency
    gripper: _Latency


class ArmFile(Record):
    """
    Attributes:
        units: of the motors that turn.
        joints: by URDF name, those whose motors have another name, direction or zero.
        home: motor positions at which trials begin. By default, where the arm stands at first.
        max_speed: of any joint, in radians or metres a second.
        rotation_weight: the metres of error that count as much as a radian.
    """

    version: Literal["1"] = "1"
    urdf: Path
    link: str
    tool: ToolOffset = ToolOffset()
    units: Literal["degrees", "radians"]
    joints: dict[str, Motor] = {}  # noqa: RUF012
    gripper: Gripper
    latency: Latency
    home: dict[str, FiniteFloat] = {}  # noqa: RUF012
    max_speed: Annotated[float, Field(gt=0, le=20)] = 3
    rotation_weight: Annotated[float, Field(ge=0, le=10)] = 0.1


class Arm:
    """An arm file with its URDF loaded.

    Attributes:
        motors: the motor of each joint of `chain`.
        scale: motor units for a radian or a metre, with the sign.
    """

    def __init__(self, path: Path) -> None:
        require_extra("sim", "A policy that outputs poses", "mujoco")
        from stairwise.deploy.kinematics import Chain

        self.path, self.file = path, (file := read_record(ArmFile, path))
        self.chain = Chain(path.parent / expanded(file.urdf), file.link, file.tool.xyz, file.tool.rpy)
        if unknown := [name for name in file.joints if name not in self.chain.joints]:
            raise InputError(f"{path}: {unknown[0]!r} is not one of the joints {listing(self.chain.joints)}.")
        motors = [file.joints.get(name, Motor()) for name in self.chain.joints]
        self.motors = [motor.motor or name for motor, name in zip(motors, self.chain.joints, strict=True)]
        if twice := [name for name in self.motors if [*self.motors, file.gripper.motor].count(name) > 1]:
            raise InputError(f"{path}: the motor {twice[0]!r} is named twice. Check `joints`, `gripper` and `link`.")
        if file.home and set(file.home) != set(self.motors):
            raise InputError(f"{path}: home must give a position for each of {listing(self.motors)}, and no other.")
        unit = np.where(self.chain.turns & (file.units == "degrees"), np.degrees(1), 1)
        self.scale = unit * [-1 if motor.reversed else 1 for motor in motors]
        self._offset = np.array([motor.offset for motor in motors])

    def to_joints(self, positions: np.ndarray) -> np.ndarray:
        return (positions - self._offset) / self.scale

    def to_motors(self, joints: np.ndarray) -> np.ndarray:
        return joints * self.scale + self._offset
