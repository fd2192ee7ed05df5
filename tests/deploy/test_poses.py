import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from stairwise.data.poses import pose_names
from stairwise.deploy.arm import Arm
from stairwise.deploy.clock import SimulatedClock
from stairwise.deploy.stand_in import STAND_IN_ARM
from stairwise.errors import InputError
from stairwise.policy.limits import Bounds, Limits, ToolBounds
from stairwise.sim import TabletopEnv
from stairwise.sim.arm import JOINTS, World, joints_for, joints_for_pose
from stairwise.sim.robot import StandInRobot
from tests.deploy.rigs import STATE, Scripted, Servos, controller_for, ran, started

ARM = Arm(STAND_IN_ARM)
START = joints_for([0.25, 0, 0.15], 0)
LIMITS = Limits(
    fps=10,
    frames=10,
    names=pose_names("robot0"),
    actions={"robot0_gripper": Bounds(low=0, high=1, step=1, home=1)},
    tools={"robot0_": ToolBounds(low=(-0.1,) * 3, high=(0.1,) * 3, turn=0.5, step=0.03, turn_step=0.1)},
)

# Two links of 20 cm in a plane, on a slide. Its meshes do not exist, and its masses are unsound.
PLANAR = """<robot name="planar">
  <link name="base"><visual><geometry><mesh filename="package://nowhere/base.dae"/></geometry></visual></link>
  <link name="slide"/><link name="upper"><inertial><mass value="0"/></inertial></link>
  <link name="lower"/><link name="tip"/>
  <joint name="up" type="prismatic"><parent link="base"/><child link="slide"/><axis xyz="0 0 1"/>
    <limit lower="0" upper="0.3"/></joint>
  <joint name="a" type="continuous"><parent link="slide"/><child link="upper"/><axis xyz="0 0 1"/></joint>
  <joint name="b" type="revolute"><parent link="upper"/><child link="lower"/><origin xyz="0.2 0 0"/><axis xyz="0 0 1"/>
    <limit lower="0.1" upper="2"/></joint>
  <joint name="end" type="fixed"><parent link="lower"/><child link="tip"/><origin xyz="0.15 0 0"/></joint>
</robot>"""
PLANAR_FILE = """urdf: planar.urdf
link: tip
tool: {xyz: [0.05, 0, 0], rpy: [0.1, 0.2, 0.3]}
units: degrees
joints: {b: {motor: elbow, reversed: true, offset: 10}}
gripper: {motor: jaw, widths: [0, 0.08], positions: [90, 10], squeeze: 0.004}
latency: {camera: 0, arm: 0, gripper: 0}
rotation_weight: 0.01
"""


@pytest.fixture
def planar(tmp_path):
    (tmp_path / "planar.urdf").write_text(PLANAR)
    (tmp_path / "arm.yaml").write_text(PLANAR_FILE)
    return tmp_path / "arm.yaml"


def servos():
    return Servos(tuple(f"{name}.pos" for name in (*JOINTS, "gripper")), [*START, 1])


def test_the_urdf_is_the_simulators_arm():
    env = TabletopEnv("press", cameras=())
    env.reset(seed=0)
    world = World(env.world.model, np.array([0.3, 0.1, 0.2]), 0.4)
    world.step(world.joints + 0.2, 1)
    position, rotation = ARM.chain.forward(world.joints)
    np.testing.assert_allclose(position, world.tool, atol=1e-9)
    np.testing.assert_allclose(rotation.ravel(), world.data.site("tool").xmat, atol=1e-9)


@given(st.integers(0, 2**32))
def test_numerical_and_closed_form_inverse_kinematics_agree(seed):
    rng = np.random.default_rng(seed)
    truth = START + rng.uniform(-0.3, 0.3, 6)
    pose = ARM.chain.forward(truth)
    np.testing.assert_allclose(joints_for_pose(*pose), truth, atol=1e-6)
    np.testing.assert_allclose(ARM.chain.inverse(*pose, truth + rng.uniform(-0.1, 0.1, 6), 0.1), truth, atol=1e-3)


def test_units_offsets_and_the_tool_by_trigonometry(planar):
    arm = Arm(planar)
    position, rotation = arm.chain.forward(arm.to_joints(np.array([0.1, 90, -80])))
    assert arm.motors == ["up", "a", "elbow"]
    np.testing.assert_allclose(position, [-0.2, 0.2, 0.1], atol=1e-9)
    truth = Rotation.from_euler("z", np.pi) * Rotation.from_euler("xyz", [0.1, 0.2, 0.3])
    np.testing.assert_allclose(rotation, truth.as_matrix(), atol=1e-9)
    far = arm.chain.inverse(np.array([9.0, 0, 9]), rotation, np.array([0.1, 0, 1]), 0.01)
    assert (far >= arm.chain.low).all() and (far <= arm.chain.high).all()


def test_an_arm_with_few_joints_reaches_the_position_and_squeezes(planar):
    limits = LIMITS.model_copy(update={"actions": {"robot0_gripper": Bounds(low=0, high=0.08, step=0.02, home=0.08)}})
    policy = Scripted(lambda state, _: [[0.25, 0.15, 0.15, *state[3:9], 0.044]] * 4)
    arm, robot = Arm(planar), Servos(("up.pos", "a.pos", "elbow.pos", "jaw.pos"), (0.1, 0, -80, 10))
    _, sent = ran(policy, robot, limits, [arm])
    np.testing.assert_allclose(policy.seen[0][STATE][[0, 1, 2, 9]], [0.2, 0.2, 0.1, 0.08], atol=1e-6)
    np.testing.assert_allclose(arm.chain.forward(arm.to_joints(sent[-1, :3]))[0], [0.25, 0.15, 0.15], atol=1e-3)
    assert sent[-1, 3] == pytest.approx(50)


def test_wild_poses_stay_within_the_demonstrations_box_turn_and_speed():
    rng = np.random.default_rng(0)
    goals = np.hstack([rng.normal(0, 5, (9, 3)), rng.normal(size=(9, 7))])
    _, sent = ran(lambda _, calls: [goals[calls // 10]] * 4, servos(), LIMITS, [ARM], margin=0, seconds=5)
    positions, rotations = map(
        np.array, zip(*(ARM.chain.forward(q) for q in [np.array(START), *sent[:, :6]]), strict=True)
    )
    turns = Rotation.from_matrix(rotations)
    assert 0.09 < np.abs(positions - positions[0]).max() < 0.101
    assert 0.009 < np.linalg.norm(np.diff(positions, axis=0), axis=1).max() < 0.0102
    assert 0.45 < (turns * turns[0].inv()).magnitude().max() < 0.51
    assert (turns[1:] * turns[:-1].inv()).magnitude().max() < 0.035
    assert np.abs(np.diff(sent[:, :6], axis=0)).max() <= 3 / 30 + 1e-9


@pytest.mark.parametrize(("stated", "least", "most"), [(0.05, 0, 0.0015), (0.0, 0.003, 0.01)])
def test_the_stated_arm_latency_puts_the_tool_on_time(tmp_path, stated, least, most):
    """The simulator's servos lag by 40 to 50 ms, which at 10 cm a second is over 3 mm."""
    shutil.copy(STAND_IN_ARM.with_name("arm.urdf"), tmp_path)
    (tmp_path / "arm.yaml").write_text(STAND_IN_ARM.read_text().replace("arm: 0.05", f"arm: {stated}"))
    clock = SimulatedClock()
    robot = StandInRobot(views=(), now=clock.now)
    robot.connect()
    x, y, z = robot.env.world.tool

    def sweep(state, _):
        return [[x, y + 0.1 * (clock.now() + (step + 1) / 10), z, *state[3:]] for step in range(6)]

    ran_for = started(sweep, robot, LIMITS, [Arm(tmp_path / "arm.yaml")], clock, seconds=0.8, rate=100)
    ran_for.finish()
    assert least <= abs(y + 0.1 * clock.now() - robot.env.world.tool[1]) < most


def test_the_state_is_that_of_the_moment_when_the_picture_was_taken(tmp_path):
    shutil.copy(STAND_IN_ARM.with_name("arm.urdf"), tmp_path)
    (tmp_path / "arm.yaml").write_text(STAND_IN_ARM.read_text().replace("camera: 0,", "camera: 0.1,"))
    robot, truth = servos(), []
    read = robot.get_observation
    robot.get_observation = lambda: truth.append(ARM.chain.forward(robot.at[:6])[0]) or read()
    policy = Scripted(lambda state, _: [[0.25, 0.1, 0.15, *state[3:]]] * 6)
    ran(policy, robot, LIMITS, [Arm(tmp_path / "arm.yaml")], seconds=0.3)
    seen = policy.seen[-1]
    frame = int(seen["observation.images.top"][0, 0, 0]) - 1
    assert truth[frame][1] - truth[frame - 3][1] > 0.02
    np.testing.assert_allclose(seen[STATE][:3], truth[frame - 3], atol=1e-5)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("link: tip", "link: hand", "has no link 'hand'. Its links are: base"),
        ("link: tip", "link: base", "joints that turn or slide"),
        ("{b: {", "{c: {", "'c' is not one of the joints up, a, b"),
        ("latency: {camera: 0, arm: 0, gripper: 0}", "", "latency: is missing"),
        ("camera: 0", "camera: 125", "latency > camera"),
        ("[90, 10]", "[10, 10]", "two different positions"),
        ("planar.urdf", "arm.yaml", "is not a usable URDF"),
        ("units:", "home: {a: 3}\nunits:", "a position for each of up, a, elbow"),
    ],
)
def test_mistakes_in_an_arm_file_are_named(planar, old, new, message):
    planar.write_text(PLANAR_FILE.replace(old, new))
    with pytest.raises(InputError, match=message):
        Arm(planar)


def test_a_pose_policy_needs_an_arm_file():
    with pytest.raises(InputError, match="--arm FILE"):
        controller_for(lambda state, _: [state], servos(), LIMITS)


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("[0.05, 0, 0]", "[50, 0, 0]", "not millimetres"),
        ("[0, 0.08]", "[0, 80]", "not millimetres"),
        ("[0.1, 0.2, 0.3]", "[0, 0, 90]", "not degrees"),
        ("arm: 0,", "arm: 100,", "not milliseconds"),
        ("0.004", "4", "would never open"),
        ("motor: jaw", "motor: elbow", "named twice"),
    ],
)
def test_a_slip_in_an_arm_file_is_refused(planar, right, wrong, cause):
    planar.write_text(PLANAR_FILE.replace(right, wrong))
    with pytest.raises(InputError, match=cause):
        Arm(planar)
