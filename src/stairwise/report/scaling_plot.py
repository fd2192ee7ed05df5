"""The log-log plot of a scaling law."""

import math
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from textwrap import wrap

from stairwise.analysis.scaling import Law
from stairwise.errors import InputError
from stairwise.files import write_text
from stairwise.report.pages import render

_WIDTH, _HEIGHT = 600, 340
_REACH = 100
"""The line is drawn out to the target only if that is within this factor of the measured range."""
_MOST_TICKS = 10


@dataclass(frozen=True)
class _Axis:
    """A logarithmic axis that puts `low` and `high` at the pixels `start` and `end`."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = math.log(min(max(value, 1e-300), 1e300) / self.low) / math.log(self.high / self.low)
        return round(self.start + min(max(share, -50), 50) * (self.end - self.start), 1)

    def ticks(self) -> list[float]:
        powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
        for steps in (range(1, 10), (1, 2, 5), (1,)):
            ticks = [tick for p in powers for step in steps if self.low <= (tick := step * 10.0**p) <= self.high]
            if len(ticks) <= _MOST_TICKS:
                break
        return ticks[:: math.ceil(len(ticks) / _MOST_TICKS)] if len(ticks) > 1 else [self.low, self.high]


def scaling_picture(law: Law, x: str = "x", title: str | None = None) -> str:
    """The runs, the fit with its 95% band, and the target, as the text of an SVG file. `x` names the axis."""
    first, last = law.points[0].x, law.points[-1].x
    ends = [first, last] + [law.needed] * (first / _REACH <= law.needed <= last * _REACH)
    margin = (max(ends) / min(ends)) ** 0.05
    across = _Axis(min(ends) / margin, max(ends) * margin, 0, _WIDTH)
    gaps = [gap for point in law.points for gap in (point.gap, *point.gaps) if gap]
    gaps += [law.target_gap, *(min(max(law.gap(end), 1e-9), 10) for end in ends)]
    down = _Axis(min(gaps) / 1.5, max(gaps) * 1.25, _HEIGHT, 0)

    steps = [across.low * (across.high / across.low) ** (step / 40) for step in range(41)]
    band = [(across(step), *map(down, law.gap_interval(step))) for step in steps]
    measured = [point.x for point in law.points]
    roomy = all(across(b) - across(a) >= 8 * len(f"{b:,g}") + 8 for a, b in pairwise(measured))
    beyond = [tick for tick in across.ticks() if not across(first) - 50 < across(tick) < across(last) + 50]
    low, high = law.alpha_interval
    fit = f"α = {law.alpha:.3f} (95% interval: {low:.3f} to {high:.3f}), r = {law.r:.3f}."
    key = "Large dots: the mean at each x. Small dots: runs." if any(len(p.gaps) > 1 for p in law.points) else ""
    key += " Triangles: perfect scores, at the most that their gap is taken to be." * any(p.perfect for p in law.points)
    key += " Band: the line's 95% interval. Dashes: extrapolation."
    return render(
        "scaling.svg",
        law=law,
        name=x,
        title=title or law.formula(x),
        caption=[line for text in (fit, law.answer(x), *law.remarks(x)) for line in wrap(text, 100)],
        key=wrap(key.strip(), 100),
        width=_WIDTH,
        height=_HEIGHT,
        across=across,
        down=down,
        x_ticks=measured + beyond if roomy else across.ticks(),
        band=[(at, top) for at, _, top in band] + [(at, bottom) for at, bottom, _ in reversed(band)],
    )


def write_scaling_picture(law: Law, x: str, path: Path) -> None:
    """The name must end in .svg, so that a slip of the hand cannot put a plot in place of the data."""
    if path.suffix.lower() != ".svg":
        raise InputError(f"{path}: the plot's name must end in .svg.")
    write_text(path, scaling_picture(law, x))
