import json
import zlib

import cv2
import numpy as np
import pytest
from tfrecord.writer import TFRecordWriter

from stairwise.data.checks import inspect, usable
from stairwise.errors import InputError
from tests.helpers import number_of, numbered


def group(**features):
    return {"featuresDict": {"features": features}}


def tensor(size, dtype="float32", encoding="none"):
    return {"tensor": {"shape": {"dimensions": [str(size)]}, "dtype": dtype, "encoding": encoding}}


@pytest.fixture
def folder(tmp_path):
    """Two shards of two episodes, written by another library. Only even episodes have a real second camera."""
    picture = {"image": {"shape": {"dimensions": ["-1", "-1", "3"]}, "dtype": "uint8"}}
    action = group(gripper=tensor(1), terminate_episode=tensor(1, "int32"), world_vector=tensor(3))
    seen = group(
        image_0=picture, image_1=picture, state=tensor(2, "float64", "zlib"), natural_language_instruction={"text": {}}
    )
    (tmp_path / "features.json").write_text(
        json.dumps(group(steps={"sequence": {"feature": group(action=action, observation=seen)}}))
    )
    (tmp_path / "dataset_info.json").write_text(json.dumps({"splits": [{"name": "train", "shardLengths": ["2", "2"]}]}))
    blank = cv2.imencode(".png", numbered(0))[1].tobytes()
    for shard in range(2):
        writer = TFRecordWriter(str(tmp_path / f"toy-train.tfrecord-0000{shard}-of-00002"))
        for episode in (2 * shard, 2 * shard + 1):
            pictures = [cv2.imencode(".png", numbered(10 * episode + step))[1].tobytes() for step in range(3)]
            steps = {
                "action/world_vector": (np.arange(9.0) + episode, "float"),
                "action/gripper": ([0.0, 0.5, 1.0], "float"),
                "action/terminate_episode": ([0, 0, 1], "int"),
                "observation/state": ([zlib.compress(np.float64([0.1, step]).tobytes()) for step in range(3)], "byte"),
                "observation/natural_language_instruction": ([b"wipe"] * 3, "byte"),
                "observation/image_0": (pictures, "byte"),
                "observation/image_1": ([blank] * 3 if episode % 2 else pictures, "byte"),
            }
            flag = {"episode_metadata/has_image_1": (1 - episode % 2, "int")}
            writer.write({f"steps/{name}": value for name, value in steps.items()} | flag)
        writer.close()
    return tmp_path


def test_steps_actions_in_parts_and_dummy_cameras(folder):
    dataset = usable(folder, skip_broken=False)
    assert dataset.cameras == {"observation.images.image_0": (32, 48)}
    columns = dataset.episodes[3].columns()
    assert columns["action"][1].tolist() == [6, 7, 8, 0.5]
    assert columns["observation.state"][2].tolist() == [0.1, 2] and columns["task"][0] == "wipe"
    assert number_of(next(dataset.episodes[3].videos["observation.images.image_0"].read(2, 3))) == 32
    second = usable(folder, skip_broken=True, cameras=["observation.images.image_1"])
    assert [episode.number for episode in second.episodes] == [0, 2]


def test_a_cut_shard_and_a_flipped_bit(folder):
    first, second = sorted(folder.glob("*.tfrecord*"))
    first.write_bytes(first.read_bytes()[:-20])
    content = bytearray(second.read_bytes())
    content[100] ^= 1
    second.write_bytes(content)
    found = inspect(folder)
    assert [episode.number for episode in found.dataset.episodes] == [0, 3]
    assert "cut short: 1 of 2 episodes" in found.problems[0].message and "checksum" in found.problems[1].message


def test_an_unknown_split_lists_the_real_ones(folder):
    with pytest.raises(InputError, match="Choose from: train"):
        inspect(f"{folder}@test")
