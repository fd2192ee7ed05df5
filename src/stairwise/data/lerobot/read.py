"""The index of a LeRobot dataset. Episodes are found by their number, never by their position."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from stairwise.data.dataset import Dataset, Episode, Problem
from stairwise.data.frames import Frames, StoredImages
from stairwise.data.lerobot.info import INFO, STAGING, Info, fill, matching
from stairwise.data.lerobot.salvage import place_videos
from stairwise.data.lerobot.tables import Tables, lacks_footer, read_table
from stairwise.data.video import Video
from stairwise.errors import InputError, listing
from stairwise.stored import read_json

_RESCUE = "`stairwise convert --skip-broken` rescues the episodes that are whole."


@dataclass(frozen=True)
class _Entry:
    """Where one episode is."""

    number: int
    length: int | None
    file: Path
    videos: dict[str, Video]


def open_lerobot(root: Path) -> Dataset:
    info = read_json(Info, root / INFO)
    version = info.codebase_version
    if version not in ("v2.0", "v2.1", "v3.0"):
        raise InputError(f"{root / INFO}: is LeRobot {version}. Stairwise reads v2.0, v2.1 and v3.0.")
    index = _IndexV3(root, info) if version == "v3.0" else _IndexV2(root, info)
    tables = Tables(root, info, index.tasks())
    episodes = []
    for entry in sorted(index.entries(tables), key=lambda entry: entry.number):
        videos: dict[str, Frames] = dict(entry.videos)
        for key in index.cameras("image"):
            load = partial(tables.images, entry.file, entry.number, key)
            videos[key] = StoredImages(entry.file, (key, entry.number), load, tables.decode)
        columns = partial(tables.columns, entry.file, entry.number)
        episodes.append(Episode(entry.number, entry.length, entry.file, columns, videos))
    index.check_totals(episodes)
    return Dataset(
        root,
        f"lerobot-{version}" if not index.unfinished else "lerobot-unfinished",
        info.fps,
        {key: info.features[key].size for key in index.cameras("video", "image")},
        episodes,
        {key: names for key, f in info.features.items() if not f.is_camera and (names := f.dimension_names)},
        info.robot_type,
        tuple(index.problems),
    )


class _Index:
    def __init__(self, root: Path, info: Info) -> None:
        self.root, self.info = root, info
        self.unfinished = info.data_path.startswith(f"{STAGING}/")
        self.problems = [
            Problem("warning", f"{root / INFO}: {key} is left out: Stairwise reads numbers, text and colour cameras.")
            for key, feature in info.features.items()
            if not feature.is_readable
        ]
        if self.unfinished:
            self.warn(f"{root}: is unfinished. Run the command that was writing it again to carry on.")

    def cameras(self, *kinds: str) -> list[str]:
        return [key for key, f in self.info.features.items() if f.dtype in kinds and f.is_readable]

    def warn(self, message: str, episode: int | None = None) -> None:
        self.problems.append(Problem("warning", message, episode))

    def check_totals(self, episodes: list[Episode]) -> None:
        lengths = [episode.length for episode in episodes]
        frames = None if None in lengths else sum(filter(None, lengths))
        for name, found in (("total_episodes", len(episodes)), ("total_frames", frames)):
            stated = getattr(self.info, name)
            if stated is not None and found is not None and stated != found:
                self.warn(f"{self.root / INFO}: {name} is {stated:,}, but the episode index has {found:,}.")


class _IndexV2(_Index):
    """A parquet file and a video a camera for each episode, listed in JSON lines."""

    def tasks(self) -> dict[int, str]:
        return {row["task_index"]: str(row["task"]) for row in self._lines("tasks", "task_index", "task")}

    def entries(self, _: Tables) -> Iterator[_Entry]:
        listed = {row["episode_index"]: row["length"] for row in self._lines("episodes", "episode_index", "length")}
        tables = self._files(self.info.data_path)
        films = {key: self._files(self.info.video_path, video_key=key) for key in self.cameras("video")}
        for number in listed.keys() | tables.keys():
            file = tables.get(number) or self._path(self.info.data_path, number)
            if number not in listed and not self.unfinished:
                self.warn(f"Episode {number}: {file} is not listed in meta/episodes.jsonl.", number)
            videos = {
                key: Video(files.get(number) or self._path(self.info.video_path, number, video_key=key))
                for key, files in films.items()
            }
            yield _Entry(number, listed.get(number), file, videos)

    def _path(self, template: str | None, number: int, **fields: str) -> Path:
        return fill(self.root, template, episode_index=number, episode_chunk=number // self.info.chunks_size, **fields)

    def _files(self, template: str | None, **fields: str) -> dict[int, Path]:
        """The files that fit a template, by episode, in any chunk folder: some writers get the chunk wrong."""
        return {numbers.get("episode_index", 0): file for numbers, file in matching(self.root, template, **fields)}

    def _lines(self, name: str, key: str, value: str) -> Iterator[dict[str, Any]]:
        file = self.root / "meta" / f"{name}.jsonl"
        if not file.is_file():
            if not self.unfinished:
                self.warn(f"{file}: is missing.")
            return
        for number, line in enumerate(file.read_bytes().splitlines(), 1):
            try:
                row = json.loads(line)
                yield {key: int(row[key]), value: int(row[value]) if value == "length" else row[value]}
            except (ValueError, KeyError, TypeError, OverflowError):
                if line.strip():
                    self.warn(f"{file}: line {number} is damaged, and was passed over.")


class _IndexV3(_Index):
    """Many episodes a file, listed in parquet."""

    def tasks(self) -> dict[int, str]:
        file = self.root / "meta" / "tasks.parquet"
        try:
            table = read_table(file).to_pydict()
            # The text is pandas' index, which has no name in older datasets.
            return dict(zip(table["task_index"], table.get("task") or table["__index_level_0__"], strict=True))
        except (InputError, KeyError):
            self.warn(f"{file}: is missing or unreadable, so episodes have no task text.")
            return {}

    def entries(self, tables: Tables) -> Iterator[_Entry]:
        cameras = self.cameras("video")
        keys = ("episode_index", "length", *(f"data{s}{i}_index" for s in "/_" for i in ("chunk", "file")))
        video_keys = ("chunk_index", "file_index", "from_timestamp", "to_timestamp")
        keys += tuple(f"videos/{camera}/{key}" for camera in cameras for key in video_keys)
        path = cache(partial(fill, self.root))
        entries: dict[int, _Entry] = {}
        for file in sorted(self.root.glob("meta/episodes/*/*.parquet")):
            try:
                rows = read_table(file, keys).to_pylist()
            except InputError as error:
                self.problems.append(Problem("error", f"{file}: {error}."))
                continue
            for row in rows:
                try:
                    entry = self._entry(row, cameras, path)
                except InputError:
                    raise
                except (KeyError, TypeError, ValueError, OverflowError):
                    number = row.get("episode_index")
                    self.problems.append(Problem("error", f"{file}: episode {number} lacks its length or place."))
                    continue
                if entries.setdefault(entry.number, entry) is not entry:
                    self.problems.append(Problem("error", f"{file}: lists episode {entry.number} twice.", entry.number))
        if len(entries) < (self.info.total_episodes or 1) or any(p.severity == "error" for p in self.problems):
            self._salvage(entries, tables)
        for file in sorted({entry.file for entry in entries.values()}):
            if file.is_file() and lacks_footer(file):
                self.problems.append(
                    Problem("error", f"{file}: is not readable parquet, as it was never closed. {_RESCUE}")
                )
        return iter(entries.values())

    def _salvage(self, entries: dict[int, _Entry], tables: Tables) -> None:
        """Add the episodes that are in the data files but not in the index, which LeRobot writes last."""
        unlisted = []
        for _, file in matching(self.root, self.info.data_path):
            try:
                found = [_Entry(number, length, file, {}) for number, length in tables.lengths(file).items()]
            except InputError as error:
                self.problems.append(Problem("error", f"{file}: {error}."))
                continue
            unlisted += [entry.number for entry in found if entries.setdefault(entry.number, entry) is entry]
        if unlisted:
            self.problems.append(
                Problem("error", f"{self.root}: meta/episodes lacks episode(s) {listing(unlisted)}. {_RESCUE}")
            )
            lengths = [entries[number].length or 0 for number in takewhile(entries.__contains__, count())]
            for key in self.cameras("video"):
                for number, (file, start) in enumerate(place_videos(self.root, self.info, key, lengths)):
                    entries[number].videos.setdefault(
                        key, self._video(file, start, start + lengths[number] / self.info.fps)
                    )

    def _video(self, file: Path, start: float, end: float) -> Video:
        return Video(file, (start - 0.5 / self.info.fps, end - 0.5 / self.info.fps))

    def _entry(self, row: dict[str, Any], cameras: list[str], path: Any) -> _Entry:
        def place(prefix: str) -> dict[str, int]:
            keys = ("chunk_index", "file_index")
            return {key: int(row[f"{prefix}/{key}" if f"{prefix}/{key}" in row else f"{prefix}_{key}"]) for key in keys}

        length, videos = int(row["length"]), {}
        for key in cameras:
            file = path(self.info.video_path, video_key=key, **place(f"videos/{key}"))
            start = float(row[f"videos/{key}/from_timestamp"])
            end = float(row.get(f"videos/{key}/to_timestamp") or start + length / self.info.fps)
            videos[key] = self._video(file, start, end)
        return _Entry(int(row["episode_index"]), length, path(self.info.data_path, **place("data")), videos)
