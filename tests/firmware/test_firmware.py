"""The firmware, booted unchanged on a stand-in board."""

from itertools import count, cycle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.firmware.board import MIDDLE, PERIOD, PITCH, YAW, Board

FIRMWARE = str(Path(__file__).parents[2] / "firmware")


def presses(*starts, length=150):
    """Contacts that chatter for 20 ms as they close and as they open."""

    def down(t):
        since = next((t - start for start in starts if 0 <= t - start < length + 20), None)
        return since is not None and (20 <= since < length or since // 5 % 2 == 0)

    return down


def assert_switches(board, *times):
    """The laser's pin is driven low at boot, and then changes within 60 ms after each time."""
    assert board.laser[0] == (0, 0)
    assert len(board.laser) == len(times) + 1, board.laser
    assert all(0 <= actual - time <= 60 for (actual, _), time in zip(board.laser[1:], times, strict=True))


def test_each_bouncing_press_toggles_the_laser_once():
    assert_switches(Board(presses(100, 600, 900, 1300)).run(FIRMWARE, 2000), 100, 600, 900, 1300)


def test_a_glitch_or_a_button_held_since_boot_does_not_light_it():
    assert_switches(Board(lambda t: t % 200 > 175).run(FIRMWARE, 1000))
    assert_switches(Board(lambda t: True).run(FIRMWARE, 1000))
    assert_switches(Board(lambda t: t < 500 or t >= 800).run(FIRMWARE, 1000), 800)


@pytest.mark.parametrize("wrap", [PERIOD, 130, 150, 15_000])
def test_it_goes_out_after_30_seconds_wherever_the_ticks_wrap_and_whatever_is_held(wrap):
    down = presses(100, length=30_500)
    board = Board(lambda t: down(t) or t >= 31_000, x=lambda t: t * 97 % 65536, ticks=PERIOD - wrap)
    assert_switches(board.run(FIRMWARE, 31_500), 100, 30_100, 31_000)
    assert not board.was_reset


@pytest.mark.parametrize("fault", [OSError, MemoryError, KeyboardInterrupt, SystemExit])
def test_a_crash_puts_it_out(fault):
    def stick(t):
        if t >= 500:
            raise fault
        return MIDDLE

    board = Board(presses(100), y=stick)
    with pytest.raises(fault):
        board.run(FIRMWARE, 1000)
    assert_switches(board, 100, 500)


def test_the_watchdog_ends_a_hang_but_leaves_a_fresh_board_to_uploads():
    def hang(t):
        return 5000 * (t == 500)

    assert_switches(Board(presses(100), pause=hang).run(FIRMWARE, 9000), 100, 1500)
    assert not Board(pause=hang).run(FIRMWARE, 6000).was_reset


def test_each_stick_steers_its_own_servo_and_the_aim_holds():
    board = Board(x=lambda t: 65535 if 100 <= t < 600 else MIDDLE, y=lambda t: 0 if t >= 900 else MIDDLE)
    board.run(FIRMWARE, 3000)
    yaw, pitch = board.pulses[YAW], board.pulses[PITCH]
    assert yaw[0] == pitch[0] == pitch[170] == 1500
    assert yaw[130] == yaw[-1] == pytest.approx(1500 + 400 * 0.5)
    assert pitch[-1] == 1200


def test_half_tilt_is_slow_and_a_negative_speed_reverses():
    board = Board(x=lambda t: MIDDLE // 2 if t else MIDDLE)
    board.run(FIRMWARE, 1000, lambda source: source.replace("400)", "-400)"))
    assert 1550 < board.pulses[YAW][-1] < 1600


def test_noise_stray_readings_and_a_thumb_at_boot_do_not_move_it():
    noise, calls = cycle(np.random.default_rng(0).integers(-1500, 1500, 997).tolist()), count()
    board = Board(x=lambda t: MIDDLE + next(noise) if next(calls) % 7 else 65535, y=lambda t: MIDDLE if t else 0)
    board.run(FIRMWARE, 2000)
    assert {*board.pulses[YAW], *board.pulses[PITCH]} == {1500}


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from([0, 65535]) | st.integers(0, 65535), min_size=3, max_size=3),
    st.integers(0, 900),
    st.integers(0, 3000),
)
def test_no_stick_or_pause_takes_a_servo_past_its_limits_or_makes_it_leap(readings, pause, wrap):
    board = Board(x=lambda t: readings[t // 1000], pause=lambda t: pause * (t == 1200), ticks=PERIOD - wrap)
    pulses = np.array(board.run(FIRMWARE, 3000).pulses[YAW])
    assert pulses.min() >= 1200 and pulses.max() <= 1800
    assert np.abs(np.diff(pulses)).max() < 20.01


def test_limits_that_no_servo_has_stop_it_before_any_pulse():
    board = Board(presses(100))
    with pytest.raises(ValueError, match="between 500 and 2500"):
        board.run(FIRMWARE, 1000, lambda source: source.replace("(1200, 1800)", "(60, 120)"))
    assert board.laser == [(0, 0)] and not board.pulses[YAW]
