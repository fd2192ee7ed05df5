"""The pipeline round SAM. A stand-in that follows colour takes SAM's place, except in the last test."""

import hashlib
import shutil
from pathlib import Path

import numpy as np
import pytest

from benchmarks.cues import draw_dot
from stairwise.data.boxes import UNKNOWN, boxes_of_masks, overlap
from stairwise.data.dataset import Episode
from stairwise.data.frames import StoredImages
from stairwise.data.labels.folder import LabelFolder
from stairwise.data.labels.tracks import Track
from stairwise.data.sources import open_dataset
from stairwise.data.video import encode
from stairwise.data.video_files import CAMERA as VIDEO
from stairwise.errors import InputError
from stairwise.label import spreading
from stairwise.label.detector import load_detector
from stairwise.label.options import Click, LabelOptions
from stairwise.label.pipeline import label
from stairwise.train import TrainOptions, train
from tests import umi
from tests.helpers import CAMERA, stairwise, write_dataset

SIZE, SIDE, LENGTH = (64, 96), 14, 8
COLOURS = {"blue": (40, 60, 190), "yellow": (170, 160, 40)}
QUICK = LabelOptions(steps=2, detector="small")


def corners(number):
    """(frames, 2 squares, 2). They drift apart, and either may be the upper one."""
    rng = np.random.default_rng(number)
    start = np.stack([rng.integers(10, 70, 2), rng.permutation([6, 40]) + rng.integers(0, 6, 2)], 1)
    return start + np.arange(LENGTH)[:, None, None] * np.array([[1, 0], [-1, 0]])


def truth(number, name):
    low = corners(number)[:, list(COLOURS).index(name)]
    return np.hstack([low, low + SIDE, low + SIDE / 2]) / (SIZE[::-1] * 3)


def pictures(number):
    frames = np.full((LENGTH, *SIZE, 3), 90 + number, np.uint8)
    for frame, places in zip(frames, corners(number), strict=True):
        for (x, y), colour in zip(places, COLOURS.values(), strict=True):
            frame[y : y + SIDE, x : x + SIDE] = colour
    return frames


def click(number, name, called=None):
    return Click(called or name, point=tuple(corners(number)[0, list(COLOURS).index(name)] + 7.0), episode=number)


def videos(folder, count, dots=None):
    folder.mkdir()
    for number in range(count):
        frames = pictures(number)
        if name := (dots or {}).get(number):
            for t in range(4):
                x, y = truth(number, name)[t, 4:] * SIZE[::-1]
                frames[t] = draw_dot(frames[t], x, y, np.random.default_rng(t), "green", 40)
        encode(frames, folder / f"{number}.mp4", 10, SIZE)
    return folder


def dataset(folder, tasks):
    def episode(number, task):
        action = np.float32(truth(number, "blue")[:, 4:])
        columns = {"action": action, "observation.state": action[::-1].copy(), "task": np.full(LENGTH, task, object)}
        return Episode(
            number, LENGTH, Path(), columns.copy, {CAMERA: StoredImages(Path(), None, pictures(number).view)}
        )

    return write_dataset(folder, [episode(*item) for item in enumerate(tasks)], cameras={CAMERA: SIZE})


@pytest.fixture
def followed(monkeypatch):
    """The files that the stand-in was asked to follow something in."""
    asked = []

    def follow(sam, frames, length, prompts, exact, tick):
        asked.append(frames.file.name)
        images, tracks = np.array(list(frames.read(0, length)), int), {}
        for prompt in prompts:
            x, y = np.multiply(prompt.point, SIZE[::-1]).astype(int)
            colour = images[prompt.frame, y + 5 * bool(prompt.glare), x]
            nearest = min(COLOURS.values(), key=lambda own: np.abs(colour - own).sum())
            tracks[prompt.object] = Track(boxes_of_masks(np.abs(images - nearest).sum(-1) < 50), np.ones(length, bool))
        return tracks

    monkeypatch.setattr(spreading, "track_objects", follow)
    return asked


def test_a_few_clicks_label_a_whole_dataset_that_then_trains(tmp_path, followed):
    source = dataset(tmp_path / "data", ["push"] * 8)
    before = {file: hashlib.sha256(file.read_bytes()).digest() for file in source.rglob("*") if file.is_file()}
    result = label(source, options=LabelOptions(steps=150), clicks=[click(n, c) for n in range(3) for c in COLOURS])
    assert (result.prompted, result.objects, result.doubts) == (3, {"top": ["blue", "yellow"]}, {})
    assert all(hashlib.sha256(file.read_bytes()).digest() == own for file, own in before.items())
    for episode in open_dataset(source).episodes[3:]:
        boxes = episode.columns()["boxes.top"].reshape(LENGTH, 2, 6)
        assert all(overlap(boxes[:, i], truth(episode.number, name)).mean() > 0.75 for i, name in enumerate(COLOURS))
    found = load_detector(result.folder).detect(pictures(20)[0], "yellow")
    assert found == pytest.approx(truth(20, "yellow")[0, :4] * (SIZE[::-1] * 2), abs=2.5)
    assert train(source, tmp_path / "policy", TrainOptions(steps=2)).policy == "objects"


def test_a_second_run_does_only_what_changed_and_keeps_the_options(tmp_path, followed):
    source, out = videos(tmp_path / "videos", 3), tmp_path / "labels"
    label(source, out, QUICK, clicks=[click(0, "blue", "Blue cube")])
    weights = (out / "detector.safetensors").stat().st_mtime_ns
    label(out)
    assert (followed, (out / "detector.safetensors").stat().st_mtime_ns) == (["0.mp4"], weights)
    result = label(out, clicks=[click(2, "blue", " blue  CUBE")])
    assert (followed, result.objects) == (["0.mp4", "2.mp4"], {"video": ["Blue cube"]})
    assert (out / "detector.safetensors").stat().st_mtime_ns != weights


def test_a_point_that_lands_on_the_table_is_doubted_and_teaches_nothing_but_a_box_is_believed(tmp_path, monkeypatch):
    table = Track(np.tile(np.float32([0, 0.1, 1, 1, 0.5, 0.5]), (LENGTH, 1)), np.ones(LENGTH, bool))
    monkeypatch.setattr(spreading, "track_objects", lambda *_: {"cube": table})
    source = dataset(tmp_path / "data", ["push"] * 2)
    result = label(source, options=QUICK, clicks=[Click("cube", point=(2, 60))])
    assert "may have missed" in result.doubts[0][0] and not (result.folder / "detector.safetensors").exists()
    assert (open_dataset(source).episodes[0].columns()["boxes.top"] == UNKNOWN).all()
    assert 0 not in label(source, clicks=[Click("cube", box=(0, 6, 96, 64))], spread=False).doubts
    assert np.allclose(open_dataset(source).episodes[0].columns()["boxes.top"], table.boxes)


def test_approved_boxes_outlive_a_new_detector(tmp_path, followed):
    source, folder = videos(tmp_path / "videos", 3), LabelFolder(tmp_path / "labels")

    def boxes():
        return [folder.tracks(key)[VIDEO, "blue"].boxes.tolist() for key in folder.index().recordings]

    label(source, folder.path, LabelOptions(steps=60, detector="small"), clicks=[click(0, "blue")])
    earlier = boxes()
    assert 1 not in label(folder.path, options=QUICK, approve=[1]).doubts
    assert boxes()[1] == earlier[1] and boxes()[2] != earlier[2]


def test_labels_follow_videos_that_are_renamed_or_moved(tmp_path, followed):
    (tmp_path / "a").mkdir()
    source = videos(tmp_path / "a" / "videos", 2)
    label(source, tmp_path / "a" / "labels", clicks=[click(0, "blue")], spread=False)
    shutil.move(tmp_path / "a", tmp_path / "b")
    assert list(label(tmp_path / "b" / "labels", spread=False).doubts) == [1]
    (tmp_path / "b" / "videos" / "0.mp4").rename(tmp_path / "b" / "videos" / "9.mp4")
    assert list(label(tmp_path / "b" / "videos", tmp_path / "b" / "labels", spread=False).doubts) == [0]
    assert followed == ["0.mp4"]


def test_one_bad_video_does_not_stop_the_rest(tmp_path, followed):
    source = videos(tmp_path / "videos", 4)
    (source / "1.mp4").write_bytes(b"not a video")
    (source / "2.mp4").write_bytes((source / "2.mp4").read_bytes()[:900])
    result = label(source, tmp_path / "labels", QUICK, clicks=[click(0, "blue")])
    assert all("cannot be read" in result.doubts[number][0] for number in (1, 2))
    assert len(list((result.folder / "detected").iterdir())) == 1


def test_dots_are_followed_in_a_subset_and_wherever_the_detector_misses_them(tmp_path, followed):
    source = videos(tmp_path / "videos", 5, dict.fromkeys(range(4), "blue"))
    first = label(source, tmp_path / "labels", LabelOptions(subset=2, steps=1), spread=False)
    assert (followed, first.targets) == (["0.mp4", "3.mp4"], dict.fromkeys(range(5), "object"))
    second = label(first.folder)
    assert second.prompted == 4 and "elsewhere than the laser's dot" in second.doubts[1][0]


def test_a_dot_on_the_wrong_thing_is_doubted_and_not_trusted(tmp_path, followed):
    source = videos(tmp_path / "videos", 4, {0: "blue", 1: "blue", 2: "yellow", 3: "blue"})
    for _ in range(2):
        result = label(source, tmp_path / "labels", spread=False)
        assert list(result.doubts) == [2] and "looks unlike" in result.doubts[2][0]
    folder = LabelFolder(result.folder)
    assert [folder.tracks(key)[VIDEO, "object"].sure.any() for key in folder.index().recordings] == [1, 1, 0, 1]
    assert len(followed) == 4


def test_later_tracks_are_vetted_against_earlier_ones_which_are_not_decoded_again(tmp_path, followed, monkeypatch):
    decoded, colour_of = [], spreading.colour_of
    monkeypatch.setattr(spreading, "colour_of", lambda *given: decoded.append(given[0].file.name) or colour_of(*given))
    monkeypatch.setattr(spreading, "taught_detector", lambda *_: True)
    monkeypatch.setattr(spreading.Spreader, "_detect", lambda *_: {})
    source = videos(tmp_path / "videos", 4, {0: "blue", 1: "blue", 2: "yellow", 3: "blue"})
    doubts = label(source, tmp_path / "labels", LabelOptions(subset=2)).doubts
    assert decoded == ["0.mp4", "3.mp4", "1.mp4", "2.mp4"]
    assert [number for number, why in doubts.items() if "looks unlike" in " ".join(why)] == [2]


def test_an_episode_that_cannot_be_read_keeps_its_key_and_is_named_once(tmp_path):
    source = write_dataset(tmp_path / "data", 2, "v2.1")
    (source / "data/chunk-000/episode_000001.parquet").unlink()
    result = label(source, options=LabelOptions(laser=False))
    assert list(LabelFolder(result.folder).index().recordings)[1] == "21cf1342fe91ff76ee8d9829"
    assert 'Episode 0 <span class="quiet">12 frames<' in result.review.read_text()


def test_the_dots_of_a_name_that_seldom_shows_one_are_doubted(tmp_path, followed):
    source = videos(tmp_path / "videos", 5, {0: "blue", 1: "blue", 2: "yellow"})
    names = {0: "blue", 1: "blue", 2: "yellow", 3: "yellow", 4: "yellow"}
    doubts = label(source, tmp_path / "labels", names=names, spread=False).doubts
    assert "may be a glint" in doubts[2][0] and not doubts.keys() & {0, 1}


def test_a_new_name_takes_the_old_track_away(tmp_path, followed):
    source, folder = videos(tmp_path / "videos", 2, {0: "blue", 1: "yellow"}), LabelFolder(tmp_path / "labels")
    label(source, folder.path, spread=False)
    result = label(folder.path, names={0: "blue"}, spread=False)
    assert [list(folder.tracks(key)) for key in folder.index().recordings] == [[(VIDEO, "blue")], []]
    assert "no name" in result.doubts[1][0]


def test_a_umi_session_gets_boxes_for_each_of_its_poses(tmp_path, monkeypatch):
    box = np.float32([0.1, 0.2, 0.3, 0.4, 0.2, 0.3])

    def still(sam, frames, length, *_):
        return {"cup": Track(np.tile(box, (length, 1)), np.ones(length, bool))}

    monkeypatch.setattr(spreading, "track_objects", still)
    umi.write_session(tmp_path, 1)
    assert not label(tmp_path, clicks=[Click("cup", point=(9, 9))]).doubts
    columns = open_dataset(tmp_path).episodes[0].columns()
    np.testing.assert_array_equal(columns["boxes.camera0_rgb"], np.tile(box, (len(columns["action"]), 1)))


def test_a_look_at_a_dataset_with_no_laser_changes_nothing_for_later_clicks(tmp_path, followed):
    source = dataset(tmp_path / "data", ["push"] * 2)
    assert label(source).objects == {}
    assert label(source, clicks=[click(0, "blue")], spread=False).targets == {}
    assert (open_dataset(source).episodes[1].columns()["boxes.top"] == UNKNOWN).all()


def test_targets_come_from_the_tasks_and_training_needs_them_all(tmp_path, followed):
    source = dataset(tmp_path / "data", ["Push the BLUE one", "push yellow", "push it", "blue, please"])
    options = LabelOptions(objects=tuple(COLOURS), steps=2)
    result = label(source, options=options, clicks=[click(0, "blue"), click(1, "yellow")])
    assert result.targets == {0: "blue", 1: "yellow", 3: "blue"}
    with pytest.raises(InputError, match="name no target: 2"):
        train(source, tmp_path / "policy", TrainOptions("bbox-dp", steps=2))
    assert np.isfinite(train(source, tmp_path / "policy", TrainOptions("bbox-dp", steps=2, skip_broken=True)).last_loss)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (Click("a", point=(97, 5)), "96×64 pixels"),
        (Click("a", box=(9, 9, 5, 20)), "no width"),
        (Click("a", point=(5, 5), frame=LENGTH), "no frame 8"),
        (Click("a", point=(5, 5), episode=7), "no episode 7"),
        (Click("a", point=(5, 5), camera="wrist"), "Unknown camera"),
    ],
)
def test_a_bad_click_is_refused_with_all_that_came_with_it(tmp_path, bad, cause):
    with pytest.raises(InputError, match=cause):
        label(videos(tmp_path / "videos", 1), tmp_path / "labels", clicks=[click(0, "blue"), bad])
    assert not LabelFolder(tmp_path / "labels").corrections().prompts


def test_other_folders_are_left_alone(tmp_path):
    source = videos(tmp_path / "videos", 2)
    with pytest.raises(InputError, match="holds other files"):
        label(source, source)
    label(source / "0.mp4", tmp_path / "labels")
    with pytest.raises(InputError, match="other recordings"):
        label(source / "1.mp4", tmp_path / "labels")
    assert LabelFolder(tmp_path / "labels").index().sources == ["../videos/0.mp4"]


def test_the_command_with_the_real_sam(tmp_path, device):
    source, out = videos(tmp_path / "videos", 1), tmp_path / "labels"
    assert "must be X,Y" in stairwise("label", source, "--point", "cube=3", status=2)
    x, y = click(0, "blue").point
    options = "--point", f"cube={x}, {y}", "--out", out, "--device", device, "--json"
    result = stairwise("label", source / "0.mp4", *options)
    assert result["objects"] == {"video": ["cube"]} and Path(result["review"]).is_file()
    (key,) = LabelFolder(out).index().recordings
    assert overlap(LabelFolder(out).tracks(key)[VIDEO, "cube"].boxes, truth(0, "blue")).mean() > 0.8
