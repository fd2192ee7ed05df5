"""What the joystick and its button do. MicroPython; `now` is always a reading of `time.ticks_ms()`."""

from time import ticks_diff

_SETTLE_MS = 30
_FULL_SCALE = 65535
_DEAD_ZONE = 0.12
_LONGEST_STEP_MS = 50


class Button:
    """A switch whose contacts bounce."""

    def __init__(self, now: int) -> None:
        # Starting as held means that a button which is down at boot, or shorted, gives no press.
        self._held = self._reading = True
        self._since = now

    def pressed(self, down: bool, now: int) -> bool:
        """True once for each press, when the contacts have settled."""
        if down != self._reading:
            self._reading, self._since = down, now
        elif down != self._held and ticks_diff(now, self._since) >= _SETTLE_MS:
            self._held = down
            return down
        return False


class Laser:
    """Whether the laser should be lit: a press toggles it, and it goes out after `limit_ms`."""

    def __init__(self, limit_ms: int) -> None:
        self._limit_ms = limit_ms
        self._lit_at = None

    def lit(self, pressed: bool, now: int) -> bool:
        if self._lit_at is None:
            self._lit_at = now if pressed else None
        elif pressed or ticks_diff(now, self._lit_at) >= self._limit_ms:
            self._lit_at = None
        return self._lit_at is not None


class Axis:
    """One servo's pulse width. The stick sets its speed, so the aim holds when the stick is let go.

    Args:
        limits: the shortest and longest pulse, in microseconds. It starts halfway.
        speed: microseconds a second at full tilt. Negative reverses the stick.
        rest: the stick's reading at boot.
    """

    def __init__(self, limits: tuple, speed: int, rest: int, now: int) -> None:
        self._low, self._high = limits
        if not 500 <= self._low < self._high <= 2500:
            raise ValueError("A servo's limits must be in rising order, between 500 and 2500 microseconds.")
        self._speed, self._then = speed, now
        # A reading far from the middle is a thumb on the stick, not its resting place.
        self._rest = rest if abs(rest / _FULL_SCALE - 0.5) < 0.1 else _FULL_SCALE // 2
        self.pulse = (self._low + self._high) / 2

    def steer(self, reading: int, now: int) -> None:
        # A pause in the loop must not become a leap of the beam.
        seconds = min(ticks_diff(now, self._then), _LONGEST_STEP_MS) / 1000
        self._then = now
        tilt = (reading - self._rest) / (_FULL_SCALE - self._rest if reading > self._rest else self._rest)
        # Squaring leaves most of the stick's travel for fine aim.
        push = (max(abs(tilt) - _DEAD_ZONE, 0) / (1 - _DEAD_ZONE)) ** 2
        moved = self.pulse + (push if tilt > 0 else -push) * self._speed * seconds
        self.pulse = min(max(moved, self._low), self._high)
