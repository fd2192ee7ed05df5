import pytest
from hypothesis import given
from hypothesis import strategies as st

from stairwise.label.names import bare_name, plain, said_outright, substituted
from stairwise.label.options import LabelOptions

WORDS = st.text("bcdfgklmoprsu", min_size=2, max_size=7).filter(lambda word: word != "or")
NAMES = st.lists(WORDS, min_size=1, max_size=3, unique=True).map(" ".join)


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("Red cup.", "red cup"),
        ("Pick up the red cup!", "red cup"),
        ("This is a sponge", "sponge"),
        ("The towel, please.", "towel"),
        ("Thank you.", ""),
        ("Green button green button", ""),
        ("The cup and the bowl", ""),
        ("Not the cup", ""),
        ("we should probably start recording about now", ""),
    ],
)
def test_a_name_is_told_from_the_words_around_it(words, name):
    assert bare_name(words) == name


def test_only_whole_words_and_the_longest_name_count():
    objects = ["cup", "red_cup", "pan"]
    assert said_outright("The Red Cup.", objects) == ["red_cup"]
    assert said_outright("the red cup, then the cup", objects) == ["red_cup", "cup"]
    assert said_outright("the pancake in the cupboard", objects) == []


@pytest.mark.parametrize(
    ("words", "name", "sentence"),
    [
        ("Pick up the rent cup.", "red cup", "Pick up the red cup."),
        ("Rent Cup", "red_cup", "Red Cup"),
        ("Bowl.", "ball", "Ball."),
        ("This is the screw driver.", "screwdriver", "This is the screwdriver."),
    ],
)
def test_a_name_takes_the_place_of_the_words_most_like_it(words, name, sentence):
    assert substituted(words, name)[1] == sentence


@given(NAMES, st.sampled_from(["{}", "{}.", "Take the {}!", "It's a {}, please."]))
def test_a_name_that_is_said_is_found(name, carrier):
    words = carrier.format(name.title())
    assert bare_name(words) == name
    assert said_outright(words, ["window", name]) == [name]
    assert substituted(words, name) == (1, words)


@given(st.text(max_size=30).filter(plain), NAMES)
def test_any_transcript_can_take_any_name(words, name):
    likeness, sentence = substituted(words, name)
    assert 0 <= likeness <= 1
    assert name in plain(sentence)


def test_a_list_with_repeats_and_stray_marks():
    assert LabelOptions(objects=("red cup", "Red  Cup", "pen")).objects == ("red cup", "pen")
    assert said_outright("", ["?", "pen"]) == []
