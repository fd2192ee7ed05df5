"""Following a dataset while `lerobot-record` writes it, and tagging its episodes as they come.

LeRobot rewrites `meta/info.json` in place once an episode and its videos are saved. The data file has no footer until
the session ends, but its rows can be read. The folder must not exist when a recording starts, so it is never made here.
"""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from stairwise.data.dataset import Episode
from stairwise.data.lerobot.info import INFO, Info
from stairwise.data.lerobot.read import open_lerobot
from stairwise.data.sources import open_dataset
from stairwise.data.tags import Tag, fingerprint, load_tags, match_tags, save_tags
from stairwise.design import Setup
from stairwise.errors import InputError
from stairwise.stored import read_json

_TRIES = 5


def can_follow(root: Path) -> bool:
    """Whether it is a LeRobot dataset, or may yet become one."""
    return not root.exists() or (root / INFO).is_file()


def stamp(root: Path) -> object:
    """Something that changes whenever a LeRobot dataset gains or loses an episode."""
    try:
        stat = (root / INFO).stat()
    except OSError:
        return None
    return stat.st_ino, stat.st_mtime_ns, stat.st_size


class Follower:
    """
    Attributes:
        episodes: the number of each saved episode, by a key that renumbering leaves alone.
        problem: why the dataset, or part of it, cannot be read.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.episodes: dict[str, int] = {}
        self.problem = ""
        self._fingerprints: dict[int, str] = {}
        self._stamp: object = None
        self._tries = 0
        self._tags: Path | None = None

    @property
    def exists(self) -> bool:
        return self._stamp is not None

    def look(self) -> bool:
        """Read the dataset again if it may have changed. Returns whether that was done."""
        now = stamp(self.root)
        if now != self._stamp:
            self._stamp, self._tries = now, _TRIES
        if not self._tries:
            return False
        self._tries -= 1
        try:
            fingerprints, unread = self._read() if now else ({}, 0)
        except (InputError, OSError) as error:  # Perhaps it was caught half written.
            self.problem = "" if self._tries else str(error)
            return False
        self._tries *= bool(unread)
        self.problem = f"{unread} saved episode(s) cannot be read, and do not count." * bool(unread and not self._tries)
        twins: Counter[str] = Counter()
        episodes = {}
        for number, own in fingerprints.items():
            twins[own] += 1
            episodes[f"{own}-{twins[own]}"] = number
        self._fingerprints, self.episodes = fingerprints, episodes
        return True

    def tag(self, setups: Mapping[str, Setup], discarded: Mapping[str, Setup]) -> None:
        """Add setups to the dataset's tags, and take those of discarded episodes off. Other values stay."""
        if not (self._fingerprints and self.exists):
            return
        self._tags = path = self._tags or open_dataset(self.root).tags
        assert path is not None
        earlier = load_tags(path)
        values = match_tags(earlier, self._fingerprints)[0]
        tags = []
        for key, number in self.episodes.items():
            own = {**setups.get(key, {}), **values.get(number, {})}
            kept = dict(item for item in own.items() if item not in discarded.get(key, {}).items())
            tags.append(Tag(episode=number, fingerprint=self._fingerprints[number], values=kept))
        if self.problem or self._tries:  # An episode that cannot be read just now keeps its tags.
            present = set(self._fingerprints.values())
            tags += [tag for tag in earlier if tag.fingerprint not in present]
        if tags != earlier and (earlier or any(tag.values for tag in tags)):
            save_tags(tags, path)

    def _read(self) -> tuple[dict[int, str], int]:
        """Fingerprints by episode number, and how many episodes have none."""
        total = read_json(Info, self.root / INFO).total_episodes or 0
        # An episode's rows are written before its videos, and it counts only once those are saved too.
        saved = sorted(open_lerobot(self.root).episodes, key=lambda episode: episode.number)[:total] if total else []
        known = self._fingerprints
        newest = next((episode for episode in reversed(saved) if episode.number in known), None)
        if not newest or newest.number != max(known) or _fingerprint(newest) != known[newest.number]:
            known = {}  # It was edited or replaced, so any episode may have moved.
        found = {episode.number: known.get(episode.number) or _fingerprint(episode) for episode in saved}
        readable = {number: own for number, own in found.items() if own}
        return readable, total - len(readable)


def _fingerprint(episode: Episode) -> str:
    with suppress(InputError, OSError):
        return fingerprint(episode.columns())
    return ""
