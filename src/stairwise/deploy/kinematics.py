"""An arm's kinematics from its URDF, on MuJoCo."""

from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np

from stairwise.errors import InputError, gist, listing
from stairwise.files import read_bytes

_ITERATIONS = 12
_DAMPING = 0.01
"""In metres. It keeps the joints calm near a singularity."""

_SETTLED = 1e-5
_COMPILER = {"fusestatic": "false", "boundmass": "0.001", "boundinertia": "0.001"}


def rotation_vector(rotation: np.ndarray) -> np.ndarray:
    """The axis of a rotation matrix, times its angle."""
    quaternion, vector = np.empty(4), np.empty(3)
    mujoco.mju_mat2Quat(quaternion, np.ravel(rotation))
    mujoco.mju_quat2Vel(vector, quaternion, 1)
    return vector


def rotation_matrix(vector: np.ndarray) -> np.ndarray:
    quaternion, matrix = np.array([1.0, 0, 0, 0]), np.empty(9)
    mujoco.mju_quatIntegrate(quaternion, vector, 1)
    mujoco.mju_quat2Mat(matrix, quaternion)
    return matrix.reshape(3, 3)


class Chain:
    """The joints from a URDF's root to a tool, in radians and metres.

    Args:
        link: the link that carries the tool.
        xyz, rpy: the tool's frame in that link's, as in a URDF's `origin`.

    Attributes:
        turns: for each joint, whether it turns. The others slide.
    """

    def __init__(self, urdf: Path, link: str, xyz: tuple[float, ...], rpy: tuple[float, ...]) -> None:
        self._model = model = _load(urdf)
        self._data = mujoco.MjData(model)
        links = [model.body(number).name for number in range(model.nbody)]
        if link not in links:
            raise InputError(f"{urdf}: has no link {link!r}. Its links are: {listing(links[1:], 40)}.")
        self._link = body = links.index(link)
        joints: list[int] = []
        while body:
            joints[:0] = np.flatnonzero(model.jnt_bodyid == body).tolist()
            body = model.body_parentid[body]
        self.turns = model.jnt_type[joints] == int(mujoco.mjtJoint.mjJNT_HINGE)
        if not joints or not (self.turns | (model.jnt_type[joints] == int(mujoco.mjtJoint.mjJNT_SLIDE))).all():
            raise InputError(f"{urdf}: the way to {link!r} must be by joints that turn or slide. Name the arm's end.")
        self.joints = [model.joint(number).name for number in joints]
        self._positions, self._speeds = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        self.low, self.high = np.where(model.jnt_limited[joints, None], model.jnt_range[joints], [-np.inf, np.inf]).T
        roll, pitch, yaw = map(rotation_matrix, np.diag(np.array(rpy, float)))
        self._offset, self._turn = np.array(xyz, float), yaw @ pitch @ roll

    def forward(self, joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The tool's position and rotation matrix."""
        self._data.qpos[self._positions] = joints
        mujoco.mj_kinematics(self._model, self._data)
        rotation = self._data.xmat[self._link].reshape(3, 3)
        return self._data.xpos[self._link] + rotation @ self._offset, rotation @ self._turn

    def inverse(self, position: np.ndarray, rotation: np.ndarray, start: np.ndarray, weight: float) -> np.ndarray:
        """The joints near `start`, and within their limits, that come closest to a pose. Damped least squares.

        Args:
            weight: the metres of error that count as much as a radian, where the arm cannot have both.
        """
        joints, weights = start.clip(self.low, self.high), np.repeat([1, weight], 3)
        full = np.empty((6, self._model.nv))
        for _ in range(_ITERATIONS):
            at, facing = self.forward(joints)
            error = weights * np.append(position - at, rotation_vector(rotation @ facing.T))
            mujoco.mj_comPos(self._model, self._data)
            mujoco.mj_jac(self._model, self._data, full[:3], full[3:], at, self._link)
            jacobian = weights[:, None] * full[:, self._speeds]
            # A joint that presses on its limit is left out, so that the others make up for it.
            pull = jacobian.T @ error
            jacobian[:, ((joints <= self.low) & (pull < 0)) | ((joints >= self.high) & (pull > 0))] = 0
            damping = (_DAMPING**2 + error @ error) * np.eye(len(joints))
            step = np.linalg.solve(jacobian.T @ jacobian + damping, jacobian.T @ error)
            joints = (joints + step).clip(self.low, self.high)
            if np.abs(step).max() < _SETTLED:
                break
        return joints


def _load(urdf: Path) -> mujoco.MjModel:
    """Only links and joints are kept, so a URDF needs none of its mesh files, and no sound masses."""
    content = read_bytes(urdf, limit_mb=8)
    try:
        robot = ElementTree.fromstring(content)
        if robot.tag != "robot" or any("xacro" in element.tag for element in robot.iter()):
            raise ValueError("it must be plain URDF, with any xacro expanded")
        robot[:] = [
            *(ElementTree.Element("link", link.attrib) for link in robot.findall("link")),
            *robot.findall("joint"),
        ]
        for joint in robot.findall("joint"):
            joint[:] = [part for part in joint if part.tag in ("parent", "child", "origin", "axis", "limit")]
        ElementTree.SubElement(ElementTree.SubElement(robot, "mujoco"), "compiler", _COMPILER)
        return mujoco.MjModel.from_xml_string(ElementTree.tostring(robot, "unicode"))
    except (ElementTree.ParseError, ValueError, LookupError, RecursionError) as error:
        raise InputError(f"{urdf}: is not a usable URDF ({gist(error)}). Check the path.") from None
