"""What the server asks of a page, and the taps that it passes on."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field

from stairwise.design import Setup
from stairwise.design.factors import MAX_NAME
from stairwise.stored import Record

MAX_NOTES = 2000

View = dict[str, Any]
"""All that the browser needs to draw a page, as JSON."""

_Fraction = Annotated[float, Field(ge=0, le=1)]


class _Message(Record):
    model_config = ConfigDict(defer_build=False)  # FastAPI warns of a schema that is built late.


class Place(_Message):
    """A frame on the Label page, and the object in question."""

    episode: int | None = None
    camera: Annotated[str, Field(max_length=MAX_NAME)] = ""
    frame: Annotated[int, Field(ge=0)] = 0
    object: Annotated[str, Field(max_length=MAX_NAME)] = ""


class Tap(_Message):
    """
    Attributes:
        id: made by the browser, which sends the tap again until it gets an answer.
        revision: of the view that was tapped.
        late: the seconds since the tap was made.
        where: a point, or the corners of a box, in fractions of the picture.
    """

    id: Annotated[str, Field(min_length=1, max_length=64)]
    action: Annotated[str, Field(max_length=32)]
    revision: int = 0
    value: int = 0
    late: Annotated[float, Field(ge=0, le=1e9)] = 0
    notes: Annotated[str, Field(max_length=MAX_NOTES)] = ""
    place: Place = Place()
    where: tuple[()] | tuple[_Fraction, _Fraction] | tuple[_Fraction, _Fraction, _Fraction, _Fraction] = ()


class Button(Record):
    """
    Attributes:
        key: a letter, a digit or Backspace. The first button that is not minor also has the pedal.
        confirm: what it says after the first of the two presses that it needs.
        retry: whether the tap still holds if the server was away. One that moves the robot does not.
    """

    action: str
    label: str
    key: str = ""
    value: int = 0
    tone: Literal["go", "stop", "plain", "minor"] = "minor"
    confirm: str = ""
    retry: bool = True


UNDO_KEY = "Backspace"


class Stale(Exception):
    """The tap was made on a view that is out of date, so nothing was done."""


class Page(ABC):
    """Its methods are called from many threads."""

    @abstractmethod
    def view(self, place: Place) -> View: ...

    @abstractmethod
    def tap(self, tap: Tap) -> None:
        """Returns once the tap is on disk. Given the same tap again, it does nothing more."""

    def file(self, name: str, place: Place) -> tuple[bytes, str] | None:
        """A picture or a report, with its media type."""
        return None

    def tick(self) -> None:  # noqa: B027
        """Called a few times a second, whether or not a browser is open."""

    def halt(self) -> None:  # noqa: B027
        """The server is about to stop."""

    def close(self) -> None:  # noqa: B027
        """It has stopped."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def check_offered(tap: Tap, revision: int, buttons: list[Button]) -> None:
    if tap.revision != revision or (tap.action, tap.value) not in ((b.action, b.value) for b in buttons):
        raise Stale


def scene(setup: Setup, before: Mapping[str, str] | None = None) -> list[dict[str, Any]]:
    """A setup's values, each marked if it differs from the setup before."""
    return [{"factor": f, "value": v, "changed": before is not None and before.get(f) != v} for f, v in setup.items()]
