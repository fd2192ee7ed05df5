import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from stairwise.data import video
from stairwise.data.checks import inspect, usable
from stairwise.data.dataset import Dataset
from stairwise.data.frames import StoredImages
from stairwise.data.motion import idle_start
from stairwise.errors import InputError
from tests.helpers import CAMERA, SIZE, edit_json, number_of, numbered, numbered_episode, write_dataset

VIDEO = f"videos/chunk-000/{CAMERA}/episode_000001.mp4"
TABLE = "data/chunk-000/episode_000001.parquet"


def cut(path, share=0.5):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])


def messages(root):
    return "\n".join(f"{problem.severity}: {problem.message}" for problem in inspect(root).problems)


@pytest.mark.parametrize(
    ("file", "damage", "cause", "readable"),
    [
        (VIDEO, Path.unlink, "is missing", 3),
        (VIDEO, cut, "cannot be decoded", 3),
        (VIDEO, lambda path: video.encode(map(numbered, range(7)), path, 10, SIZE), "7 frames for 12 actions", 3),
        (TABLE, Path.unlink, "is missing", 2),
        (TABLE, cut, "not readable parquet", 2),
    ],
)
def test_a_broken_part_is_named_and_stops_use_unless_skipped(tmp_path, capsys, file, damage, cause, readable):
    root = write_dataset(tmp_path, version="v2.1")
    damage(root / file)
    found = inspect(root)
    assert len(found.dataset.episodes) == readable
    (problem,) = found.problems
    assert (problem.severity, problem.episode) == ("error", 1)
    assert file in problem.message and cause in problem.message
    with pytest.raises(InputError, match=r"(?s)--skip-broken.*episode_000001"):
        usable(root, skip_broken=False)
    kept = usable(root, skip_broken=True).episodes
    assert "dropped 1 episode(s): 1" in capsys.readouterr().err
    # The gap must not pair the later episode's actions with the earlier one's video.
    assert [number_of(next(episode.videos[CAMERA].read(3, 4))) for episode in kept] == [3, 2003]
    assert [episode.columns()["action"][3, 0] for episode in kept] == [3, 2003]


def test_a_camera_with_no_files_is_dropped_and_the_episodes_kept(tmp_path):
    root = write_dataset(tmp_path)
    shutil.rmtree(root / "videos")
    assert "has no files at all" in messages(root)
    kept = usable(root, skip_broken=True)
    assert (len(kept.episodes), kept.cameras) == (3, {})


def test_nan_constants_idle_starts_and_frozen_cameras(tmp_path):
    ramp = np.stack([np.arange(40.0), np.ones(40)], 1).astype(np.float32)
    spoilt, idle = np.where(ramp == 5, np.nan, ramp), np.maximum(ramp, [15, 0], dtype=np.float32)
    episodes = [
        numbered_episode(n, 40, **{"action": a, "observation.state": a}) for n, a in enumerate([spoilt, idle, ramp])
    ]
    stuck = StoredImages(Path(), None, lambda: [numbered(min(n, 10)) for n in range(40)])
    text = messages(write_dataset(tmp_path, [*episodes[:2], replace(episodes[2], videos={CAMERA: stuck})]))
    assert "error: Episode 0" in text and "NaN or infinity in action, first at frame 5" in text
    assert "nothing moves for the first 16 frames" in text
    assert "is frozen from frame 10 to 39" in text and text.count("frozen from") == 1
    assert "1 constant dimension(s) of action: 1" in text


def test_counts_that_disagree(tmp_path):
    root = write_dataset(tmp_path, version="v2.1")
    index = root / "meta/episodes.jsonl"
    index.write_text(index.read_text().replace('"length": 12', '"length": 14', 1) + '{"episode_ind')
    text = messages(root)
    assert "has 12 rows for it, but the index says 14" in text
    assert "total_frames is 36, but the episode index has 38" in text
    assert "line 4 is damaged" in text


def test_sensor_noise_does_not_end_an_idle_start_and_a_steady_speed_is_not_one():
    rng = np.random.default_rng(0)
    joints = np.stack([np.maximum(np.arange(100.0) - 30, 0), np.zeros(100)], 1) + rng.normal(0, 0.05, (100, 2))
    assert idle_start({"action": joints, "observation.state": joints}) in range(30, 34)
    speeds = np.repeat([[1.0, 0, 1], [0, 1, 1]], 50, axis=0)
    assert idle_start({"action": speeds}) == 0
    assert idle_start({"action": speeds, "observation.state": speeds.cumsum(0)}) <= 2


def test_a_swing_that_is_sampled_coarsely_is_no_idle_start():
    rng = np.random.default_rng(0)
    episodes = []
    for number, length in enumerate(rng.integers(5, 25, 200).tolist()):
        swing = np.sin(np.linspace(0, 1, length)[:, None] * rng.uniform(2, 6, 2) + rng.uniform(0, 6, 2))
        episodes.append(numbered_episode(number, length, **{"action": swing, "observation.state": swing}))
    assert not inspect(Dataset(Path(), "made up", 2, {}, episodes)).problems


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
@pytest.mark.parametrize("key", ["data_path", "video_path"])
@pytest.mark.parametrize("path", ["../other/x", "/etc/hostname", "data\\..\\..\\x", "C:/x", "{video_key:03d}"])
def test_metadata_cannot_reach_outside_the_folder(tmp_path, version, key, path):
    root = write_dataset(tmp_path, 1, version)
    edit_json(root / "meta/info.json", lambda info: info.update({key: path}))
    with pytest.raises(InputError, match=r"outside the dataset|cannot fill"):
        inspect(root)


def test_a_playlist_in_place_of_a_video_is_not_followed(tmp_path):
    root = write_dataset(tmp_path, version="v2.1")
    (root / VIDEO).write_text("ffconcat version 1.0\nfile episode_000000.mp4\n")
    assert "cannot be decoded" in messages(root)


def test_a_stray_copy_of_a_file_is_nobodys_episode(tmp_path):
    root = write_dataset(tmp_path, version="v2.1")
    for file in list(root.rglob("episode_000002.*")):
        shutil.copy(file, file.with_stem("episode_000002 (1)"))
    second = usable(root, skip_broken=False).episodes[1]
    assert second.columns()["action"][0, 0] == number_of(next(second.videos[CAMERA].read(0, 1))) == 1000


def test_spare_frames_are_an_error_when_the_clocks_disagree(tmp_path):
    root = write_dataset(tmp_path, version="v2.1")
    video.encode(map(numbered, range(36)), root / VIDEO, 10, SIZE)
    assert "warning: Episode 1" in messages(root) and "error:" not in messages(root)
    table = pq.read_table(root / TABLE)
    late = table.set_column(table.column_names.index("timestamp"), "timestamp", [np.arange(4, 16) / 10])
    pq.write_table(late, root / TABLE)
    assert "starts 0.4 s before the actions" in messages(root)
    video.encode(map(numbered, range(36)), root / VIDEO, 30, SIZE)
    assert "runs at 30 fps, but the actions at 10" in messages(root)


def test_an_episode_does_not_borrow_frames_from_beyond_its_span(tmp_path):
    index = write_dataset(tmp_path) / "meta/episodes/chunk-000/file-000.parquet"
    table, key = pq.read_table(index), f"videos/{CAMERA}/to_timestamp"
    pq.write_table(table.set_column(table.column_names.index(key), key, [[0.9, 1.2, 1.2]]), index)
    assert "9 frames for 12 actions" in messages(tmp_path)


def test_rescue_stops_at_a_missing_video_and_does_not_shift_the_rest(tmp_path):
    root = write_dataset(tmp_path, 4)
    shutil.rmtree(root / "meta/episodes")
    (root / f"videos/{CAMERA}/chunk-000/file-001.mp4").unlink()
    assert [episode.number for episode in usable(root, skip_broken=True).episodes] == [0]


def test_the_real_size_wins_and_users_of_a_dataset_hear_its_warnings(tmp_path, capsys):
    root = write_dataset(tmp_path, map(numbered_episode, [0, 1, 0]))
    edit_json(root / "meta/info.json", lambda info: info["features"][CAMERA].update(shape=[48, 32, 3]))
    assert usable(root, skip_broken=False).cameras == {CAMERA: SIZE}
    said = capsys.readouterr().err
    assert "is 48×32, not as declared" in said and "repeat an earlier one's actions and states: 2" in said
