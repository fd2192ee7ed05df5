"""Videos as phones and GoPros write them."""

import struct
from fractions import Fraction
from unittest.mock import patch

import av
import numpy as np
import pytest

from stairwise.data.sources import open_dataset, open_for_labels
from stairwise.data.video import Codec, Video
from stairwise.data.video_files import CAMERA, videos_in
from stairwise.errors import InputError
from tests.helpers import number_of, numbered

SIZE, LENGTH = (64, 96), 40
_X265 = "log-level=none:pools=none:frame-threads=1:keyint=14:min-keyint=14:scenecut=0:bframes=3:b-adapt=0:open-gop=1"
_OPTIONS = {
    "libvpx": {"deadline": "realtime", "g": "12", "threads": "1"},
    "libx264": {"preset": "ultrafast", "bf": "2", "g": "12", "threads": "1"},
    "libx265": {"preset": "ultrafast", "x265-params": _X265},
}


def picture(number):
    return numbered(number).repeat(2, 0).repeat(2, 1)


def record(path, codec="libx264", pixels="yuv420p", times=None, turns=0, sound=False, draw=picture, tags=(), **muxing):
    """Frame n shows n.

    Args:
        times: of the frames, in 600ths of a second.
        turns: how many quarter turns clockwise a player must give the stored picture.
        tags: for the encoder, such as the colour space.
    """
    with av.open(path, "w", container_options=muxing) as container:
        container.metadata["title"] = "cafe"
        audio = container.add_stream("aac", rate=48000, layout="mono") if sound else None
        stream = container.add_stream(codec, rate=30, options=_OPTIONS.get(codec, {}) | dict(tags))
        (stream.height, stream.width), stream.pix_fmt = SIZE[:: -1 if turns % 2 else 1], pixels
        stream.codec_context.time_base = Fraction(1, 30 if path.suffix == ".avi" else 600)
        for number, time in enumerate(times or range(0, 20 * LENGTH, 20)):
            image = draw(number)
            planes = image.ndim == 2
            frame = av.VideoFrame.from_ndarray(np.rot90(image, turns).copy(), pixels if planes else "rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 600)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if audio:
            frame = av.AudioFrame.from_ndarray(np.zeros((1, 9600), np.float32), "fltp", "mono")
            frame.sample_rate, frame.pts = 48000, 0
            container.mux([*audio.encode(frame), *audio.encode()])
    if turns:
        _set_matrix(path, turns)
    return path


def _set_matrix(path, turns):
    """The track header's matrix, as ISO 14496-12 lays it out. An upright iPhone writes (0, 1, -1, 0)."""
    a, b, c, d = (value << 16 for value in {1: (0, 1, -1, 0), 2: (-1, 0, 0, -1), 3: (0, -1, 1, 0)}[turns])
    content = bytearray(path.read_bytes())
    struct.pack_into(">5i", content, content.rindex(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(content)


def opened(path):
    (episode,) = open_for_labels([path])[0].episodes
    return episode.videos[CAMERA]


def assert_frame_exact(video, numbers=range(LENGTH)):
    """Read straight through, from every starting point, and with gaps."""
    count = len(numbers)
    assert (video.count(), video.size()) == (count, SIZE)
    assert [number_of(frame) for frame in video.read(0, count)] == [*numbers]
    assert [number_of(next(video.read(n, n + 1))) for n in range(count)] == [*numbers]
    picked = {n: number_of(frame) for n, frame in video.pick([1, 3, count - 1])}
    assert picked == {n: numbers[n] for n in (1, 3, count - 1)}
    with patch("stairwise.data.frames._SEEK_GAP", 0):
        assert [number_of(frame) for _, frame in video.pick(range(count))] == [*numbers]
    part = video.stretch(13, 20)
    assert [number_of(frame) for frame in part.read(0, part.count())] == [*numbers[13:20]]


HDR = {"colorspace": "bt2020nc", "color_primaries": "bt2020", "color_trc": "arib-std-b67"}
KINDS = {
    "GX010001.MP4": {"codec": "libx265", "sound": True},
    "GH010001.MP4": {"pixels": "yuvj420p"},
    "IMG_0001.MOV": {"codec": "libx265", "pixels": "yuv420p10le", "tags": HDR},
    "late start.m4v": {"times": range(900, 900 + 20 * LENGTH, 20)},
    "fragments.mp4": {"movflags": "frag_keyframe+empty_moov"},
    "screen.mkv": {"codec": "libx265"},
    "browser.webm": {"codec": "libvpx"},
    "webcam.avi": {"codec": "mjpeg", "pixels": "yuvj420p"},
    "dashcam.avi": {"tags": {"bf": "0"}},
    "b-frames.avi": {},
    "open groups.avi": {"tags": {"bf": "3", "x264-params": "open-gop=1:b-pyramid=normal"}},
    "xvid.avi": {"codec": "mpeg4", "tags": {"bf": "2", "b": "2000000"}},
}


@pytest.mark.parametrize("name", KINDS)
def test_every_frame_of_each_kind_of_file(tmp_path, name):
    assert_frame_exact(opened(record(tmp_path / name, **KINDS[name])))


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_a_variable_frame_rate(tmp_path, codec):
    times = np.cumsum([0, *np.random.default_rng(0).choice([5, 19, 20, 21, 40, 300], LENGTH - 1)]).tolist()
    video = opened(record(tmp_path / "dim room.mp4", codec, times=times))
    assert_frame_exact(video)
    assert video.rate() == pytest.approx((LENGTH - 1) * 600 / times[-1])


def test_frames_trimmed_off_by_an_edit_list_are_not_counted(tmp_path):
    video = opened(record(tmp_path / "trimmed.mov", times=range(-100, 20 * LENGTH - 100, 20)))
    assert_frame_exact(video, range(5, LENGTH))


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_rotation_flag_is_obeyed(tmp_path, turns):
    video = opened(record(tmp_path / "IMG_0002.MOV", "libx265", turns=turns))
    assert_frame_exact(video)
    (small,) = video.read(7, 8, (32, 48))
    assert (small.shape, number_of(small)) == ((32, 48, 3), 7)


@pytest.mark.parametrize(("turns", "samples"), [(0, [0, 13, 26, 39]), (2, [])])
def test_only_an_upright_video_is_copied(tmp_path, turns, samples):
    video = opened(record(tmp_path / "clip.mp4", turns=turns))
    copied = video.copy(tmp_path / "copy.mp4", LENGTH, 30, SIZE, Codec("h264", "yuv420p"), 4)
    assert [number_of(frame) for frame in copied] == samples


@pytest.mark.parametrize(
    ("space", "colour_range", "planes"),
    [
        ("bt709", "tv", (78, 105, 212)),
        ("bt709", "pc", (72, 102, 224)),
        ("bt2020nc", "tv", (86, 101, 212)),
        ("smpte170m", "tv", (92, 96, 212)),
        ("smpte170m", "pc", (88, 92, 224)),
    ],
)
def test_colours(tmp_path, space, colour_range, planes):
    """The planes are RGB (223, 32, 24) by each standard's formulas."""
    flat = np.repeat(np.uint8(planes), [64 * 96, 16 * 96, 16 * 96]).reshape(96, 96)
    tags = {"colorspace": space, "color_range": colour_range}
    video = opened(record(tmp_path / "red.mp4", draw=lambda number: flat, tags=tags))
    for size in (None, (32, 48)):
        assert np.abs(next(video.read(0, 1, size))[9, 9] - np.array([223, 32, 24])).max() <= 3


def test_metadata_that_is_not_utf8(tmp_path):
    path = record(tmp_path / "old phone.mp4")
    path.write_bytes(path.read_bytes().replace(b"cafe", "café".encode("latin-1")))
    assert_frame_exact(opened(path))


@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv", "faststart.mp4"])
def test_a_file_cut_anywhere_gives_true_frames_or_a_reason(tmp_path, name):
    path = record(tmp_path / name, **({"movflags": "faststart"} if "fast" in name else {}))
    content, outcomes = path.read_bytes(), set()
    for size in np.linspace(0, len(content), 25).astype(int):
        path.write_bytes(content[:size])
        video = opened(path)
        try:
            numbers = [number_of(frame) for frame in video.read(0, video.count())]
        except InputError as error:
            outcomes.add("refused")
            assert "decoded" in str(error) or "damaged" in str(error) or "no video" in str(error)
        else:
            outcomes.add("read")
            assert numbers == sorted(set(numbers)) and numbers[:-2] == [*range(len(numbers) - 2)]
    assert outcomes == {"read", "refused"}


def test_a_memory_card(tmp_path):
    wanted = ["DCIM/100GOPRO/GX010002.MP4", "DCIM/IMG_1.MOV", "take 2.mp4", "take 10.Mp4"]
    litter = ["DCIM/100GOPRO/GL010002.LRV", "DCIM/100GOPRO/GX010002.THM", "._take 2.mp4", ".Trashes/501/old.mp4"]
    card = tmp_path / ".mounts/card"
    for name in [*wanted, *litter, "labels/review/0.overlay.mp4"]:
        (card / name).parent.mkdir(parents=True, exist_ok=True)
        (card / name).touch()
    (card / "zlink.mp4").symlink_to("take 2.mp4")
    assert videos_in(card) == [card / name for name in wanted]
    with pytest.raises(InputError, match="has videos but no actions"):
        open_dataset(card)


def test_a_file_with_only_sound(tmp_path):
    with av.open(tmp_path / "memo.mp4", "w") as container:
        stream = container.add_stream("aac", rate=48000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 9600), np.float32), "fltp", "mono")
        frame.sample_rate = 48000
        container.mux([*stream.encode(frame), *stream.encode()])
    with pytest.raises(InputError, match="holds no video"):
        Video(tmp_path / "memo.mp4").count()
