"""The Label-UMI's laser pointer: MicroPython for an ESP32. Parts, wiring and safety are in docs/handheld.md."""

from time import sleep_ms, ticks_ms

from controls import Axis, Button, Laser
from machine import ADC, PWM, WDT, Pin

LASER_PIN, BUTTON_PIN = 27, 32
LASER_SECONDS = 30

# The stick's pin, the servo's pin, its shortest and longest pulse in microseconds, and microseconds a second at
# full tilt. A negative speed reverses the stick.
YAW = (34, 25, (1200, 1800), 400)
PITCH = (35, 26, (1200, 1800), 400)

_LOOP_MS = 5
_WATCHDOG_MS = 1000


class Servo:
    """A servo, and the axis of the stick that steers it."""

    def __init__(self, stick_pin: int, servo_pin: int, limits: tuple, speed: int) -> None:
        self._stick = ADC(Pin(stick_pin), atten=ADC.ATTN_11DB)
        self._axis = Axis(limits, speed, self._reading(), ticks_ms())
        self._output = PWM(Pin(servo_pin), freq=50, duty_ns=self._nanoseconds())

    def follow(self, now: int) -> None:
        self._axis.steer(self._reading(), now)
        self._output.duty_ns(self._nanoseconds())

    def _reading(self) -> int:
        """The ESP32's converter gives stray values, which a median leaves out."""
        return sorted(self._stick.read_u16() for _ in range(5))[2]

    def _nanoseconds(self) -> int:
        return round(self._axis.pulse * 1000)


def run(beam: Pin) -> None:
    switch = Pin(BUTTON_PIN, Pin.IN, Pin.PULL_UP)
    servos = Servo(*YAW), Servo(*PITCH)
    button, laser, watchdog = Button(ticks_ms()), Laser(LASER_SECONDS * 1000), None
    while True:
        now = ticks_ms()
        lit = laser.lit(button.pressed(not switch.value(), now), now)
        if lit and not watchdog:
            # It resets a board that hangs with the laser lit. It cannot be stopped, so starting it at boot would
            # also reset the board in the middle of every upload.
            watchdog = WDT(timeout=_WATCHDOG_MS)
        beam.value(lit)
        for servo in servos:
            servo.follow(now)
        if watchdog:
            watchdog.feed()
        sleep_ms(_LOOP_MS)


def main() -> None:
    beam = Pin(LASER_PIN, Pin.OUT, value=0)
    try:
        run(beam)
    finally:
        beam.value(0)


if __name__ == "__main__":
    main()
