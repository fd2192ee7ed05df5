"""The Trials page: a schedule run blind. No view names a policy until the judge has asked for the result."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from stairwise.analysis.sequential import verdict
from stairwise.analysis.summary import summarise
from stairwise.analysis.trials import Results
from stairwise.console import say
from stairwise.data.frames import read_image
from stairwise.data.keys import TARGET
from stairwise.design.schedule import load_schedule
from stairwise.errors import InputError
from stairwise.files import atomic, digest, write_text
from stairwise.report.trials_page import write_report
from stairwise.station.attempts import Attempt, Session, as_trials, draw_letters, write_table
from stairwise.station.journal import Journal
from stairwise.station.page import UNDO_KEY, Button, Page, Place, Tap, View, check_offered, scene
from stairwise.station.pictures import jpeg, png, side_by_side
from stairwise.station.runner import Runner

_CUT_SHORT = "The station stopped during the attempt."
_FRESH_SECONDS = 2
"""A tap that was held up for longer does not move the robot, since by then a hand may be in its way."""


class Trials(Page):
    def __init__(self, schedule: Path, table: Path, runner: Runner | None = None, second_person: bool = False) -> None:
        self._schedule, self._table, self._runner = load_schedule(schedule), table, runner
        self._second_person = second_person and not runner
        self._report, self._key, self._goals = (table.with_suffix(s) for s in (".html", ".key.txt", ".goals"))
        self._lock, self._warning, self._called, self._decided = threading.RLock(), "", "", False
        self._rates: list[dict[str, Any]] = []
        self._stopped_for: str | None = None
        if table.suffix.lower() != ".csv":
            raise InputError(f"{table}: the name of the trials file must end in .csv.")
        made_for = digest([self._schedule.stages, [(start.values, start.order) for start in self._schedule.starts]])
        self._journal = Journal(
            table.with_suffix(".session.json"),
            Session(made_for=made_for, letters=draw_letters(self._schedule.policies)),
            f"is a session of another schedule than {schedule}. Give the trials file another name.",
        )
        try:
            self._resume()
        except BaseException:
            self.close()
            raise

    def _resume(self) -> None:
        state = self._journal.state
        if self._journal.is_new:
            if taken := next(filter(Path.exists, (self._table, self._report, self._key, self._goals)), None):
                raise InputError(f"{taken}: already exists. Give the trials file another name.")
            self._journal.note()
        if self._runner and state.now.phase == "running":
            self._update(None, phase="judging", seconds=None, remark=_CUT_SHORT)
        if not (self._runner or self._second_person):
            lines = sorted(f"{letter}: {policy}\n" for policy, letter in state.letters.items())
            write_text(self._key, "".join(lines))
            say(f"The code letters are in {self._key}. Whoever judges should not read it.")
        self._settle(rewrite=not (state.revealed and state.table and self._table.exists() and self._report.exists()))

    def halt(self, remark: str = _CUT_SHORT) -> None:
        self._stopped_for = remark
        if self._runner:
            self._runner.stop()

    def close(self) -> None:
        self._journal.close()

    def tick(self) -> None:
        """End an attempt that the runner has stopped, or that has run out of time."""
        with self._lock:
            if not self._runner or self._journal.state.now.phase != "running":
                return
            status = self._runner.status()
            over = self._schedule.seconds and round(status.seconds, 3) >= self._schedule.seconds
            if over or status.activity != "running":
                own = "The time ran out." if over else status.message or "It stopped by itself."
                self._end(None, own if self._stopped_for is None else self._stopped_for)

    def tap(self, tap: Tap) -> None:
        stopping = tap.action == "stop" and self._runner
        if stopping:  # From any tab, however stale, and without waiting for the lock.
            self.halt("")
        with self._lock:
            if self._journal.has(tap):
                return
            if stopping:
                return self._end(tap) if self._journal.state.now.phase == "running" else None
            check_offered(tap, self._journal.state.revision, self._buttons())
            if self._runner and tap.action in ("start", "home", "capture") and tap.late > _FRESH_SECONDS:
                raise InputError("That tap was held up on its way, so nothing was done. Tap again.")
            actions: dict[str, Callable[[Tap], None]] = {
                "capture": self._capture,
                "recapture": lambda tap: self._set_goal(tap, {}),
                "start": self._start,
                "stop": self._end,
                "home": self._home,
                "score": self._score,
                "again": lambda tap: self._update(tap, phase="ready", seconds=None, remark=""),
                "skip": lambda tap: self._advance(tap, phase="skipped"),
                "undo": self._undo,
                "reveal": lambda tap: self._journal.change(tap, revealed=True),
            }
            actions[tap.action](tap)
            if tap.action in ("score", "skip", "undo", "reveal"):
                self._settle()
            self._call_out()

    def view(self, place: Place) -> View:
        with self._lock:
            schedule, state, phase = self._schedule, self._journal.state, self._phase()
            now, status = state.now, self._runner.status() if self._runner else None
            view = {
                "revision": state.revision,
                "task": schedule.space.task,
                "phase": phase,
                "done": min(now.start * len(schedule.policies) + now.turn, schedule.attempts),
                "total": schedule.attempts,
                "scored": sum(attempt.phase == "scored" for attempt in state.past),
                "decided": self._decided,
                "warning": self._warning or (now.remark if phase == "judging" else status and status.message) or "",
                "buttons": self._buttons(),
            }
            if phase == "revealed":
                return view | {"warning": self._warning, "rates": self._rates, "table": str(self._table)}
            if phase == "done":
                return view
            last = next((attempt for attempt in reversed(state.past) if attempt.phase == "scored"), None)
            return view | {
                "start": {"number": now.start + 1, "of": len(schedule.starts)},
                "turn": {"number": now.turn + 1, "of": len(schedule.policies)},
                "scene": scene(schedule.starts[now.start].values, schedule.starts[last.start].values if last else {}),
                "starter": "runner" if self._runner else "person" if self._second_person else "letter",
                "letter": "" if self._runner or self._second_person else state.letters[self._policy()],
                "homing": bool(status and status.activity == "homing"),
                "goal": digest(state.goals[now.start]) if state.goals.get(now.start) else "",
                "seconds": self._seconds() if phase == "running" else now.seconds,
                "limit": schedule.seconds,
                "notes": now.notes,
            }

    def file(self, name: str, place: Place) -> tuple[bytes, str] | None:
        if name == "report" and self._journal.state.revealed and self._report.is_file():
            return self._report.read_bytes(), "text/html"
        if name == "goal" and (goal := self._goal()):
            return jpeg(side_by_side(list(goal.values())))
        if name == "live" and self._runner and self._phase() == "goal":
            with _hushed("The cameras could not be read"):
                return jpeg(side_by_side(list(self._runner.capture().values())))
        return None

    def _phase(self) -> str:
        state = self._journal.state
        if state.revealed or state.now.start == len(self._schedule.starts):
            return "revealed" if state.revealed else "done"
        wanted = self._runner and self._runner.needs_goal and not state.goals.get(state.now.start)
        return "goal" if wanted and state.now.phase == "ready" else state.now.phase

    def _buttons(self) -> list[Button]:
        state, phase = self._journal.state, self._phase()
        if phase == "running" or (self._runner and self._runner.status().activity == "homing"):
            return [Button(action="stop", label="Stop" if phase == "running" else "Stop the arm", tone="stop")]
        if phase == "revealed":
            return []
        if phase == "judging":
            again = Button(action="again", label="Run it again", key=UNDO_KEY, confirm="Drop this run, unscored?")
            return [*self._outcomes(), again]
        first = {
            "goal": Button(action="capture", label="Capture the goal", tone="go", retry=False),
            "ready": Button(action="start", label="Start", tone="go", retry=not self._runner),
            "done": Button(action="reveal", label="Reveal the result", tone="go", confirm="Reveal? There is no undo"),
        }
        buttons = [first[phase]]
        if state.past:
            what = "score" if state.past[-1].phase == "scored" else "skip"
            buttons.append(Button(action="undo", label=f"Undo the {what}", key=UNDO_KEY))
        if phase == "done":
            return buttons
        buttons.append(Button(action="skip", label="Skip this start", key="K"))
        if self._runner:
            buttons.append(Button(action="home", label="Home the arm", key="H", retry=False))
        if state.goals.get(state.now.start) and not state.now.turn:
            buttons.append(Button(action="recapture", label="Retake the goal", key="G"))
        if any(attempt.phase == "scored" for attempt in state.past):
            buttons.append(Button(action="reveal", label="Finish now", key="F", confirm="Finish? There is no undo"))
        return buttons

    def _outcomes(self) -> list[Button]:
        """Success, then failure after each stage. A button's key is the number of stages done."""
        stages = self._schedule.stages
        labels = ["Failure", *(f"Got as far as {stage}" for stage in stages[:-1]), "Success"]
        return [
            Button(action="score", label=label, key=str(n), value=n, tone="go" if n == len(labels) - 1 else "plain")
            for n, label in reversed(list(enumerate(labels)))
        ]

    def _policy(self) -> str:
        now = self._journal.state.now
        return self._schedule.starts[now.start].order[now.turn]

    def _seconds(self, late: float = 0) -> float:
        if self._runner:
            return self._runner.status().seconds
        return max(time.time() - late - self._journal.state.now.began, 0)

    def _update(self, tap: Tap | None, **changes: Any) -> None:
        self._journal.change(tap, now=self._journal.state.now.model_copy(update=changes))

    def _start(self, tap: Tap) -> None:
        before, goal = self._journal.state.now, self._goal()
        self._stopped_for = None
        self._update(tap, phase="running", began=time.time() - tap.late, runs=before.runs + 1)
        if self._runner:
            try:
                with _hushed("The policy could not be started"):
                    target = self._schedule.starts[before.start].values.get(TARGET)
                    self._runner.start(self._policy(), goal or None, target)
            except InputError:
                self._journal.change(now=before)
                raise

    def _end(self, tap: Tap | None, remark: str = "") -> None:
        self.halt(remark)
        self._update(tap, phase="judging", seconds=round(self._seconds(tap.late if tap else 0), 2), remark=remark)

    def _score(self, tap: Tap) -> None:
        self._advance(tap, phase="scored", reached=tap.value, notes=" ".join(tap.notes.split()))
        if self._runner and tap.late <= _FRESH_SECONDS:
            try:
                self._home(tap)
            except InputError as error:  # The score is stored all the same.
                say(str(error))

    def _home(self, _: Tap) -> None:
        if self._runner:
            with _hushed("The arm could not be sent home"):
                self._runner.home()

    def _advance(self, tap: Tap, **changes: Any) -> None:
        state = self._journal.state
        ended = state.now.model_copy(update=changes)
        stays = ended.phase == "scored" and ended.turn + 1 < len(self._schedule.policies)
        following = Attempt(start=ended.start, turn=ended.turn + 1) if stays else Attempt(start=ended.start + 1)
        self._journal.change(tap, past=(*state.past, ended), now=following)

    def _undo(self, tap: Tap) -> None:
        *past, last = self._journal.state.past
        phase = "judging" if last.phase == "scored" else "ready"
        self._journal.change(tap, past=tuple(past), now=last.model_copy(update={"phase": phase}))

    def _capture(self, tap: Tap) -> None:
        assert self._runner is not None
        with _hushed("The cameras could not be read"):
            images = self._runner.capture()
        state, files = self._journal.state, {}
        for number, (camera, image) in enumerate(images.items(), 1):
            files[camera] = f"start-{state.now.start + 1}-camera-{number}-{state.revision}.png"
            with atomic(self._goals / files[camera]) as scratch:
                scratch.write_bytes(png(image)[0])
        self._set_goal(tap, files)

    def _set_goal(self, tap: Tap, files: dict[str, str]) -> None:
        state = self._journal.state
        self._journal.change(tap, goals=state.goals | {state.now.start: files})

    def _goal(self) -> dict[str, np.ndarray]:
        state = self._journal.state
        return {c: read_image(self._goals / Path(f).name) for c, f in state.goals.get(state.now.start, {}).items()}

    def _settle(self, rewrite: bool = True) -> None:
        """Write what follows from the session. The tap is already stored, so a failure here is only a warning."""
        state, self._warning = self._journal.state, ""
        trials = as_trials(self._schedule, state.past)
        met = Counter(trial.trial for trial in trials)
        paired = [trial for trial in trials if met[trial.trial] == len(self._schedule.policies)]
        self._decided = len(self._schedule.policies) > 1 and bool(paired) and verdict(paired).decided
        summary = summarise(Results(trials)) if state.revealed and trials else None
        self._rates = [{"name": n, **own.overall.as_json()} for n, own in summary.policies.items()] if summary else []
        try:
            if rewrite and (kept := write_table(self._journal, self._schedule, self._table)):
                self._warning = f"{self._table} had been edited. That version is now {kept}."
            if summary and rewrite:
                write_report(summary, self._report)
        except OSError as error:
            self._warning = f"The session is saved, but {error.filename or self._table} is not: {error.strerror}."
        self._call_out()

    def _call_out(self) -> None:
        if self._second_person and self._phase() == "ready":
            now = self._journal.state.now
            call = f"Start {now.start + 1}, attempt {now.turn + 1}: run {self._policy()}"
            if call != self._called:
                say(call)
            self._called = call


@contextmanager
def _hushed(what: str) -> Iterator[None]:
    """A runner's errors may name the policy, so their words go to the terminal and not to the judge."""
    try:
        yield
    except Exception as error:
        say(f"{what}: {error}")
        raise InputError(f"{what}. The station's terminal says why.") from None
