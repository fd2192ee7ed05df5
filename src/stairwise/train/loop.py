"""The one training loop, for detectors and policies alike."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from tensorboardX import SummaryWriter
from torch import nn

from stairwise.console import duration, progress, say
from stairwise.errors import InputError
from stairwise.parallel import in_threads
from stairwise.policy.devices import mixed_precision
from stairwise.policy.layers import to_tensors
from stairwise.train.cluster import Cluster
from stairwise.train.learner import Learner
from stairwise.train.presets import Optimisation
from stairwise.train.sampling import Arrays, Draw, Sample

RESUME = "resume"
_AHEAD = 8
_WARM_UP = 0.04
_SAVE_SECONDS = 20
_ESTIMATE_AFTER = 10


@dataclass(frozen=True)
class Budget:
    """A run's length: in steps or in seconds."""

    steps: int | None = None
    seconds: float | None = None

    def spent(self, step: int, elapsed: float) -> float:
        """The share that is used up."""
        if self.seconds is not None:
            return elapsed / self.seconds if step else 0.0
        return step / (self.steps or 1)

    def part(self, share: float) -> "Budget":
        return Budget(self.steps and max(round(self.steps * share), 1), self.seconds and self.seconds * share)

    @property
    def is_long(self) -> bool:
        """Whether a minute or two of compiling would be paid back."""
        return (self.steps or 0) >= 20_000 or (self.seconds or 0) >= 900


@dataclass(frozen=True)
class Stage:
    """One thing to train. Its curves and its state for resuming go in `folder`, under its name."""

    name: str
    budget: Budget
    optimisation: Optimisation
    folder: Path
    cluster: Cluster
    seed: int
    compile: bool | None = None


@dataclass(frozen=True)
class Fitted:
    """The losses are measured before and after training, on one fixed batch with fixed noise."""

    steps: int
    seconds: float
    first_loss: float
    last_loss: float
    diverged: bool


def fit(model: nn.Module, sample: Sample, stage: Stage, held_out: Sample | None = None) -> Fitted:
    """Minimise `model(batch)` under a warm-up and a cosine decay that span the budget.

    The model ends with the running average of its weights. Ctrl-C saves the run before it stops it.
    """
    cluster, budget, batch = stage.cluster, stage.budget, stage.optimisation.batch
    learner, state = Learner(model, stage.optimisation), stage.folder / RESUME / f"{stage.name}.safetensors"
    probe, watch = (s and s(Draw(np.random.default_rng([stage.seed, 0]), batch)) for s in (sample, held_out))
    assert probe
    if state.exists():
        try:
            learner.restore(state)
        except SafetensorError:
            raise InputError(f"{state}: is damaged. Delete it, and the {stage.name}'s training starts anew.") from None
        say(f"Carrying on the {stage.name}'s training from step {learner.step:,}.")
    else:
        learner.notes = {"first_loss": _loss(model, probe, cluster), "seconds": 0.0}
    forward, first_step, diverged = _prepared(model, stage), learner.step, False
    began = time.monotonic() - learner.notes["seconds"]
    save_at, watch_at, marked = time.monotonic() + _SAVE_SECONDS / 4, 0.0, (0.0, 0.0)

    def draws() -> Iterator[Draw]:
        for number in count(first_step):
            if (done := cluster.agree(budget.spent(number, time.monotonic() - began))) >= 1:
                return
            yield Draw(np.random.default_rng([stage.seed, 1, number]), batch, cluster.share(batch), done)

    def save() -> None:
        nonlocal save_at
        before = time.monotonic()
        learner.notes["seconds"] = before - began
        if cluster.leads:
            learner.save(state)
        save_at = time.monotonic() + max(_SAVE_SECONDS, 30 * (time.monotonic() - before))

    # A CPU needs its cores for the network. An accelerator must not wait for batches.
    batches = (map if cluster.device.type == "cpu" else partial(in_threads, ahead=_AHEAD))(
        lambda draw: (draw, sample(draw)), draws()
    )
    curves = SummaryWriter(
        str(stage.folder / "curves" / stage.name), purge_step=first_step, write_to_disk=cluster.leads
    )
    with closing(curves), progress(f"Training the {stage.name}") as update, _deferred_interrupt(cluster) as interrupted:
        for draw, arrays in batches:
            done = draw.progress
            pace = (
                min(max(done, budget.spent(learner.step + 1, 0.0)) / _WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2
            )
            loss = forward(arrays, draw)
            if diverged := not learner.update(loss, pace):
                break
            if learner.step % 10 == 0:
                curves.add_scalar("loss", loss.item(), learner.step)
                curves.add_scalar("learning_rate", pace * stage.optimisation.rate, learner.step)
                update(done, f"step {learner.step:,}, loss {loss.item():.4f}")
            if watch and done >= watch_at:
                curves.add_scalar("held_out_loss", _loss(model, watch, cluster), learner.step)
                watch_at = done + 0.05
            marked = _estimate(stage, learner.step - first_step, done, marked)
            if interrupted.is_set() or time.monotonic() > save_at:
                save()
            if interrupted.is_set():
                raise KeyboardInterrupt
    seconds = time.monotonic() - began
    if not diverged and seconds > _SAVE_SECONDS / 4:
        save()
    learner.finish(diverged)
    if not math.isfinite(last_loss := _loss(model, probe, cluster)):  # The very last step may have been the ruin.
        learner.finish(diverged := True)
        last_loss = _loss(model, probe, cluster)
    return Fitted(learner.step, seconds, learner.notes["first_loss"], last_loss, diverged)


def _prepared(model: nn.Module, stage: Stage) -> Callable[[Arrays, Draw], torch.Tensor]:
    """The loss as a function of a batch: shared between processes, in mixed precision, and perhaps compiled."""
    device = stage.cluster.device
    run: Callable[..., torch.Tensor] = stage.cluster.wrap(model.train())
    if stage.compile or (stage.compile is None and device.type == "cuda" and stage.budget.is_long):
        # Unasked-for compilation must not stop a run on a machine that has no C compiler or no Triton.
        torch._dynamo.config.suppress_errors = stage.compile is None
        run = torch.compile(run)
    # `torch.manual_seed` takes a stack trace for each absent accelerator, which a small network's step would feel.
    seed = torch.default_generator.manual_seed if device.type == "cpu" else torch.manual_seed
    precision = mixed_precision(device)

    def forward(arrays: Arrays, draw: Draw) -> torch.Tensor:
        seed(int(draw.rng.integers(2**62)) + stage.cluster.rank)  # Dropout and the like must resume exactly too.
        with precision:
            return run(to_tensors(arrays, device))

    return forward


def _estimate(stage: Stage, steps: int, done: float, marked: tuple[float, float]) -> tuple[float, float]:
    """Say once how long the rest will take. `marked` is the time and the share done after the first few steps."""
    if steps == 3:
        return time.monotonic(), done
    if marked[0] and steps >= _ESTIMATE_AFTER and time.monotonic() - marked[0] > 2 and done > marked[1]:
        left = (time.monotonic() - marked[0]) / (done - marked[1]) * (1 - done)
        say(f"The {stage.name} will take about {duration(left)} more.")
        return 0.0, 0.0
    return marked


@contextmanager
def _deferred_interrupt(cluster: Cluster) -> Iterator[threading.Event]:
    """Hold a first Ctrl-C until the step is over, since half an update cannot be resumed."""
    interrupted = threading.Event()
    if cluster.size > 1 or threading.current_thread() is not threading.main_thread():
        yield interrupted
        return

    def defer(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, previous)

    previous = signal.signal(signal.SIGINT, defer)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, previous)
    if interrupted.is_set():
        raise KeyboardInterrupt


@torch.no_grad()
def _loss(model: nn.Module, arrays: Arrays, cluster: Cluster) -> float:
    loss = float(model.eval()(to_tensors(arrays, cluster.device)))
    model.train()
    return loss
