"""Frames line up with actions, however long the file."""

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stairwise.data.checks import usable
from stairwise.data.convert import convert
from tests.helpers import CAMERA, SIZE, edit_json, number_of, numbered, write_dataset

FPS = 30


def one_long_file(root, lengths, keyframes):
    """A v3.0 dataset whose episodes share one video with B-frames, and whose start times are only float32."""
    write_dataset(root, 1)
    edit_json(root / "meta/info.json", lambda info: info.update(fps=FPS, total_episodes=None, total_frames=None))
    starts = np.cumsum([0, *lengths])
    with av.open(root / f"videos/{CAMERA}/chunk-000/file-000.mp4", "w") as container:
        options = {"preset": "ultrafast", "bf": "2", "g": "250", "forced-idr": "1", "threads": "1"}
        stream = container.add_stream("libx264", rate=FPS, options=options)
        stream.height, stream.width = SIZE
        planes, forced = np.full((SIZE[0] * 3 // 2, SIZE[1]), 128, np.uint8), set(starts) if keyframes else ()
        for number in range(starts[-1]):
            planes[: SIZE[0]] = numbered(number)[..., 0]
            frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
            frame.pts, frame.pict_type = number, int(number in forced)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    episodes, zeros = np.arange(len(lengths)), np.zeros(len(lengths), int)
    rows = {"action": np.arange(starts[-1], dtype=np.float32), "episode_index": episodes.repeat(lengths)}
    pq.write_table(pa.table(rows), root / "data/chunk-000/file-000.parquet")
    index = {
        "episode_index": episodes,
        "length": lengths,
        f"videos/{CAMERA}/from_timestamp": np.float32(starts[:-1] / FPS),
    }
    index |= {f"{part}/{unit}_index": zeros for part in ("data", f"videos/{CAMERA}") for unit in ("chunk", "file")}
    pq.write_table(pa.table(index), root / "meta/episodes/chunk-000/file-000.parquet")
    return root


def assert_ends_line_up(root):
    for episode in usable(root, skip_broken=False).episodes:
        frames, actions = episode.videos[CAMERA], episode.columns()["action"][:, 0]
        assert frames.count() == episode.length
        assert [number_of(frame) for frame in frames.spread(episode.length, 2)] == [actions[0], actions[-1]]


def test_every_boundary_of_an_hour_long_video(tmp_path):
    lengths = np.random.default_rng(0).integers(500, 1400, 120)
    assert lengths.sum() > 3600 * FPS
    assert_ends_line_up(one_long_file(tmp_path, lengths, keyframes=False))


@pytest.mark.parametrize("keyframes", [True, False])
def test_episodes_are_copied_out_where_they_start_on_a_key_frame_and_else_encoded(tmp_path, keyframes):
    source = one_long_file(tmp_path / "source", [31, 17, 40], keyframes)
    copy = convert([source], tmp_path / "copy")
    assert_ends_line_up(copy)
    videos = (usable(root, skip_broken=False).episodes[1].videos[CAMERA] for root in (source, copy))
    packets = []
    for video in videos:
        with video.open() as container:
            packets.append([bytes(packet) for packet, belongs in video.packets(container) if belongs])
    assert (packets[0] == packets[1]) == keyframes
    stats = pq.read_table(copy / "meta/episodes/chunk-000/file-000.parquet").to_pylist()[1]
    shown = np.stack([numbered(number) for number in (31, 36, 42, 47)]) / 255
    assert stats[f"stats/{CAMERA}/count"] == [4]
    np.testing.assert_allclose(np.ravel(stats[f"stats/{CAMERA}/mean"]), shown.mean((0, 1, 2)), atol=0.01)
