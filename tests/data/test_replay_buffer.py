import json
import pickle
import shutil

import imagecodecs
import numpy as np
import pytest
import zarr

from stairwise.data.checks import inspect, usable
from stairwise.errors import InputError
from tests.helpers import edit_json, number_of, numbered

FRAMES = np.stack([numbered(number) for number in range(1, 13)])
STEPS = np.arange(1.0, 13)[:, None]


def write_buffer(path, zarr_format=2, **arrays):
    root = zarr.open_group(path, mode="w", zarr_format=zarr_format)
    root.create_array("meta/episode_ends", data=np.array([5, 12]))
    for name, values in arrays.items():
        root.create_array(f"data/{name}", data=values, chunks=(4, *values.shape[1:]))
    return path


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("scale", [1, 255])
def test_diffusion_policy(tmp_path, zarr_format, scale):
    path = write_buffer(tmp_path / "a.zarr", zarr_format, action=STEPS, state=-STEPS, img=FRAMES / np.float32(scale))
    second = usable(path, skip_broken=False).episodes[1]
    assert [number_of(frame) for frame in second.videos["observation.images.img"].read(0, 7)] == list(range(6, 13))
    np.testing.assert_array_equal(second.columns()["action"], STEPS[5:])
    np.testing.assert_array_equal(second.columns()["observation.state"], -STEPS[5:])


@pytest.mark.parametrize("inner", [".", "dataset.zarr"])
def test_umi_in_a_zip_with_jpeg_xl_and_derived_actions(tmp_path, inner):
    quarter_turn = np.tile([0, 0, np.pi / 2], (12, 1))
    poses = {"eef_pos": STEPS * [1, 2, 3], "eef_rot_axis_angle": quarter_turn, "gripper_width": STEPS / 100}
    root = write_buffer(tmp_path / "store" / inner, **{f"robot0_{name}": rows for name, rows in poses.items()})
    camera = root / "data/camera0_rgb"
    camera.mkdir()
    # The settings that UMI's own codec class writes.
    unset = "effort distance decodingspeed photometric planar usecontainer index keeporientation".split()  # noqa: SIM905
    codec = {"id": "imagecodecs_jpegxl", "level": 99, "lossless": False, "numthreads": 1} | dict.fromkeys(unset)
    layout = {"shape": FRAMES.shape, "chunks": [1, *FRAMES.shape[1:]], "dtype": "|u1", "order": "C", "fill_value": 0}
    (camera / ".zarray").write_text(json.dumps(layout | {"compressor": codec, "filters": None, "zarr_format": 2}))
    for index, frame in enumerate(FRAMES):
        (camera / f"{index}.0.0.0").write_bytes(imagecodecs.jpegxl_encode(frame, level=99))
    dataset = usable(shutil.make_archive(tmp_path / "dataset.zarr", "zip", tmp_path / "store"), skip_broken=True)
    first, second = dataset.episodes
    assert dataset.format == "umi-zarr" and dataset.names["action"][3] == "robot0_r00"
    np.testing.assert_allclose(first.columns()["action"][0], [2, 4, 6, 0, -1, 0, 1, 0, 0, 0.02], atol=1e-6)
    assert first.columns()["action"][:, 0].tolist() == [2, 3, 4, 5, 5]
    assert number_of(next(second.videos["observation.images.camera0_rgb"].read(1, 2))) == 7


@pytest.mark.parametrize(("damage", "cause"), [("lost", "lacks a chunk"), ("spoilt", "cannot be decoded")])
def test_a_bad_chunk_is_never_read_as_zeros(tmp_path, damage, cause):
    chunk = write_buffer(tmp_path, action=STEPS) / "data/action/2.0"
    chunk.unlink() if damage == "lost" else chunk.write_bytes(b"nonsense" * 9)
    assert cause in inspect(tmp_path).problems[0].message


def test_nothing_is_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    root = write_buffer(tmp_path / "a.zarr", action=STEPS)
    edit_json(root / "data/action/.zarray", lambda array: array.update(compressor={"id": "pickle"}))
    (root / "data/action/0.0").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(InputError, match="pickle"):
        inspect(root)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("chunk", ["robot0_eef_pos/2.0", "camera0_rgb/2.0.0.0"])
def test_a_lost_chunk_of_poses_or_pictures_breaks_only_its_episode(tmp_path, chunk):
    poses = {"eef_pos": STEPS * [1, 2, 3], "eef_rot_axis_angle": STEPS * [0, 0, 0], "gripper_width": STEPS}
    write_buffer(tmp_path, camera0_rgb=FRAMES, **{f"robot0_{name}": rows for name, rows in poses.items()})
    (tmp_path / "data" / chunk).unlink()
    assert [episode.number for episode in usable(tmp_path, skip_broken=True).episodes] == [0]
