import json
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from stairwise.data.boxes import UNKNOWN, column_names
from stairwise.data.dataset import Dataset
from stairwise.data.frames import StoredImages, read_image
from stairwise.data.labels.tracks import Track, save_tracks
from stairwise.data.video_files import CAMERA as VIDEO
from stairwise.errors import InputError
from stairwise.label.export import export
from stairwise.label.export_formats import joined, write_yolo
from stairwise.label.export_frames import View, split
from tests.helpers import CAMERA, SIZE, number_of, numbered, numbered_episode, stairwise, write_dataset
from tests.labelled import HEIGHT, SIDE, WIDTH, corner, edit_track, labelled_videos, true_track

BOX, HIDDEN, UNSAID = [0.25, 0.5, 0.75, 1, 0.5, 0.75], [0] * 6, [UNKNOWN] * 6
ROW = "0.500000 0.750000 0.500000 0.500000\n"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def boxed(episodes, objects=("cup", "lid"), targets=None):
    """A dataset from a list of episodes, each a list of frames, each a list of boxes."""
    made = []
    for number, frames in enumerate(episodes):
        columns = {"boxes.top": np.float32(frames).reshape(len(frames), -1)}
        columns |= {"target": np.full(len(frames), targets[number], object)} if targets else {}
        episode = numbered_episode(number, len(frames), **columns)
        episode.videos[CAMERA].file = Path(__file__)
        made.append(episode)
    return Dataset(Path(__file__), "made-up", 10, {CAMERA: SIZE}, made, {"boxes.top": column_names(objects)})


def rows(out):
    """Each label file's text, by the number that its picture spells."""
    pictures = sorted(out.glob("images/*/*.jpg"))
    assert len(pictures) == len(list(out.glob("labels/*/*")))
    return {number_of(read_image(p)): (out / "labels" / p.parent.name / f"{p.stem}.txt").read_text() for p in pictures}


def origin(file):
    return tuple(map(int, Path(file).stem.split("_")[1:]))


def test_the_command_writes_yolo_boxes_that_lie_on_the_objects(tmp_path, out):
    folder = labelled_videos(tmp_path, 5, 6)[1]
    done = stairwise("export", folder.path, "--format", "yolo", "--out", out, "--stride", 4, "--json")
    data = yaml.safe_load((out / "data.yaml").read_text())
    assert data["names"] == {0: "red", 1: "green"} and done["val"]["boxes"] == {"red": 2, "green": 2}
    assert sorted(done["train"]["episodes"] + done["val"]["episodes"]) == list(range(5))
    for part in ("train", "val"):
        pictures = sorted((out / data[part]).iterdir())
        assert list(map(origin, pictures)) == [(e, frame) for e in done[part]["episodes"] for frame in (0, 4)]
        for picture in pictures:
            image = read_image(picture).astype(int)
            for category, *box in np.loadtxt(out / "labels" / part / f"{picture.stem}.txt"):
                mask = image[..., int(category)] - image[..., 2] > 90
                left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
                found = [left + width / 2, top + height / 2, width, height]
                assert np.multiply(box, [WIDTH, HEIGHT] * 2) == pytest.approx(found, abs=0.01)


def test_cocos_evaluator_gives_the_true_boxes_a_perfect_score(tmp_path, out):
    done = export(labelled_videos(tmp_path, 3, 4)[1].path, out, format="coco")
    for part, images in (("train", 8), ("val", 4)):
        coco, truth = COCO(out / "annotations" / f"instances_{part}.json"), []
        for image in coco.imgs.values():
            assert read_image(out / "images" / part / image["file_name"]).shape == (image["height"], image["width"], 3)
            for category in coco.cats.values():
                box = [*corner(category["name"], image["episode"], image["frame"]), SIDE, SIDE]
                truth.append({"image_id": image["id"], "category_id": category["id"], "bbox": box, "score": 1})
        evaluation = COCOeval(coco, coco.loadRes(truth), "bbox")
        evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
        assert evaluation.stats[0] == pytest.approx(1)
        assert len(coco.imgs) == images == getattr(done, part).images
        assert [annotation["area"] for annotation in coco.anns.values()] == [SIDE**2] * 2 * images


def test_hidden_objects_have_no_box_and_unknown_ones_no_frame(out):
    past_the_edge, flat = [0.25, 0.5, 0.75, 1.2, 0.5, 0.8], [0.2, 0.5, 0.4, 0.5, 0.3, 0.5]
    frames = [[BOX, BOX], [HIDDEN, past_the_edge], [HIDDEN, flat], [BOX, UNSAID], [[np.nan] * 6, BOX]]
    done = export(boxed([frames] * 2), out)
    expected = {0: f"0 {ROW}1 {ROW}", 1: f"1 {ROW}", 2: ""}
    assert rows(out) == expected | {1000 + frame: text for frame, text in expected.items()} and done.left_out == 4
    export(boxed([frames] * 2), out, objects=["lid"], force=True)
    assert [rows(out).get(frame) for frame in range(5)] == [f"0 {ROW}", f"0 {ROW}", "", None, f"0 {ROW}"]


def test_a_recording_of_one_target_need_not_label_the_others(out):
    cup, lid = [[BOX, UNSAID, BOX], [UNSAID, UNSAID, BOX]], [[UNSAID, BOX, BOX]]
    no_gripper, no_name = [[UNSAID, BOX, UNSAID]], [[UNSAID, UNSAID, BOX]]
    export(boxed([cup, lid, lid, no_gripper, no_name], ("cup", "lid", "hand"), ["cup", "lid", "lid", "lid", ""]), out)
    assert rows(out) == {0: f"0 {ROW}2 {ROW}", 1000: f"1 {ROW}2 {ROW}", 2000: f"1 {ROW}2 {ROW}"}


def test_guesses_are_exported_only_once_they_are_approved(tmp_path, out):
    _, folder, keys = labelled_videos(tmp_path, 2, 3)
    edit_track(folder, keys[1], "green", lambda track: track.sure.put(1, False))
    assert export(folder.path, out).left_out == 1 and not list(out.glob("images/*/*_000001_000001.jpg"))
    with folder.correcting() as corrections:
        corrections.approved.append(keys[1])
    assert export(folder.path, out, force=True).left_out == 0 and list(out.glob("images/*/*_000001_000001.jpg"))


@pytest.mark.filterwarnings("ignore:__array__")
def test_masks_come_from_the_episodes_that_have_outlines(tmp_path, out):
    _, folder, keys = labelled_videos(tmp_path, 3, 2)
    left, right = [[0, 0, 0.25, 0, 0, 0.5], [0.5, 0.5, 1, 0.5, 1, 1, 0.5, 1]]
    for number, key in enumerate(keys):
        track = true_track("red", number, 2)
        save_tracks(
            {(VIDEO, "red"): Track(track.boxes, track.sure, [[left, right], []] * (number < 2))},
            folder.tracked(key),
            "",
        )
    done = export(folder.path, out, format="coco", masks=True, objects=["red"])
    assert sorted(done.train.episodes + done.val.episodes) == [0, 1] and done.left_out == 2
    coco = COCO(out / "annotations" / "instances_val.json")
    pieces, too_thin = coco.anns.values()
    assert pieces["area"] == 240 + 960 == pytest.approx(coco.annToMask(pieces).sum(), rel=0.01)
    assert coco.annToMask(pieces)[[2, 40, 2], [2, 70, 70]].tolist() == [1, 1, 0]
    assert coco.annToMask(too_thin).sum() == SIDE**2
    export(folder.path, out, masks=True, objects=["red"], force=True)
    category, *points = np.loadtxt(next(out.glob("labels/val/*_000000.txt")))
    assert category == 0 and cv2.contourArea(np.float32(points).reshape(-1, 2)) * WIDTH * HEIGHT == pytest.approx(1200)
    with pytest.raises(InputError, match="too few frames with an outline"):
        export(folder.path, out, masks=True, force=True)


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 99), st.integers(1, 20)), min_size=1, max_size=5))
def test_joining_polygons_adds_no_area(squares):
    polygons = [np.float32([[x, y], [x + s, y], [x + s, y + s], [x, y + s]]) for x, y, s in squares]
    assert cv2.contourArea(joined(polygons)) == sum(side**2 for *_, side in squares)


@given(st.lists(st.text(min_size=1), max_size=3))
def test_any_class_name_stays_text(tmp_path_factory, names):
    out, names = (
        tmp_path_factory.getbasetemp(),
        ["no", "010", "1e3", "a: b", "~", "#x", 'a"\nb', "杯", "a " * 99, *names],
    )
    write_yolo(out, names, {})
    text = (out / "data.yaml").read_text(encoding="utf-8")
    assert yaml.safe_load(text) == {"names": dict(enumerate(names))} and '"1e3"' in text


@given(
    st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=12), st.floats(0.01, 0.99), st.integers(0)
)
def test_a_split_loses_and_shares_no_frame_and_trains_on_every_class(shown, share, seed):
    views = [
        View(numbered_episode(n), camera, "", np.arange(3), np.array([seen] * 3), np.zeros((3, 2)), frozenset(), None)
        for n, seen in enumerate(shown)
        for camera in "ab"
    ]
    parts = split(views, share, seed)
    train, val = ({(v.episode.number, v.camera, f) for v in parts[name] for f in v.frames} for name in parts)
    assert train and val and not train & val and len(train | val) == 3 * len(views)
    assert np.array_equal(np.any([view.seen.any(0) for view in parts["train"]], 0), np.any(shown, 0))
    if len(shown) > 2:
        assert not {frame[0] for frame in train} & {frame[0] for frame in val}


def test_the_seed_decides_the_split(out):
    dataset = boxed([[[BOX, BOX]]] * 10)
    first, again, other = (export(dataset, out, seed=s, validation=0.3, force=True).val.episodes for s in (1, 1, 2))
    assert first == again != other and len(first) == len(other) == 3


def test_a_lone_recording_is_split_in_time(out, capsys):
    export(boxed([[[BOX, BOX]] * 10]), out)
    assert sorted(map(origin, out.glob("images/val/*"))) == [(0, 8), (0, 9)] and len(rows(out)) == 10
    assert "each one's end is held out" in capsys.readouterr().err


def test_cameras_can_be_chosen_and_their_names_make_no_paths(out):
    one, odd = boxed([[[BOX, BOX]]] * 2), "observation.images.../top"
    episodes = [
        replace(
            e,
            videos={**e.videos, odd: e.videos[CAMERA]},
            columns=(e.columns() | {"boxes.../top": np.float32([BOX])}).copy,
        )
        for e in one.episodes
    ]
    names = one.names | {"boxes.../top": column_names(["lid"])}
    two = replace(one, cameras={CAMERA: SIZE, odd: SIZE}, episodes=episodes, names=names)
    assert export(two, out).train.boxes == {"cup": 1, "lid": 2} and len(list(out.glob("images/*/*.jpg"))) == 4
    assert export(two, out, cameras=["../top"], force=True).train.boxes == {"lid": 1}


def test_a_broken_episode_stops_the_export_which_then_carries_on(out):
    dataset = boxed([[[BOX, BOX]] * 2] * 5)
    broken = export(dataset, out).val.episodes[0] - 1
    shutil.rmtree(out)
    dataset.episodes[broken].videos[CAMERA] = StoredImages(Path(__file__), None, lambda: [numbered(0)])
    with pytest.raises(InputError, match=r"Episode \d: .* has 1 frames, not 2. Repair it, or pass --skip-broken"):
        export(dataset, out)
    cut, kept, *_ = sorted(out.glob("images/train/*"))
    cut.write_bytes(cut.read_bytes()[:100])
    written = kept.stat().st_mtime_ns
    assert export(dataset, out, skip_broken=True).broken == [dataset.episodes[broken].number]
    assert len(rows(out)) == 8 and kept.stat().st_mtime_ns == written


def test_a_stored_dataset_is_exported_and_a_missing_video_is_named(tmp_path, out):
    made = boxed([[[BOX, HIDDEN]] * 2] * 6)
    data = write_dataset(tmp_path / "data", made.episodes, "v2.1", names=made.names)
    next(data.rglob("episode_000001.mp4")).unlink()
    with pytest.raises(InputError, match=r"Episode 1: .*episode_000001.mp4 is missing"):
        export(data, out)
    assert export(data, out, skip_broken=True).broken == [1]
    assert rows(out) == {1000 * episode + frame: f"0 {ROW}" for episode in (0, 2, 3, 4, 5) for frame in (0, 1)}
    assert json.loads((out / "stairwise-export.json").read_text())["version"] == 1
    with pytest.raises(InputError, match="--force"):
        export(data, out, skip_broken=True)
    with pytest.raises(InputError, match="overlaps"):
        export(data, data / "yolo", skip_broken=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "voc"}, "Choose from: yolo, coco"),
        ({"stride": 0}, "--stride"),
        ({"validation": 20}, "--validation"),
        ({"validation": float("nan")}, "--validation"),
        ({"cameras": ["wrist"]}, "Choose from: top"),
        ({"cameras": []}, "at least one camera"),
        ({"objects": ["mug"]}, "Choose from: cup, lid"),
        ({"objects": ["lid"]}, "too few frames"),
        ({"masks": True}, "no outlines"),
        ({"source": replace(boxed([]), names={})}, "has no boxes"),
        ({"source": boxed([[[BOX]]])}, "6 numbers for each object"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(out, options, message):
    with pytest.raises(InputError, match=message):
        export(**{"source": boxed([[[BOX, HIDDEN]]] * 2), "out": out} | options)
    assert not out.exists()
