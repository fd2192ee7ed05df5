"""What a user can ask of a run on a robot."""

from dataclasses import dataclass

from stairwise.errors import InputError

_RANGES = {
    "rate": (1, 1000),
    "fps": (0.1, 1000),
    "seconds": (0.1, 86_400),
    "blend": (0, 10),
    "margin": (0, 10),
    "timeout": (0.01, 600),
    "add_latency": (0, 60),
}


@dataclass(frozen=True)
class RunOptions:
    """
    Attributes:
        rate: commands a second. By default 30, or the policy's own rate if that is more.
        fps: the policy's own rate, if it is not that of the demonstrations.
        seconds: the longest that a trial runs. By default, twice the longest demonstration.
        blend: the seconds over which a new chunk takes over from the old.
        margin: the share by which the demonstrations' range and steps may be exceeded.
        timeout: the seconds after which a policy counts as lost. By default 1, or four times its trial answer's time.
        add_latency: seconds added to each answer, to try out a slower policy or network.
    """

    rate: float | None = None
    fps: float | None = None
    seconds: float | None = None
    blend: float = 0.15
    margin: float = 0.1
    timeout: float | None = None
    add_latency: float = 0.0

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise InputError(f"--{name.replace('_', '-')} must be from {low:g} to {high:,g}, not {value:g}.")
