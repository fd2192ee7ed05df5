import errno
import json
import os
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from stairwise.data.boxes import column_names
from stairwise.data.checks import inspect
from stairwise.data.convert import convert
from stairwise.data.sources import open_dataset
from stairwise.data.tagging import tag
from stairwise.errors import InputError
from tests.helpers import CAMERA, edit_json, number_of, numbered_episode, write_dataset


def content(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.mark.parametrize("version", ["v3.0", "v2.1"])
def test_merging_keeps_frames_setups_boxes_and_task_text(tmp_path, version):
    boxes, words = np.float32(np.arange(12 * 6).reshape(12, 6) / 100), np.array(["reach"] * 6 + ["lift"] * 6, object)
    boxed = [numbered_episode(7, **{"boxes.top": boxes, "task": words})]
    first = write_dataset(tmp_path / "first", 2, "v2.1")
    second = write_dataset(tmp_path / "second", boxed, names={"boxes.top": column_names(["cup"])})
    (tmp_path / "tags.csv").write_text("episode,table\n1,wood")
    tag(first, table=tmp_path / "tags.csv")
    found = inspect(convert([first, second], tmp_path / "merged", version=version))
    episodes = found.dataset.episodes
    assert (found.dataset.format, found.problems) == (f"lerobot-{version}", ())
    assert [episode.setup for episode in episodes] == [{}, {"table": "wood"}, {}]
    assert [number_of(next(episode.videos[CAMERA].read(2, 3))) for episode in episodes] == [2, 1002, 7002]
    np.testing.assert_array_equal(episodes[2].columns()["boxes.top"], boxes)
    assert not episodes[0].columns()["boxes.top"].any() and list(episodes[2].columns()["task"]) == list(words)


def test_statistics_are_recomputed_from_the_frames(tmp_path):
    source = write_dataset(tmp_path / "source", [numbered_episode(n, 10 + 7 * n) for n in range(4)])
    (source / "meta/stats.json").write_text("{}")
    stats = json.loads((convert([source], tmp_path / "copy") / "meta/stats.json").read_text())["action"]
    actions = np.concatenate([episode.columns()["action"] for episode in open_dataset(source).episodes]).astype(float)
    for name, truth in {"mean": actions.mean(0), "std": actions.std(0), "min": actions.min(0)}.items():
        np.testing.assert_allclose(stats[name], truth)
    np.testing.assert_allclose(stats["q90"], np.quantile(actions, 0.9, axis=0, method="nearest"))


def test_unlike_sources_are_refused_with_the_fix(tmp_path):
    plain, out = write_dataset(tmp_path / "plain", 1), tmp_path / "out"
    other = convert([plain], tmp_path / "other", rename={"top": "above"})
    with pytest.raises(InputError, match="--rename"):
        convert([plain, other], out)
    wide = write_dataset(tmp_path / "wide", [numbered_episode(0, action=np.ones((12, 3)))])
    with pytest.raises(InputError, match="action has 3 dimensions, not 2"):
        convert([plain, wide], out)
    xy, yx, uv = (replace(open_dataset(plain), names={"action": tuple(names)}) for names in ("xy", "yx", "uv"))
    with pytest.raises(InputError, match="another order: y, x, not x, y"):
        convert([plain, xy, yx], out)
    with pytest.raises(InputError, match=r"action is \(u, v\), not \(x, y\)"):
        convert([plain, xy, uv], out)
    with pytest.raises(InputError, match="Give it with --fps"):
        convert([replace(open_dataset(plain), fps=None)], out)
    edit_json(wide / "meta/info.json", lambda info: info.update(fps=30))
    with pytest.raises(InputError, match="30 fps, not 10"):
        convert([plain, wide], out)
    with pytest.raises(InputError, match="overlaps"):
        convert([plain], plain, force=True)
    assert list(open_dataset(convert([plain, other], out, rename={"above": "top"})).cameras) == [CAMERA]


@pytest.mark.parametrize("version", ["v3.0", "v2.1"])
def test_a_disk_that_fills_at_any_write_loses_nothing_and_the_next_run_carries_on(tmp_path, monkeypatch, version):
    source = write_dataset(tmp_path / "source")
    before, expected = content(source), content(convert([source], tmp_path / "expected", version=version))
    kept = []
    for room in count():
        out, writes = tmp_path / str(room), count()

        def fsync(_, room=room, writes=writes):
            if next(writes) >= room:
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fsync)
            try:
                convert([source], out, version=version)
                break
            except OSError:
                pass
        if (out / "meta/info.json").exists():
            found = inspect(out)
            assert not any(problem.episode is not None for problem in found.problems)
            kept.append(len(found.dataset.episodes))
        assert content(convert([source], out, version=version)) == expected
    assert kept[-1] == 3 and 2 in kept and content(source) == before


def test_an_episode_is_read_once_to_check_it_and_once_to_write_it(tmp_path):
    source, reads = open_dataset(write_dataset(tmp_path / "source", 1)), []
    (episode,) = source.episodes
    counted = replace(episode, columns=lambda: reads.append(1) or episode.columns())
    convert([replace(source, episodes=[counted])], tmp_path / "copy")
    assert len(reads) == 2
