"""A stand-in ESP32: what the firmware uses of MicroPython's `machine` and `time`, with their documented limits.

It is written in what MicroPython and CPython share, so either can run the firmware on it.
"""

import sys

PERIOD = 2**30
MIDDLE = 29500
"""What a stick at rest reads. The converter is not linear, so it is under half of 65535."""

# As wired in docs/handheld.md.
LASER, BUTTON, STICK_X, STICK_Y, YAW, PITCH = 27, 32, 34, 35, 25, 26


class Unplugged(BaseException):
    """Ends a run."""


class Ticks:
    """A tick count is opaque, so arithmetic on one fails here at once, and not only at the wrap."""

    def __init__(self, count):
        self.count = count % PERIOD


class Board:
    """Inputs are functions of the milliseconds since boot. Outputs are logged against that time.

    Args:
        down: whether the button's contacts touch.
        x, y: the stick's readings.
        pause: called at each sleep. It gives extra milliseconds, or raises.
        ticks: the tick count at boot.
    """

    def __init__(self, down=lambda t: False, x=lambda t: MIDDLE, y=lambda t: MIDDLE, pause=lambda t: 0, ticks=0):
        self.down, self.sticks, self.pause, self.ticks = down, {STICK_X: x, STICK_Y: y}, pause, ticks
        self.now, self.pulses, self.watchdog, self.fed, self.was_reset = 0, {YAW: [], PITCH: []}, None, 0, False
        self.laser = []
        """(time, level) for each change of the laser's pin."""

    def run(self, folder, milliseconds, edit=lambda source: source):
        """Boot the firmware in `folder`, as the board does, and cut the power after a time."""
        self.end = milliseconds
        real = {name: sys.modules.get(name) for name in ("time", "machine", "controls")}
        sys.modules.update({"time": _Time(self), "machine": _machine(self)})
        sys.path.insert(0, folder)
        try:
            with open(folder + "/main.py") as file:  # noqa: PTH123
                exec(edit(file.read()), {"__name__": "__main__"})
        except Unplugged:
            pass
        finally:
            sys.path.remove(folder)
            for name, module in real.items():
                sys.modules.pop(name, None)
                if module:
                    sys.modules[name] = module
        return self

    def set_laser(self, level):
        if self.now < self.end and (not self.laser or self.laser[-1][1] != level):
            self.laser.append((self.now, level))


class _Time:
    def __init__(self, board):
        self._board = board

    def ticks_ms(self):
        return Ticks(self._board.ticks + self._board.now)

    def ticks_diff(self, later, earlier):
        return (later.count - earlier.count + PERIOD // 2) % PERIOD - PERIOD // 2

    def sleep_ms(self, milliseconds):
        board = self._board
        board.now += milliseconds + board.pause(board.now)
        if board.watchdog and board.now - board.fed > board.watchdog:
            # A reset lets go of every pin, and the resistor pulls the laser's low.
            board.now, board.was_reset = board.fed + board.watchdog, True
            board.set_laser(0)
            board.now = board.end
        if board.now >= board.end:
            raise Unplugged


def _machine(board):
    class Machine:
        class Pin:
            IN, OUT, PULL_UP = "in", "out", "pull up"

            def __init__(self, number, mode=None, pull=None, *, value=None):
                assert number < 34 or not (pull or mode == self.OUT), "Pins 34 to 39 are plain inputs"
                self.number, self.mode, self.pull = number, mode, pull
                if value is not None:
                    self.value(value)

            def value(self, level=None):
                if level is None:
                    assert (self.number, self.mode, self.pull) == (BUTTON, self.IN, self.PULL_UP)
                    return int(not board.down(board.now))
                assert (self.number, self.mode) == (LASER, self.OUT)
                board.set_laser(int(level))

        class ADC:
            ATTN_11DB = "11 dB"

            def __init__(self, pin, *, atten):
                assert atten == self.ATTN_11DB, "A stick at rest is over the range of any other setting"
                self._read = board.sticks[pin.number]

            def read_u16(self):
                return self._read(board.now)

        class PWM:
            def __init__(self, pin, *, freq, duty_ns):
                assert freq == 50
                self._log = board.pulses[pin.number]
                self.duty_ns(duty_ns)

            def duty_ns(self, nanoseconds):
                assert isinstance(nanoseconds, int)
                self._log.append(nanoseconds / 1000)

        class WDT:
            def __init__(self, *, timeout):
                assert timeout >= 1000 and not board.watchdog
                board.watchdog, board.fed = timeout, board.now

            def feed(self):
                board.fed = board.now

    return Machine
