"""Turning staged episodes into a finished LeRobot v3.0 or v2.1 dataset."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stairwise.data.keys import TASK
from stairwise.data.lerobot.arrow import to_numpy
from stairwise.data.lerobot.info import BOOKKEEPING, INFO, fill
from stairwise.data.lerobot.stats import Pool, Stats, column_stats
from stairwise.data.lerobot.tables import read_table
from stairwise.files import atomic, write_json, write_text

CHUNK = 1000
"""Files a folder."""

STATS_KEY = b"image_stats"
"""Where a staged table's metadata holds the statistics of its episode's videos."""

_FILE_MEGABYTES = 100


@dataclass(frozen=True)
class _Packed:
    """An episode with LeRobot's bookkeeping columns added."""

    number: int
    first_row: int
    table: pa.Table
    tasks: list[str]
    stats: dict[str, Stats]


class _Packer:
    def __init__(self, root: Path, staged: list[Path]) -> None:
        self.root, self._staged = root, staged
        self.info = json.loads((root / INFO).read_bytes())
        self.cameras = [key for key, feature in self.info["features"].items() if feature["dtype"] == "video"]
        self.tasks: dict[str, int] = {}
        self.pools: dict[str, Pool] = defaultdict(Pool)
        self.frames = 0

    def episodes(self) -> Iterator[_Packed]:
        for number, file in enumerate(self._staged):
            table = read_table(file)
            stats = json.loads(table.schema.metadata[STATS_KEY])
            for key in self.cameras:
                self.pools[key].add(stats[key])
            texts, steps = table[TASK].to_pylist(), np.arange(len(table))
            added = {
                "timestamp": (steps / self.info["fps"]).astype(np.float32),
                "frame_index": steps,
                "episode_index": np.full_like(steps, number),
                "index": self.frames + steps,
                "task_index": np.array([self.tasks.setdefault(text, len(self.tasks)) for text in texts]),
            }
            table = pa.table({key: table[key] for key in table.column_names if key != TASK} | added)
            for key in table.column_names:
                rows = to_numpy(table[key])
                if rows is not None and rows.dtype != object:
                    stats[key] = column_stats(rows)
                    self.pools[key].add(stats[key], rows)
            yield _Packed(number, self.frames, table, list(dict.fromkeys(texts)), stats)
            self.frames += len(table)


def _pack_v3(packer: _Packer, data_path: str) -> dict[str, Any]:
    index: list[dict[str, Any]] = []
    tables: list[pa.Table] = []
    files = size = 0

    def flush() -> None:
        nonlocal files, size
        place = {"chunk_index": files // CHUNK, "file_index": files % CHUNK}
        places = {f"{part}/{key}": value for part in ("data", "meta/episodes") for key, value in place.items()}
        with (
            atomic(fill(packer.root, data_path, **place)) as scratch,
            pq.ParquetWriter(scratch, tables[0].schema) as parquet,
        ):
            for table in tables:  # A row group an episode, as LeRobot writes them.
                parquet.write_table(table)
        listing = fill(packer.root, data_path.replace("data/", "meta/episodes/"), **place)
        _write_table(listing, pa.Table.from_pylist([row | places for row in index]))
        tables.clear()
        index.clear()
        files, size = files + 1, 0

    for episode in packer.episodes():
        length = len(episode.table)
        row = {"episode_index": episode.number, "tasks": episode.tasks, "length": length}
        row |= {"dataset_from_index": episode.first_row, "dataset_to_index": episode.first_row + length}
        for key in packer.cameras:
            place = {"chunk_index": episode.number // CHUNK, "file_index": episode.number}
            span = {"from_timestamp": 0.0, "to_timestamp": length / packer.info["fps"]}
            row |= {f"videos/{key}/{name}": value for name, value in (place | span).items()}
        row |= {f"stats/{key}/{n}": value for key, stats in episode.stats.items() for n, value in stats.items()}
        index.append(row)
        tables.append(episode.table)
        size += episode.table.nbytes
        if size > _FILE_MEGABYTES * 2**20 or len(tables) == CHUNK:
            flush()
    if tables:
        flush()
    # LeRobot looks tasks up by pandas' index, which parquet holds as this metadata.
    tasks = pa.table({"task_index": list(packer.tasks.values()), "task": list(packer.tasks)})
    indexed = tasks.to_pandas().set_index("task")
    _write_table(packer.root / "meta/tasks.parquet", pa.Table.from_pandas(indexed))
    return {"data_files_size_in_mb": _FILE_MEGABYTES, "video_files_size_in_mb": 200}


def _pack_v2(packer: _Packer, data_path: str) -> dict[str, Any]:
    lines: dict[str, list[str]] = defaultdict(list)
    for episode in packer.episodes():
        key = {"episode_index": episode.number}
        _write_table(fill(packer.root, data_path, episode_chunk=episode.number // CHUNK, **key), episode.table)
        lines["episodes"].append(json.dumps(key | {"tasks": episode.tasks, "length": len(episode.table)}))
        lines["episodes_stats"].append(json.dumps(key | {"stats": episode.stats}))
    lines["tasks"] = [json.dumps({"task_index": number, "task": text}) for text, number in packer.tasks.items()]
    for name, rows in lines.items():
        write_text(packer.root / "meta" / f"{name}.jsonl", "".join(f"{row}\n" for row in rows))
    count = len(lines["episodes"])
    return {"total_videos": count * len(packer.cameras), "total_chunks": -(-count // CHUNK)}


@dataclass(frozen=True)
class Layout:
    """A version's path templates. `episode_video` names the same files as `video`, by episode number."""

    data: str
    video: str
    episode_video: str
    pack: Callable[[_Packer, str], dict[str, Any]]


_V2_VIDEO = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
LAYOUTS = {
    "v3.0": Layout(
        "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
        "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
        "videos/{video_key}/chunk-{episode_chunk:03d}/file-{episode_index:03d}.mp4",
        _pack_v3,
    ),
    "v2.1": Layout(
        "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet", _V2_VIDEO, _V2_VIDEO, _pack_v2
    ),
}


def pack(root: Path, staged: list[Path], version: str) -> None:
    """Write the final tables and metadata. Replacing info.json comes last, and is what finishes the dataset."""
    packer, layout = _Packer(root, staged), LAYOUTS[version]
    info = packer.info | layout.pack(packer, layout.data)
    write_json(root / "meta/stats.json", {key: pool.result() for key, pool in packer.pools.items()})
    for key in BOOKKEEPING:
        info["features"][key] = {"dtype": "float32" if key == "timestamp" else "int64", "shape": [1], "names": None}
    info |= {"codebase_version": version, "data_path": layout.data}
    info |= {"video_path": layout.video if packer.cameras else None, "splits": {"train": f"0:{len(staged)}"}}
    info |= {"total_episodes": len(staged), "total_frames": packer.frames, "total_tasks": len(packer.tasks)}
    write_json(root / INFO, info)


def _write_table(path: Path, table: pa.Table) -> None:
    with atomic(path) as scratch:
        pq.write_table(table, scratch)
