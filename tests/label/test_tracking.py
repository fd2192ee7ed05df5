"""Geometry and bookkeeping are tested with a stand-in for SAM that goes by colour; the rest with SAM itself."""

import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.tracking import MODEL, agreement, record, true_prompts, with_truth
from stairwise.data.boxes import boxes_of_masks, overlap
from stairwise.data.frames import StoredImages
from stairwise.data.labels.folder import Prompt
from stairwise.errors import InputError
from stairwise.label.sam import Sam
from stairwise.label.tracking import SIDE, track_objects

HEIGHT, WIDTH = 120, 160
RED, BLUE = 0, 2
GRAIN = cv2.GaussianBlur(np.random.default_rng(0).uniform(0, 255, (HEIGHT, WIDTH)), (0, 0), 1.5).astype(np.uint8) // 2


def scene(*things, wall=(0, 0)):
    """Grainy squares of 20 pixels, each (channel, left, top), behind a grey wall between two columns."""
    image = GRAIN[::-1, :, None].repeat(3, -1)
    for channel, left, top in things:
        square = image[top : top + 20, left : left + 20]
        square[:] = GRAIN[:20, : square.shape[1], None]
        square[..., channel] = 255
    image[:, slice(*wall)] = 160
    return image


def true_boxes(images, channel=RED):
    return boxes_of_masks(np.array(images)[..., channel] == 255)


def click(name, x, y, frame=0):
    return Prompt(recording="", camera="", object=name, frame=frame, point=(x / WIDTH, y / HEIGHT))


def follow(sam, images, *prompts, **options):
    return track_objects(sam, StoredImages(Path(), None, lambda: images), len(images), prompts, **options)


class ByColour:
    calls = 0

    def segment(self, image, prompt):
        pixel = image[int(prompt.point[1] * HEIGHT), int(prompt.point[0] * WIDTH)]
        return image[..., pixel.argmax()] == 255 if pixel.max() == 255 else np.zeros(image.shape[:2], bool)

    def remember(self, picture, mask):
        owner, channel = self, picture[mask][0].argmax()

        class Memory:
            def find(self, picture):
                owner.calls += 1
                mask = picture[..., channel] == 255
                return mask, 9 if mask.any() else -9

            def keep(self):
                pass

        return Memory()


@pytest.fixture(scope="module")
def sam(device):
    return Sam(MODEL, torch.device(device), SIDE)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(-9, 9)), min_size=4, max_size=4), st.integers(0, 19))
def test_boxes_follow_any_path_both_ways_from_the_prompt(legs, frame):
    path = (np.repeat(legs, 5, 0).cumsum(0) + np.array([70, 50])).clip(0, [WIDTH - 12, HEIGHT - 20])
    images = [scene((RED, *place)) for place in path]
    track = follow(ByColour(), images, click("it", *path[frame] + 5, frame))["it"]
    assert np.abs(track.boxes - true_boxes(images)).max() * WIDTH < 1.5
    corners = np.array([np.reshape(polygons[0], (-1, 2)).min(0) for polygons in track.outlines])
    assert np.abs(corners * [WIDTH, HEIGHT] - path).max() < 2


def test_sam_is_seldom_asked_about_a_steady_slide_unless_exact():
    images, quick, exact = [scene((RED, 20 + step, 50)) for step in range(60)], ByColour(), ByColour()
    assert overlap(follow(quick, images, click("it", 30, 60))["it"].boxes, true_boxes(images)).min() > 0.95
    follow(exact, images, click("it", 30, 60), exact=True)
    assert quick.calls <= 8
    assert exact.calls == 59


def test_one_object_hides_behind_a_wall_and_is_found_again_while_another_stays():
    images = [scene((RED, 3 * step, 20), (BLUE, 130, 90), wall=(40, 100)) for step in range(45)]
    tracks = follow(ByColour(), images, click("red", 10, 30), click("blue", 140, 100, frame=40))
    truth = true_boxes(images)
    assert tracks["red"].hidden.sum() > 10
    assert (tracks["red"].hidden != ~truth.any(1)).sum() <= 1
    assert agreement(tracks["red"].boxes, truth)["mean_iou"] > 0.9
    assert overlap(tracks["blue"].boxes, true_boxes(images, BLUE)).min() > 0.95


def test_later_prompts_end_a_track_and_move_it_to_another_thing():
    images = [scene((RED, 20, 20), (BLUE, 100, 80))] * 12
    gone = Prompt(recording="", camera="", object="it", frame=4)
    track = follow(ByColour(), images, click("it", 110, 90, frame=8), gone, click("it", 30, 30))["it"]
    assert (track.boxes[:, 0] * WIDTH).round().tolist() == [20] * 4 + [0] * 4 + [100] * 4
    assert track.sure.all()


def test_a_click_on_nothing_is_doubted_until_a_later_one_hits():
    images, miss = [scene((RED, 20, 20))] * 6, click("it", 100, 100, frame=2)
    missed = follow(ByColour(), images, miss)["it"]
    assert missed.hidden.all()
    assert not missed.sure.any()
    assert not follow(ByColour(), images, miss, click("it", 30, 30, frame=4))["it"].hidden.any()


def test_a_prompt_after_the_end_is_refused():
    with pytest.raises(InputError, match="ends at frame 2, but cup has a prompt in frame 3"):
        follow(ByColour(), [scene()] * 3, click("cup", 1, 1, frame=3))
    assert follow(ByColour(), [scene()]) == {}


def test_frames_are_not_held():
    class Copied(StoredImages):
        def read(self, start, stop, size=None):
            return (scene((RED, 20, 20)) for _ in range(start, stop))

    tracemalloc.start()
    track_objects(ByColour(), Copied(Path(), None, list), 400, [click("it", 30, 30, frame=200)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80 * scene().nbytes


def test_exact_mode_is_the_stock_model_and_forgets_what_it_no_longer_needs():
    from transformers import Sam2VideoInferenceSession

    # Smaller pictures than SAM's own, for speed, and more of them than it looks back over.
    sam = Sam(MODEL, torch.device("cpu"), 128)
    images = [cv2.resize(scene((RED, 30 + 2 * step, 50))[30:90, 20:100], (128, 128)) for step in range(19)]
    model, first = sam.video_model, images[0][..., RED] > 200
    video = (torch.tensor(np.array(images)) / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor(
        [0.229, 0.224, 0.225]
    )
    session = Sam2VideoInferenceSession(video.permute(0, 3, 1, 2), dtype=model.dtype)
    session.add_mask_inputs(session.obj_id_to_idx(0), 0, torch.tensor(first)[None, None])
    session.obj_with_new_inputs = [0]
    _, *stock = model.propagate_in_video_iterator(session, start_frame_idx=0)
    memory = sam.remember(images[0], first)
    for image, expected in zip(images[1:], stock, strict=True):
        mask, logit = memory.find(image)
        memory.keep()
        shape = torch.nn.functional.interpolate(expected.pred_masks.float(), 128, mode="bilinear")[0, 0] > 0
        assert shape.any()
        assert (mask != shape.numpy()).mean() < 0.003
        assert logit == pytest.approx(float(expected.object_score_logits), abs=0.3)
    assert len(memory._session.output_dict_per_obj[0]["non_cond_frame_outputs"]) == 16
    assert not memory._session.processed_frames


def test_a_small_object_is_followed_while_a_gripper_carries_it(sam, tmp_path):
    frames, length, truth = next(with_truth(record("pick-place", tmp_path / "data", 1, seed=7)))
    images, boxes = list(frames.read(0, length))[::3], truth["object"][::3]
    track = follow(sam, images, *true_prompts({"object": boxes}))["object"]
    assert overlap(boxes[0], boxes[-1]) == 0
    assert agreement(track.boxes, boxes)["mean_iou"] > 0.85
