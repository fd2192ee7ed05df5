"""Episodes' rows in LeRobot's parquet files."""

import threading
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stairwise.data.dataset import Columns, inside
from stairwise.data.frames import decode_image
from stairwise.data.keys import ACTION, STATE, TASK
from stairwise.data.lerobot.arrow import to_numpy
from stairwise.data.lerobot.footer import with_footer
from stairwise.data.lerobot.info import BOOKKEEPING, Info
from stairwise.data.lfs import refuse_pointer
from stairwise.errors import InputError

_reading = threading.Lock()
_COUNTERS = ("frame_index", "episode_index", "index")


def lacks_footer(file: Path) -> bool:
    """Whether a file begins as parquet but does not end so."""
    with file.open("rb") as stream:
        opening = stream.read(4)
        stream.seek(max(file.stat().st_size - 4, 4))
        return opening == b"PAR1" != stream.read()


def read_table(file: Path, columns: tuple[str, ...] | None = None, mend: Info | None = None) -> pa.Table:
    """Those of `columns` that a file has (by default, all). With `mend`, the file may lack its footer."""
    try:
        with pq.ParquetFile(with_footer(file, mend) if mend and lacks_footer(file) else file) as parquet:
            present = parquet.schema_arrow.names
            return parquet.read([c for c in columns or present if c in present], use_threads=False)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        refuse_pointer(file)
        cause = "is missing" if not file.exists() else f"is not readable parquet ({str(error).splitlines()[0]})"
        raise InputError(cause) from None


class Tables:
    """Reads one dataset's episodes. The last files read stay in memory, since one may hold many episodes."""

    def __init__(self, root: Path, info: Info, tasks: Mapping[int, str]) -> None:
        self._root, self._info, self._tasks = root, info, tasks
        self._shared = info.codebase_version.startswith("v3")
        plain = [key for key, feature in info.features.items() if not feature.is_camera]
        self._keys = tuple(dict.fromkeys([*plain, *BOOKKEEPING, TASK]))
        self._load = lru_cache(maxsize=4)(self._read)

    def columns(self, file: Path, episode: int) -> Columns:
        rows = self._rows(file, episode, self._keys)
        if not len(rows):
            raise InputError("has no rows for it")
        keys = (key for key in rows.column_names if key not in _COUNTERS)
        columns = {key: array for key in keys if (array := to_numpy(rows[key])) is not None}
        if (tasks := columns.pop("task_index", None)) is not None and TASK not in columns:
            columns[TASK] = np.array([self._tasks.get(i, "") for i in tasks[:, 0].tolist()], object)
        for key, short in ((ACTION, "actions"), (STATE, "state")):
            parts = [v for k, v in columns.items() if (k == short or k.startswith(f"{key}.")) and v.dtype != object]
            if key not in columns and parts:
                columns[key] = np.hstack([part.reshape(len(part), -1) for part in parts])
        return columns

    def lengths(self, file: Path) -> dict[int, int]:
        """The number of rows of each episode in a shared file."""
        with _reading:
            numbers, counts = np.unique(self._load(file, self._keys)[2], return_counts=True)
        return dict(zip(numbers.astype(int).tolist(), counts.tolist(), strict=True))

    def images(self, file: Path, episode: int, camera: str) -> list[Any]:
        rows = self._rows(file, episode, (camera, "episode_index", "frame_index"))
        return rows[camera].to_pylist() if camera in rows.column_names else []

    def decode(self, stored: Any) -> np.ndarray:
        """An image is stored as its bytes, as its path, or as {bytes, path} with one of the two filled in."""
        if isinstance(stored, dict):
            stored = stored.get("bytes") or stored.get("path")
        if isinstance(stored, str):
            stored = inside(self._root, stored).read_bytes()
        if not isinstance(stored, bytes):
            raise InputError("holds something that is not an image")
        return decode_image(stored)

    def _rows(self, file: Path, episode: int, keys: tuple[str, ...]) -> pa.Table:
        with _reading:
            rows, order, owners = self._load(file, keys)
        if self._shared:
            rows = rows.take(order[np.searchsorted(owners, episode) : np.searchsorted(owners, episode, "right")])
        if "frame_index" in rows.column_names:
            numbers = rows["frame_index"].to_numpy().ravel()
            if (np.diff(numbers) != 1).any():
                raise InputError("has rows missing, repeated or out of order: its frame_index does not count up by 1")
        return rows

    def _read(self, file: Path, keys: tuple[str, ...]) -> tuple[pa.Table, np.ndarray, np.ndarray]:
        """A file's table, its row numbers sorted by episode, and those rows' episodes."""
        table = read_table(file, keys, self._info if self._shared else None)
        if not self._shared:
            return table, np.empty(0), np.empty(0)
        owners = to_numpy(table["episode_index"]) if "episode_index" in table.column_names else None
        if owners is None:
            raise InputError("has no episode_index column")
        order = np.argsort(owners[:, 0], kind="stable")
        # One chunk a column, or each `take` would join the chunks again.
        return table.combine_chunks(), order, owners[order, 0]
