import numpy as np

from stairwise.label.vetting import odd_ones

REDS = np.array([[183, 63, 57], [187, 60, 52], [176, 70, 60], [190, 58, 50]])


def test_a_table_and_a_housing_stand_out_among_red_buttons():
    assert odd_ones(np.vstack([REDS, [170, 141, 125], [171, 106, 62]])).tolist() == [False] * 4 + [True] * 2


def test_an_object_seen_in_many_lights_has_no_odd_ones():
    assert not odd_ones(REDS[0] * np.linspace(0.4, 1.3, 6)[:, None]).any()


def test_of_two_tracks_neither_is_the_odd_one():
    assert not odd_ones(np.array([REDS[0], [0, 0, 255]])).any()
