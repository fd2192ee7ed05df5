import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stairwise.data.boxes import UNKNOWN, column_names
from stairwise.data.convert import convert
from stairwise.data.labels.folder import Entry, Index, LabelFolder, Prompt
from stairwise.data.labels.overlay import content_key, twin_key, with_labels
from stairwise.data.labels.tracks import Track, load_tracks, save_tracks
from stairwise.data.sources import open_dataset, open_for_labels
from stairwise.errors import InputError
from tests.helpers import CAMERA, edit_json, numbered_episode, write_dataset
from tests.labelled import labelled_videos, true_track

LENGTH = 4


def steady(value, length=LENGTH, unsure=()):
    boxes = np.tile(np.float32([0, 0, value, 1, value / 2, 0.5]), (length, 1))
    return Track(boxes, ~np.isin(np.arange(length), unsure))


def labelled(root, tracks, numbers=(0, 1, 2), **columns):
    """A LeRobot dataset with labels of its own. `tracks` are the cup's, by episode. Returns the folder and the keys."""
    names = {key: column_names(["old"]) for key in columns}
    write_dataset(root, [numbered_episode(number, LENGTH, **columns) for number in numbers], names=names)
    (dataset, folder), entries = open_for_labels([root]), {}
    for number, track in tracks.items():
        key = content_key(dataset, episode := dataset.episodes[number])
        key = twin_key(key, episode) if key in entries else key
        save_tracks({(CAMERA, "cup"): track}, folder.tracked(key), "")
        entries[key] = Entry(episode=number, title="", frames=LENGTH, target="cup")
    folder.save_index(Index(sources=["../.."], objects={CAMERA: ["cup"]}, has_targets=True, recordings=entries))
    return folder, list(entries)


def right_edges(source):
    return [episode.columns()["boxes.top"][:, 2].tolist() for episode in open_dataset(source).episodes]


@given(st.dictionaries(st.tuples(st.text(), st.text()), st.tuples(st.integers(1, 5), st.booleans()), max_size=3))
def test_tracks_come_back_as_they_were_saved(tmp_path_factory, shapes):
    rng, tracks, path = np.random.default_rng(0), {}, tmp_path_factory.getbasetemp() / "tracks.parquet"
    for place, (length, outlined) in shapes.items():
        outlines = [rng.random((frame % 3, 6), np.float32).tolist() for frame in range(length)] if outlined else []
        tracks[place] = Track(rng.random((length, 6), np.float32), rng.random(length) < 0.5, outlines)
    save_tracks(tracks, path, "these")
    loaded = load_tracks(path, "these", outlines=True)
    assert list(loaded) == list(tracks)
    for ours, theirs in zip(tracks.values(), loaded.values(), strict=True):
        assert np.array_equal(ours.boxes, theirs.boxes) and np.array_equal(ours.sure, theirs.sure)
        assert ours.outlines == theirs.outlines
    assert load_tracks(path, "others") == {}


def test_sams_track_is_preferred_to_the_detectors(tmp_path):
    folder = LabelFolder(tmp_path)
    assert folder.tracks("key") == {} and not folder.exists
    save_tracks({(CAMERA, "cup"): steady(0.25), (CAMERA, "lid"): steady(0.5)}, folder.detected("key"), "")
    save_tracks({(CAMERA, "cup"): steady(0.75)}, folder.tracked("key"), "")
    assert {name: t.boxes[0, 2] for (_, name), t in folder.tracks("key").items()} == {"cup": 0.75, "lid": 0.5}


def test_a_new_prompt_replaces_the_old_one_and_withdraws_approval(tmp_path):
    folder, first = LabelFolder(tmp_path), Prompt(recording="a", camera=CAMERA, object="杯", point=(0.1, 0.2))
    later, moved = first.model_copy(update={"frame": 3}), first.model_copy(update={"point": (0.3, 0.4)})
    with folder.correcting() as corrections:
        corrections.add(first, later)
        corrections.approved.extend("ab")
    with folder.correcting() as corrections:
        corrections.add(moved)
    with pytest.raises(KeyboardInterrupt), folder.correcting() as corrections:
        corrections.prompts.clear()
        raise KeyboardInterrupt
    assert (folder.corrections().prompts, folder.corrections().approved) == ([moved, later], ["b"])


def test_later_versions_and_damage_are_refused_by_name(tmp_path):
    folder, (key,) = labelled(tmp_path, {0: steady(0.5)}, [0])
    with folder.correcting():
        table = pq.read_table(folder.tracked(key))
    pq.write_table(table.replace_schema_metadata({"version": "2"}), folder.tracked(key))
    with pytest.raises(InputError, match=rf"{key}\.parquet.*Upgrade"):
        right_edges(tmp_path)
    folder.tracked(key).write_bytes(b"PAR1")
    with pytest.raises(InputError, match=rf"{key}\.parquet: is damaged"):
        right_edges(tmp_path)
    for name in ("corrections.json", "labels.json"):
        edit_json(folder.path / name, lambda content: content.update(version=2))
        with pytest.raises(InputError, match=f"{name}.*Upgrade"):
            open_dataset(tmp_path)


def test_a_dataset_shows_its_labels_and_only_what_is_sure(tmp_path):
    own = {"boxes.top": np.ones((LENGTH, 6), np.float32)}
    folder, keys = labelled(tmp_path, {0: steady(0.5, unsure=[1]), 1: steady(0.5, LENGTH + 1)}, **own)
    assert open_dataset(tmp_path).names["boxes.top"] == column_names(["cup"])
    assert right_edges(tmp_path) == [[0.5, UNKNOWN, 0.5, 0.5], [UNKNOWN] * LENGTH, [UNKNOWN] * LENGTH]
    with folder.correcting() as corrections:
        corrections.approved.append(keys[0])
        corrections.names[keys[1]] = "mug"
    assert right_edges(folder.path)[0] == [0.5] * LENGTH
    assert [episode.columns()["target"][0] for episode in open_dataset(tmp_path).episodes] == ["cup", "mug", ""]


def test_labels_follow_episodes_that_are_renumbered(tmp_path):
    folder, _ = labelled(tmp_path / "before", {0: steady(0.25), 2: steady(0.75)})
    after = write_dataset(tmp_path / "after", [numbered_episode(number, LENGTH) for number in (2, 1, 0)])
    shutil.copytree(folder.path, open_for_labels([after])[1].path)
    assert [edges[0] for edges in right_edges(after)] == [0.75, UNKNOWN, 0.25]


def test_episodes_with_the_same_actions_keep_their_own_labels(tmp_path):
    labelled(tmp_path, {0: steady(0.25), 1: steady(0.75)}, [7, 7])
    assert [edges[0] for edges in right_edges(tmp_path)] == [0.25, 0.75]


def test_converting_writes_the_labels_into_the_dataset(tmp_path):
    labelled(tmp_path / "data", {0: steady(0.5, unsure=[3])}, [0])
    copy = open_dataset(convert([tmp_path / "data"], tmp_path / "copy"))
    assert copy.labels is None and copy.episodes[0].columns()["target"][0] == "cup"
    assert right_edges(copy) == [[0.5, 0.5, 0.5, UNKNOWN]]


def test_videos_keep_their_labels_when_renamed_and_moved(tmp_path):
    labelled_videos(tmp_path / "here", 2, LENGTH)
    there = (tmp_path / "here").rename(tmp_path / "there")
    (there / "videos" / "0.mp4").rename(there / "videos" / "9.mp4")
    for video, episode in zip((1, 0), with_labels(*open_for_labels([there / "labels"])).episodes, strict=True):
        assert np.array_equal(episode.columns()["boxes.video"][:, :6], true_track("red", video, LENGTH).boxes)
    with pytest.raises(InputError, match="videos but no actions"):
        open_dataset(there / "labels")
