import json

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from benchmarks.cues import draw_dot, write_video
from benchmarks.dots import LIT, PHOTOS, judge, painted_out, resaved, simulated
from stairwise.data.frames import read_image
from stairwise.errors import InputError
from stairwise.label.laser import Rig, dot_in, find_laser, load_rig, tune
from tests.helpers import stairwise


def scene(glint=(200, 30)):
    """A grey table with red and green paint, small and large, and a white glint."""
    image = np.full((240, 320, 3), 110, np.uint8)
    for y, paint in ((30, (230, 25, 30)), (70, (30, 200, 60))):
        for x, radius in ((20, 2), (50, 4), (100, 16)):
            cv2.circle(image, (x, y), radius, paint, -1, cv2.LINE_AA)
    cv2.circle(image, glint, 1, (255, 255, 255), -1, cv2.LINE_AA)
    noise = np.random.default_rng(0).normal(0, 2, image.shape)
    return (cv2.GaussianBlur(image, (0, 0), 0.6) + noise).clip(0, 255).astype(np.uint8)


def lit(x, y, colour="red", strength=30, image=None):
    return draw_dot(scene() if image is None else image, x, y, np.random.default_rng(1), colour, strength)


def saved(path, image):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(image).save(path)
    return path


def miss(dot, place):
    return np.hypot(dot.x - place[0], dot.y - place[1]) if dot else np.inf


@settings(max_examples=30)
@given(st.floats(3, 316), st.floats(100, 236), st.sampled_from(["red", "green"]), st.floats(15, 60))
def test_a_dot_is_found_wherever_it_is(x, y, colour, strength):
    dot = find_laser(lit(x, y, colour, strength))
    assert miss(dot, (x, y)) < 1.5
    assert dot.colour == colour


def test_paint_glints_and_the_other_colour_are_not_dots():
    assert find_laser(scene()) is None
    assert find_laser(lit(200, 150, "green"), load_rig(None, "red")) is None
    for shape in ((1, 1), (2, 500), (40, 40)):
        assert find_laser(np.full((*shape, 3), 255, np.uint8)) is None


@pytest.mark.xfail(strict=True, reason="At this size, it is too like a red dot on red paint.")
def test_a_glint_on_red_paint_is_not_a_dot():
    assert find_laser(scene(glint=(104, 26))) is None


def test_a_low_threshold_finds_the_dot_on_the_simulators_objects():
    found = []
    for case, image, place in simulated(3, seed=0):
        if place is not None and "white" not in case:
            found.append(judge((dot := find_laser(image, LIT)) and (dot.x, dot.y), place, image))
    assert found.count("right") >= 0.9 * len(found)


@pytest.mark.parametrize("name", PHOTOS)
def test_real_photos(samples, name):
    photo = read_image(samples / "laser" / name)
    assert miss(find_laser(photo), PHOTOS[name]) < 15
    assert miss(find_laser(resaved(photo, 0.5, 80)), np.divide(PHOTOS[name], 2)) < 7.5
    assert find_laser(painted_out(photo, name)) is None


def test_real_footage_without_a_laser(samples):
    assert find_laser(samples / "cups.mp4") is None


def test_the_point_is_in_the_photo_as_it_is_shown(tmp_path):
    turned, exif = Image.fromarray(np.rot90(lit(250, 150))), Image.Exif()
    exif[0x0112] = 6
    turned.save(tmp_path / "phone.jpg", quality=95, exif=exif)
    assert stairwise("laser", tmp_path / "phone.jpg", "--json")["point"] == pytest.approx([250, 150], abs=1.5)
    assert stairwise("laser", saved(tmp_path / "off.png", scene()), "--json")["point"] is None


def test_only_the_first_second_of_a_video_counts(tmp_path):
    write_video(tmp_path / "soon.mp4", [scene()] * 4 + [lit(250, 150)] * 16, 10, None)
    write_video(tmp_path / "late.mp4", [scene()] * 12 + [lit(250, 150)] * 8, 10, None)
    dot = find_laser(tmp_path / "soon.mp4")
    assert miss(dot, (250, 150)) < 2
    assert 4 <= dot.frame <= 10
    assert find_laser(tmp_path / "late.mp4") is None


def test_a_faint_spot_must_recur():
    on, off = lit(250, 150), scene()
    rig = Rig(threshold=find_laser(on).score - 0.01)
    assert dot_in(enumerate([off, on, off]), rig) is None
    assert dot_in(enumerate([off, on, on]), rig).frame == 1


def test_tuning_finds_a_faint_dot_beside_a_lamp(tmp_path):
    off = lit(280, 60)
    for n, place in enumerate([(60, 150), (160, 200)]):
        saved(tmp_path / "on" / f"{n}.png", lit(*place, strength=4, image=off))
    fresh, rig = lit(220, 120, strength=4, image=off), tmp_path / "rig.json"
    assert miss(find_laser(fresh), (280, 60)) < 2
    arguments = ("laser", "--tune", "--on", tmp_path / "on", "--off", saved(tmp_path / "off.png", off), "--out", rig)
    stairwise(*arguments)
    assert json.loads(rig.read_text())["version"] == 1
    assert miss(find_laser(fresh, load_rig(rig, None)), (220, 120)) < 2
    assert find_laser(off, load_rig(rig, None)) is None
    assert "--force" in stairwise(*arguments, status=2)
    with pytest.raises(InputError, match=r"off\.png: shows no dot"):
        tune([tmp_path / "off.png"], [tmp_path / "off.png"], Rig())


def test_tuning_refuses_a_dot_that_is_fainter_than_moving_lights(tmp_path):
    off = [saved(tmp_path / f"{x}.png", lit(x, 150)) for x in (50, 150, 250)]
    with pytest.raises(InputError, match="no clearer"):
        tune([saved(tmp_path / "on.png", lit(100, 200, strength=4))], off, Rig())


@pytest.mark.parametrize(
    ("content", "cause"),
    [('{"version": 2}', "Upgrade"), ('{"threshold": 0}', "threshold"), ('{"colours": []}', "colours"), ("{", "JSON")],
)
def test_a_bad_rig_is_refused(tmp_path, content, cause):
    (tmp_path / "rig.json").write_text(content)
    with pytest.raises(InputError, match=rf"rig\.json.*{cause}"):
        load_rig(tmp_path / "rig.json", None)


def test_bad_input_is_named(tmp_path):
    for name in ("notes.jpg", "notes.mp4"):
        (tmp_path / name).write_text("not a picture")
    saved(tmp_path / "long.png", np.zeros((2, 17_000, 3), np.uint8))
    for name in ("notes.jpg", "notes.mp4", "missing.mp4", "long.png"):
        with pytest.raises(InputError, match=name):
            find_laser(tmp_path / name)
    with pytest.raises(InputError, match="red, green"):
        load_rig(None, "blue")
