"""The Collect page: which scene to record next, and how many demonstrations are done."""

import os
import threading
from pathlib import Path
from typing import Literal

from stairwise.data.dataset import expanded
from stairwise.data.tagging import tag
from stairwise.design import load_plan, save_plan
from stairwise.errors import InputError, listing
from stairwise.files import digest
from stairwise.station.following import Follower, can_follow
from stairwise.station.journal import Journal, State
from stairwise.station.page import UNDO_KEY, Button, Page, Place, Tap, View, check_offered, scene
from stairwise.station.progress import Event, Progress


class _Collected(State):
    """
    Attributes:
        earlier: by dataset, the keys of the episodes that it had before the plan began.
        tagged_at: the revision at which a dataset recorded by hand was tagged.
    """

    version: Literal[1] = 1
    events: tuple[Event, ...] = ()
    earlier: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    tagged_at: int | None = None


class Collect(Page):
    def __init__(
        self, plan: Path, dataset: Path | None = None, by_hand: bool = False, first_episode: int | None = None
    ) -> None:
        self._plan, self._dataset = load_plan(plan), expanded(dataset).absolute() if dataset else None
        self._lock, self._fault = threading.RLock(), ""
        self._recorded = plan.with_suffix(".recorded.yaml")
        self._follower = (
            Follower(self._dataset) if self._dataset and not by_hand and can_follow(self._dataset) else None
        )
        self._name = Path(os.path.relpath(self._dataset, plan.absolute().parent)).as_posix() if self._dataset else ""
        self._journal = Journal(
            plan.with_suffix(".progress.json"),
            _Collected(made_for=digest([step.values for step in self._plan.steps])),
            f"is the progress of other setups than {plan} now has. Save the new plan under another name.",
        )
        try:
            if self._journal.is_new and self._recorded.exists():
                raise InputError(f"{self._recorded}: is left from an earlier recording. Move or delete it.")
            if self._follower:
                self._begin(self._follower, first_episode)
            self._settle()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._journal.close()

    def tick(self) -> None:
        with self._lock:
            if self._follower and (self._follower.look() or self._fault):
                self._settle()

    def tap(self, tap: Tap) -> None:
        with self._lock:
            if self._journal.has(tap):
                return
            self.tick()
            state, progress = self._journal.state, self._progress
            check_offered(tap, state.revision, self._buttons())
            events = list(state.events)
            if tap.action == "tag":
                tag(self._dataset or "", plan=progress.as_recorded())
                self._journal.change(tap, tagged_at=state.revision + 1)
                return
            if tap.action == "undo":
                del events[self._last_tap() or 0]
            elif tap.action == "discard":
                events.append(progress.demos[-1].model_copy(update={"kind": "discard"}))
            elif tap.action == "skip":
                events.append(Event(kind="skip", step=tap.value))
            else:
                events.append(Event(kind="demo", step=progress.step))
            self._journal.change(tap, events=tuple(events))
            self._settle()

    def view(self, place: Place) -> View:
        with self._lock:
            progress, step, steps = self._progress, self._progress.step, self._plan.steps
            now, upcoming = progress.setup(step), progress.upcoming()
            view = {
                "revision": self._journal.state.revision,
                "task": self._plan.space.task,
                "following": bool(self._follower),
                "waiting": bool(self._follower and not self._follower.exists),
                "done": len(progress.demos),
                "total": len(progress.demos) + sum(map(progress.left, range(len(steps)))),
                "setup": None,
                "messages": [message for message in self._messages() if message],
                "warning": self._fault or (self._follower.problem if self._follower else ""),
                "buttons": self._buttons(),
            }
            if step is not None:
                view["setup"] = {
                    "number": step + 1,
                    "of": len(steps),
                    "done": progress.counts[step],
                    "demos": steps[step].demos,
                    "reason": steps[step].reason,
                    "scene": scene(now, progress.setup(progress.last_step)),
                    "then": [item for item in scene(progress.setup(upcoming), now) if item["changed"]],
                }
            return view

    def _begin(self, follower: Follower, first_episode: int | None) -> None:
        """Decide once, for each dataset, which of its episodes came before the plan."""
        state = self._journal.state
        if not follower.look() and follower.exists and not follower.look():
            raise InputError(
                f"{follower.root}: cannot be read as a LeRobot dataset. Check it with `stairwise inspect`."
            )
        if first_episode is None and self._name in state.earlier:
            return
        if first_episode is not None and first_episode > max(follower.episodes.values(), default=-1) + 1:
            raise InputError(f"{follower.root}: has only {len(follower.episodes):,} episodes. Lower --first-episode.")
        earlier = tuple(k for k, number in follower.episodes.items() if first_episode is None or number < first_episode)
        counted = any(event.dataset == self._name for event in state.events)
        if counted and not set(earlier) <= set(state.earlier[self._name]) <= {*earlier, *self._gone(follower)}:
            raise InputError(f"{self._journal.path}: the plan began at another episode. Leave out --first-episode.")
        self._journal.note(earlier=state.earlier | {self._name: earlier})

    def _gone(self, follower: Follower) -> set[str]:
        return set(self._journal.state.earlier[self._name]) - follower.episodes.keys()

    def _settle(self) -> None:
        """Count the episodes that are new, then bring the tags or the recorded plan up to date."""
        state, follower = self._journal.state, self._follower
        progress = Progress(self._plan, filter(self._stands, state.events))
        self._fault = ""
        try:
            known = {*state.earlier.get(self._name, ()), *(event.episode for event in state.events)}
            new = []
            for key in (key for key in (follower.episodes if follower else ()) if key not in known):
                new.append(Event(kind="demo", step=progress.step, episode=key, dataset=self._name))
                progress.add(new[-1])
            self._progress = Progress(self._plan, filter(self._stands, state.events)) if new else progress
            if new:
                self._journal.change(events=(*state.events, *new))
                self._progress = progress
            if follower:
                follower.tag(
                    {demo.episode: progress.setup(demo.step) for demo in progress.demos},
                    {key: progress.setup(demo.step) for key, demo in progress.discarded.items()},
                )
            elif recorded := progress.as_recorded():
                save_plan(recorded, self._recorded)
            else:
                self._recorded.unlink(missing_ok=True)
        except (InputError, OSError) as error:
            self._fault = f"A file could not be brought up to date: {error}"

    def _stands(self, event: Event) -> bool:
        """An episode that was deleted from the dataset no longer counts."""
        return not self._follower or event.dataset != self._name or event.episode in self._follower.episodes

    def _last_tap(self) -> int | None:
        events = self._journal.state.events
        return next((n for n in reversed(range(len(events))) if events[n].is_tap and self._stands(events[n])), None)

    def _buttons(self) -> list[Button]:
        progress, state, buttons = self._progress, self._journal.state, []
        if not self._follower and progress.step is not None:
            buttons.append(Button(action="demo", label="Recorded one", tone="go"))
        elif not self._follower and self._dataset and progress.demos and state.tagged_at != state.revision:
            buttons.append(Button(action="tag", label="Tag the dataset", tone="go"))
        if (last := self._last_tap()) is not None:
            what = {"demo": "the last one", "skip": "the skip", "discard": "the discard"}[state.events[last].kind]
            buttons.append(Button(action="undo", label=f"Undo {what}", key=UNDO_KEY))
        if self._follower and progress.demos and progress.demos[-1].episode in self._follower.episodes:
            number = self._follower.episodes[progress.demos[-1].episode]
            buttons.append(Button(action="discard", label=f"Discard episode {number}", key="0"))
        if progress.step is not None:
            buttons.append(Button(action="skip", label="Skip this setup", key="K", value=progress.step))
            # LeRobot saves an episode after the reset, so the operator meets the next setup before this one is done.
            if self._follower and progress.left(progress.step) == 1 and (upcoming := progress.upcoming()) is not None:
                buttons.append(Button(action="skip", label="Skip the next setup", key="L", value=upcoming))
        return buttons

    def _messages(self) -> list[str]:
        progress, follower, state = self._progress, self._follower, self._journal.state
        if not follower:
            if progress.step is not None or not progress.demos:
                return []
            if state.tagged_at == state.revision:
                return [f"{self._dataset} is tagged."]
            return [] if self._dataset else [f"To tag the recordings: stairwise tag DATASET --plan {self._recorded}"]
        if not follower.exists:
            return [f"Waiting for lerobot-record. Give it --dataset.root={follower.root}"]
        counted = {demo.episode for demo in progress.demos}
        discarded = [follower.episodes[key] for key in progress.discarded if key in follower.episodes]
        others = [n for key, n in follower.episodes.items() if key not in counted and key not in progress.discarded]
        return [
            f"Discarded, but still in the dataset until you delete them: {listing(discarded)}." * bool(discarded),
            f"Episodes from before or after the plan, which get no tags: {listing(others, 6)}." * bool(others),
            "Every counted episode is tagged." * (progress.step is None and not self._fault),
        ]
