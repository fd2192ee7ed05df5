"""Writing a LeRobot dataset, one safely committed episode at a time.

An episode's videos go straight to their final place. Its table is then renamed into a staging folder,
and that rename is the commit. `finish` packs the staged tables into LeRobot's layout. At every moment
in between, the folder opens as a dataset of the committed episodes.
"""

import json
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stairwise.data import video
from stairwise.data.dataset import Columns, Episode
from stairwise.data.frames import Size
from stairwise.data.keys import TASK
from stairwise.data.lerobot.arrow import to_arrow
from stairwise.data.lerobot.info import INFO, STAGING, fill
from stairwise.data.lerobot.pack import CHUNK, LAYOUTS, STATS_KEY, pack
from stairwise.data.lerobot.stats import image_stats
from stairwise.errors import choose
from stairwise.files import atomic, write_json
from stairwise.parallel import in_threads

_STAGED = STAGING + "/episode_{episode_index:06d}.parquet"
_STATS_FRAMES = 4


@dataclass(frozen=True)
class Header:
    """What all of a dataset's episodes share."""

    fps: float
    cameras: Mapping[str, Size]
    names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    robot: str | None = None
    codecs: Mapping[str, video.Codec] = field(default_factory=dict)

    def codec(self, camera: str) -> video.Codec:
        """Video that is already in this codec is copied, and the rest is encoded."""
        return self.codecs.get(camera) or video.default_codec(self.cameras[camera])


class Writer:
    """Adds episodes to `root`, after any that an earlier, interrupted writer committed there.

    Attributes:
        count: how many episodes are committed.
    """

    def __init__(self, root: Path, header: Header, version: str = "v3.0") -> None:
        self._root, self._header, self._version = root, header, version
        self._layout = choose(LAYOUTS, version, "LeRobot version")
        info = json.loads((root / INFO).read_bytes()) if (root / INFO).exists() else None
        self._packed = info is not None and info["data_path"] != _STAGED
        self.count: int = info["total_episodes"] if info and self._packed else 0
        while not self._packed and self._staged(self.count).exists():
            self.count += 1

    def extend(self, episodes: Iterable[Episode]) -> None:
        """Commit episodes in order, encoding several at once."""
        for columns, stats in in_threads(self._write_videos, enumerate(episodes, self.count)):
            if self.count == 0:
                write_json(self._root / INFO, self._staging_info(columns))
            table = pa.table({key: to_arrow(array) for key, array in columns.items()})
            with atomic(self._staged(self.count)) as scratch:
                pq.write_table(table.replace_schema_metadata({STATS_KEY: json.dumps(stats)}), scratch)
            self.count += 1

    def finish(self) -> None:
        if not self._packed:
            pack(self._root, [self._staged(number) for number in range(self.count)], self._version)
            self._packed = True
        shutil.rmtree(self._root / STAGING, ignore_errors=True)

    def _staged(self, number: int) -> Path:
        return fill(self._root, _STAGED, episode_index=number)

    def _write_videos(self, numbered: tuple[int, Episode]) -> tuple[Columns, dict[str, Any]]:
        number, episode = numbered
        columns = episode.columns()
        length = len(next(iter(columns.values())))
        columns.setdefault(TASK, np.full(length, "", object))
        stats = {}
        for key, size in self._header.cameras.items():
            place = {"episode_index": number, "episode_chunk": number // CHUNK}
            path = fill(self._root, self._layout.episode_video, video_key=key, **place)
            with episode.reading(key) as frames, atomic(path) as scratch:
                target = (self._header.fps, size, self._header.codec(key))
                copied = isinstance(frames, video.Video) and frames.copy(scratch, length, *target, _STATS_FRAMES)
                if not copied:
                    video.encode(frames.read(0, length, size), scratch, *target)
                stats[key] = image_stats(copied or frames.spread(length, _STATS_FRAMES))
        return columns, stats

    def _staging_info(self, columns: Columns) -> dict[str, Any]:
        header = self._header
        fps = int(header.fps) if header.fps == int(header.fps) else header.fps
        features: dict[str, Any] = {
            key: {
                "dtype": "string" if array.dtype == object else array.dtype.name,
                "shape": list(array.shape[1:]) or [1],
                "names": header.names.get(key),
            }
            for key, array in columns.items()
            if key != TASK
        }
        for key, (height, width) in header.cameras.items():
            details: dict[str, object] = {
                "height": height,
                "width": width,
                "channels": 3,
                "fps": fps,
                "is_depth_map": False,
            }
            details |= {"codec": header.codec(key).name, "pix_fmt": header.codec(key).pixels}
            features[key] = {
                "dtype": "video",
                "shape": [height, width, 3],
                "names": ["height", "width", "channels"],
                "info": {f"video.{name}": value for name, value in details.items()} | {"has_audio": False},
            }
        return {
            "codebase_version": "v2.1",
            "robot_type": header.robot,
            "fps": fps,
            "chunks_size": CHUNK,
            "data_path": _STAGED,
            "video_path": self._layout.episode_video,
            "features": features,
        }
