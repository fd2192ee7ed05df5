from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from stairwise.data import cache, video
from stairwise.data.cache import CachedFrames, cache_size, trim_cache
from stairwise.data.sources import open_dataset
from tests.helpers import CAMERA, SIZE, number_of, numbered, write_dataset

EPISODE_BYTES = 12 * 16 * 24 * 3


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("STAIRWISE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "_SHARD_BYTES", EPISODE_BYTES)
    return write_dataset(tmp_path / "data")


@pytest.fixture
def decodes(monkeypatch):
    calls, read = [], video.Video.read
    monkeypatch.setattr(video.Video, "read", lambda self, *span: calls.append(self.file.name) or read(self, *span))
    return calls


def frames_of(root):
    return CachedFrames(open_dataset(root).episodes, [CAMERA], (16, 24))


def numbers(frames):
    return [number_of(views[0]) for views in frames[np.array([35, 0, 11, 12])]]


def test_runs_that_share_the_cache_decode_each_episode_once(root, decodes):
    with ThreadPoolExecutor(4) as pool:
        assert list(map(numbers, pool.map(frames_of, [root] * 4))) == [[2011, 0, 11, 1000]] * 4
    assert len(decodes) == 3 and cache_size() == 3 * EPISODE_BYTES


def test_only_a_changed_source_is_decoded_again(root, decodes):
    frames_of(root)
    video.encode(map(numbered, range(50, 62)), root / f"videos/{CAMERA}/chunk-000/file-001.mp4", 10, SIZE)
    assert numbers(frames_of(root)) == [2011, 0, 11, 50]
    assert decodes[3:] == ["file-001.mp4"]


@pytest.mark.parametrize("episodes", [0, 2])
def test_the_cap_holds_and_the_frames_are_still_right(root, monkeypatch, episodes):
    monkeypatch.setenv("STAIRWISE_CACHE_GB", str((episodes * EPISODE_BYTES + 10) / 1e9))
    assert numbers(frames_of(root)) == [2011, 0, 11, 1000]
    assert cache_size() == episodes * EPISODE_BYTES


def test_clearing_does_not_disturb_a_run(root):
    frames = frames_of(root)
    trim_cache()
    assert cache_size() == 0 and numbers(frames) == [2011, 0, 11, 1000]
