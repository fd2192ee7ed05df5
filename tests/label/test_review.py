import re
import subprocess
import sys

import av
import numpy as np
import pytest

from stairwise.data.frames import StoredImages
from stairwise.data.labels.tracks import Track
from stairwise.data.video import Video
from stairwise.label import drawing, review
from stairwise.label.drawing import RULER, contact_sheet, draw_tracks, write_clip
from stairwise.label.review import write_review
from tests.helpers import number_of, numbered
from tests.labelled import edit_track, labelled_videos


def media(folder):
    return {file.name: file.stat().st_ino for file in (folder.path / "review").iterdir()}


def sections(page):
    """The episodes under each heading."""
    parts = re.split(r"<h2>(.*?)</h2>", page.read_text())[1:]
    return {title: re.findall(r'id="episode-(\d+)"', body) for title, body in zip(parts[::2], parts[1::2], strict=True)}


def unsure_at(length, *frames):
    return {"cup": Track(np.zeros((length, 6), np.float32), ~np.isin(np.arange(length), frames))}


def counting(length, folder):
    return StoredImages(folder, None, lambda: [numbered(number) for number in range(length)])


def test_a_box_and_its_outline_are_drawn_where_they_are_on_a_copy():
    image = np.zeros((100, 200, 3), np.uint8)
    boxes = np.float32([[0.25, 0.4, 0.75, 0.8, 0.5, 0.6], [0] * 6])
    tracks = {"cup": Track(boxes, np.ones(2, bool), [[[0.4, 0.5, 0.6, 0.5, 0.5, 0.7]], []])}
    drawn = draw_tracks(image, tracks, 0).any(-1)
    assert drawn[[60, 60, 40, 79, 50], [50, 149, 120, 120, 100]].all()
    assert drawn[30:38, 50:60].any(), "the name"
    assert not drawn[[55, 60, 60, 85], [100, 45, 155, 100]].any()
    assert not image.any() and not draw_tracks(image, tracks, 1).any() and not draw_tracks(image, tracks, 2).any()


def test_a_contact_sheet_has_both_ends_and_the_unsure_frames(tmp_path):
    sheet = contact_sheet(counting(100, tmp_path), unsure_at(100, 41, 42), 100)[RULER[0] :, RULER[1] :]
    shown = [number_of(tile) for row in np.vsplit(sheet, 2) for tile in np.hsplit(row, 4)]
    assert shown == sorted(set(shown)) and {0, 41, 42, 99} <= set(shown)


def test_a_point_can_be_read_off_the_rulers(tmp_path):
    images = np.zeros((1, 480, 640, 3), np.uint8)
    images[0, 190:210, 290:310, 0] = 255
    sheet = contact_sheet(StoredImages(tmp_path, None, images.view), {}, 1)
    y, x = np.argwhere((sheet[..., 0] > 200) & (sheet[..., 1] < 50)).mean(0)
    xs, ys = np.flatnonzero(sheet[RULER[0] - 1, :, 0] == 0), np.flatnonzero(sheet[:, RULER[1] - 1, 0] == 0)
    assert (xs[3], ys[2]) == pytest.approx((x, y), abs=1), "the marks are 100 pixels apart"


def test_the_clip_of_a_long_recording_shows_the_doubt(tmp_path, monkeypatch):
    monkeypatch.setattr(drawing, "_CLIP_FRAMES", 10)
    write_clip(counting(100, tmp_path), unsure_at(100, 70), 100, 10, tmp_path / "clip.mp4")
    clip = Video(tmp_path / "clip.mp4")
    assert [number_of(frame) for frame in clip.read(0, clip.count())] == list(range(69, 79))


@pytest.mark.parametrize("size", [(33, 47), (1001, 563)])
def test_browsers_can_play_a_clip_of_any_size(tmp_path, size):
    frames = StoredImages(tmp_path, None, np.zeros((2, *size, 3), np.uint8).view)
    write_clip(frames, {}, 2, 29.97, tmp_path / "clip.mp4")
    with av.open(tmp_path / "clip.mp4") as container:
        video = container.streams.video[0].codec_context
        assert (video.name, video.pix_fmt, video.width % 2, video.height % 2) == ("h264", "yuv420p", 0, 0)
        assert max(video.width, video.height) <= 480
        assert video.height / video.width == pytest.approx(size[0] / size[1], abs=0.02)


def test_doubts_come_first_until_they_are_approved(tmp_path):
    doubts = {2: ("lost <script>it</script>",)}
    dataset, folder, keys = labelled_videos(tmp_path, length=4, names=("<b>red", "green"), doubts=doubts)
    page = write_review(dataset, folder)
    text = page.read_text()
    assert sections(page) == {"To correct an episode": [], "Doubtful": ["2"], "Prompted": ["0"], "The rest": ["1"]}
    assert "lost &lt;script&gt;" in text and "<script>" not in text and "<b>" not in text
    assert set(re.findall(r'src="review/(.*?)"', text)) == set(media(folder))
    assert [name[:24] for name in media(folder) if name.endswith(".overlay.mp4")] == [keys[2]]
    with folder.correcting() as corrections:
        corrections.approved.append(keys[2])
    assert sections(write_review(dataset, folder))["Doubtful"] == []
    assert len(media(folder)) == 3


def test_only_changed_tracks_are_drawn_again(tmp_path):
    dataset, folder, keys = labelled_videos(tmp_path, 2, 4, doubts={0: ("lost",), 1: ("lost",)})
    write_review(dataset, folder)
    (folder.path / "review" / "notes.txt").write_text("mine")
    before = media(folder)
    edit_track(folder, keys[1], "red", lambda track: track.sure.fill(False))
    write_review(dataset, folder)
    kept = {name[:24] for name, _ in before.items() & media(folder).items()}
    assert kept == {keys[0], "notes.txt"} and len(media(folder)) == len(before)


def test_every_doubt_is_listed_though_few_have_pictures(tmp_path, monkeypatch):
    monkeypatch.setattr(review, "_DOUBTFUL", 1)
    dataset, folder, keys = labelled_videos(tmp_path, 3, 2, doubts=dict.fromkeys(range(3), ("lost",)))
    assert sections(write_review(dataset, folder))["Doubtful"] == ["0", "1", "2"]
    assert {name[:24] for name in media(folder)} == {keys[0]}


def test_unreadable_files_are_named_and_the_rest_is_shown(tmp_path):
    dataset, folder, keys = labelled_videos(tmp_path, 4, 2, doubts=dict.fromkeys(range(4), ("lost",)))
    dataset.episodes[0].file.unlink()
    folder.tracked(keys[1]).write_bytes(b"damaged")
    index = folder.index()
    index.recordings[keys[2]] = index.recordings[keys[2]].model_copy(update={"frames": 9})
    folder.save_index(index)
    text = write_review(dataset, folder).read_text()
    assert "Episode 0" in text.partition("cannot be read")[2] and 'id="episode-0"' not in text
    assert "is damaged" in text and "2.mp4: frame" in text
    assert {name[:24] for name in media(folder)} == {keys[3]}


def test_review_and_export_need_no_torch():
    code = "import sys, stairwise.label.review, stairwise.label.export; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
