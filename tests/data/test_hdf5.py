import json

import cv2
import h5py
import numpy as np
import pytest

from stairwise.data.checks import inspect, usable
from stairwise.errors import InputError
from tests.helpers import number_of, numbered


def frames(first, count=5):
    return np.stack([numbered(first + step) for step in range(count)])


def write_demos(path, numbers, observed, **attributes):
    with h5py.File(path, "w") as file:
        file.create_group("data").attrs.update(attributes)
        for number in numbers:
            demo = file.create_group(f"data/demo_{number}")
            demo.attrs["num_samples"] = 5
            demo["actions"] = np.full((5, 7), number) + np.arange(5)[:, None]
            for key, width in observed.items():
                demo[f"obs/{key}"] = frames(number) if width is None else np.full((5, width), width, float)
    return path


def test_robomimic(tmp_path):
    observed = {
        "agentview_image": None,
        "robot0_eef_pos": 3,
        "robot0_eef_quat": 4,
        "robot0_gripper_qpos": 2,
        "object": 10,
    }
    setting = json.dumps({"env_name": "Lift", "env_kwargs": {"control_freq": 20}})
    dataset = usable(write_demos(tmp_path / "a.hdf5", [0, 2, 10], observed, env_args=setting), skip_broken=False)
    assert (dataset.format, dataset.fps, [e.number for e in dataset.episodes]) == ("robomimic-hdf5", 20, [0, 2, 10])
    columns = dataset.episodes[2].columns()
    assert columns["observation.state"][0].tolist() == [3] * 3 + [4] * 4 + [2] * 2
    assert columns["observation.environment_state"].shape == (5, 10) and columns["task"][0] == "Lift"
    assert number_of(next(dataset.episodes[2].videos["observation.images.agentview_image"].read(3, 4))) == 13


def test_a_libero_suite_is_a_folder_of_tasks(tmp_path):
    for task in ("open the drawer", "push the plate"):
        problem = json.dumps({"language_instruction": task})
        observed = {"eye_in_hand_rgb": None, "ee_states": 6, "gripper_states": 2, "joint_states": 7}
        write_demos(tmp_path / f"{task}.hdf5", [0, 1], observed, problem_info=problem)
    dataset = usable(tmp_path, skip_broken=False)
    assert (dataset.format, [e.number for e in dataset.episodes]) == ("libero-hdf5", [0, 1, 2, 3])
    columns = dataset.episodes[3].columns()
    assert (columns["task"][0], columns["observation.state"].shape) == ("push the plate", (5, 8))


@pytest.mark.parametrize("compressed", [False, True])
def test_aloha_keeps_its_colours_and_survives_a_cut_file(tmp_path, compressed):
    red = np.zeros((5, 32, 48, 3), np.uint8) + np.uint8([250, 0, 0])
    padded = np.zeros((5, 2000), np.uint8)
    encoded = cv2.imencode(".jpg", red[0])[1].ravel()
    padded[:, : len(encoded)] = encoded
    for number in (0, 3, 11):
        with h5py.File(tmp_path / f"episode_{number}.hdf5", "w") as file:
            file["action"] = file["observations/qvel"] = np.arange(70.0).reshape(5, 14)
            file["observations/qpos"] = np.full((5, 14), number)
            file["observations/images/cam_high"] = padded if compressed else red
    (tmp_path / "episode_3.hdf5").write_bytes((tmp_path / "episode_3.hdf5").read_bytes()[:3000])
    assert "episode_3.hdf5: is not readable HDF5" in inspect(tmp_path).problems[0].message
    dataset = usable(tmp_path, skip_broken=True)
    assert [episode.columns()["observation.state"][0, 0] for episode in dataset.episodes] == [0, 11]
    assert dataset.cameras == {"observation.images.cam_high": (32, 48)}
    np.testing.assert_allclose(
        next(dataset.episodes[1].videos["observation.images.cam_high"].read(4, 5)), red[0], atol=4
    )


@pytest.mark.parametrize("kind", ["link", "storage"])
def test_other_files_are_out_of_reach(tmp_path, kind):
    secret = write_demos(tmp_path / "secret.hdf5", [0], {})
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        if kind == "link":
            file["data"] = h5py.ExternalLink(secret, "/data")
        else:
            file.create_dataset("action", (5, 2), "u1", external=[(secret, 0, 10)])
    with pytest.raises(InputError, match="outside the dataset"):
        inspect(tmp_path / "a.hdf5")


def test_nested_observations_are_read_and_what_is_left_out_is_named(tmp_path):
    path = write_demos(tmp_path / "a.hdf5", [0], {"camera/image/viewpoint": None, "robot_state/joints": 7})
    with h5py.File(path, "a") as file:
        file["data/demo_0/obs/depth"] = np.zeros((5, 8, 8, 1))
    found = inspect(path)
    assert list(found.dataset.cameras) == ["observation.images.camera.image.viewpoint"]
    assert found.shapes["observation.state"] == (7,) and "left out depth" in found.problems[0].message
