"""Damaged files of each format, and the wrong thing given to each command: a message, and never a wrong reading."""

import json
import shutil
import struct
import zlib
from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest
import zarr
from typer.testing import CliRunner

from stairwise.cli import app
from stairwise.data.checks import inspect
from stairwise.data.frames import read_image
from stairwise.data.labels.tracks import load_tracks, save_tracks
from stairwise.errors import InputError
from tests.helpers import edit_json, numbered, write_dataset
from tests.labelled import true_track

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 12\n"
STEPS = np.arange(1.0, 9)[:, None]
FRAMES = np.stack([numbered(number) for number in range(1, 9)])
DAMAGE = {
    "missing": Path.unlink,
    "empty": lambda file: file.write_bytes(b""),
    "halved": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
}


def write_zarr(root, zarr_format=2, **options):
    store = zarr.open_group(root, mode="w", zarr_format=zarr_format)
    store.create_array("meta/episode_ends", data=np.array([8]))
    for name, values in {"action": STEPS, "img": FRAMES}.items():
        store.create_array(f"data/{name}", data=values, chunks=values.shape, **options)
    return root


def write_hdf5(root):
    root.mkdir()
    with h5py.File(root / "episode_0.hdf5", "w") as file:
        file["action"], file["observations/images/top"] = STEPS, FRAMES
    return root


WRITERS = {
    "v3": lambda root: write_dataset(root, 1),
    "v2": lambda root: write_dataset(root, 1, "v2.1"),
    "zarr 2": write_zarr,
    "zarr 3": lambda root: write_zarr(root, 3, compressors=zarr.codecs.BloscCodec()),
    "hdf5": write_hdf5,
}


def outcome(root):
    """What is said of a dataset, and what was read from it."""
    try:
        found = inspect(root)
    except InputError as error:
        return str(error), None
    return " ".join(problem.message for problem in found.problems), (found.fingerprints, found.dataset.cameras)


@pytest.mark.parametrize("kind", WRITERS)
def test_damage_to_any_file_is_named_or_changes_nothing(tmp_path, kind):
    root = WRITERS[kind](tmp_path / "data")
    whole = outcome(root)
    assert whole[0] == ""
    for file in [file for file in root.rglob("*") if file.is_file() and file.name != ".zattrs"]:
        content = file.read_bytes()
        for name, damage in DAMAGE.items():
            damage(file)
            said, read = outcome(root)
            assert said or read == whole[1], (file, name)
            file.write_bytes(content)


@pytest.mark.parametrize(("kind", "suffix"), [("v3", "parquet"), ("v2", "mp4"), ("hdf5", "hdf5")])
def test_a_clone_without_git_lfs_is_told_to_pull(tmp_path, kind, suffix):
    for file in WRITERS[kind](tmp_path / "data").rglob(f"*.{suffix}"):
        file.write_bytes(POINTER)
    said, _ = outcome(tmp_path / "data")
    assert "git lfs pull" in said and "never closed" not in said


@pytest.mark.parametrize(("kind", "name"), [("hdf5", b"observations"), ("v2", b"frame_index")])
def test_a_name_that_is_no_longer_text(tmp_path, kind, name):
    root = WRITERS[kind](tmp_path / "data")
    (file,) = [*root.glob("*.hdf5"), *root.glob("data/*/*")]
    file.write_bytes(file.read_bytes().replace(name, name[:-1] + b"\xff"))
    assert file.name in outcome(root)[0]


def test_a_crashed_recording_with_odd_metadata(tmp_path):
    root = write_dataset(tmp_path / "data", 1)
    shutil.rmtree(root / "meta/episodes")
    edit_json(root / "meta/info.json", lambda info: info.update(video_path=""))
    assert "has no video_path" in outcome(root)[0]
    (table,) = root.glob("data/*/*")
    table.write_bytes(table.read_bytes()[:-9])
    edit_json(root / "meta/info.json", lambda info: info["features"]["action"].update(shape=[10**30]))
    assert "prevents its rescue" in outcome(root)[0]


def test_tracks_with_a_damaged_page(tmp_path):
    save_tracks({("top", "red"): true_track("red", 0, 5)}, file := tmp_path / "a.parquet", "truth")
    file.write_bytes(b"PAR1" + bytes(200) + file.read_bytes()[204:])
    with pytest.raises(InputError, match="is damaged"):
        load_tracks(file)


def test_a_picture_that_claims_a_billion_pixels(tmp_path):
    content = bytearray(cv2.imencode(".png", FRAMES[0])[1])
    content[16:24] = struct.pack(">II", 40_000, 40_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(InputError, match="too large"):
        read_image(tmp_path / "a.png")


@pytest.fixture(scope="module")
def things(tmp_path_factory):
    root = tmp_path_factory.mktemp("things")
    write_dataset(root / "data", 1)
    shutil.copytree(root / "data", root / "headless", ignore=shutil.ignore_patterns("meta"))
    shutil.copytree(root / "data/videos", root / "videos")
    (root / "folder").mkdir()
    (root / "empty.yaml").touch()
    (root / "cut.mp4").write_bytes(next(root.glob("videos/*/*/*")).read_bytes()[:200])
    (root / "other.json").write_text(json.dumps({"fps": 10}))
    (root / "tags.csv").write_text("episode,lamp\n0,on\n")
    return root


def refusal(command):
    error = CliRunner().invoke(app, command.split()).exception
    assert isinstance(error, InputError), (command, error)
    return str(error)


@pytest.mark.parametrize(
    "command",
    [
        "inspect {}",
        "convert {} --out new",
        "tag {} --csv tags.csv",
        "tag data --csv {}",
        "tag data --plan {}",
        "tag data --from {}",
        "laser {}",
        "laser cut.mp4 --rig {}",
        "label {} --out new",
        "export {} --out new",
        "limits {} --out new.json",
        "station --port 0 --plan {}",
        "station --port 0 --dataset {}",
        "station --port 0 --labels {}",
        "station --port 0 --schedule {} --trials new.csv",
        "serve {} --port 0",
        "run {} --robot stairwise_sim",
    ],
)
def test_the_wrong_thing_is_refused_by_name(things, monkeypatch, command):
    monkeypatch.chdir(things)
    monkeypatch.setattr("stairwise.station.server.serve", lambda *_: None)
    for wrong in ("nothing", "~nothing", "folder", "empty.yaml", "cut.mp4", "other.json"):
        assert wrong in refusal(command.format(wrong))
    assert not list(things.glob("new*"))


def test_what_is_nearly_a_dataset_is_told_what_it_lacks(things, monkeypatch):
    monkeypatch.chdir(things)
    assert "run_slam_pipeline.py" in refusal("inspect videos")
    assert "meta/info.json: is missing" in refusal("inspect headless")


def test_a_zeroed_text_does_not_hang_hdf5(tmp_path, monkeypatch):
    monkeypatch.setattr("stairwise.data.hdf5_texts.PATIENCE", 1.0)
    for name in ("episode_0", "episode_1"):
        with h5py.File(tmp_path / f"{name}.hdf5", "w") as file:
            file["action"], file.attrs["task"] = np.zeros((3, 2)), "lift the cup"
    raw = bytearray((tmp_path / "episode_1.hdf5").read_bytes())
    first_object = raw.index(b"GCOL") + 16
    raw[first_object : first_object + 16] = bytes(16)
    (tmp_path / "episode_1.hdf5").write_bytes(raw)
    with pytest.raises(InputError, match=r"episode_1\.hdf5: is damaged"):
        inspect(tmp_path)
