import shutil

import pytest

from stairwise.data.checks import inspect
from stairwise.data.tagging import tag
from stairwise.data.tags import load_tags
from stairwise.design import Factor, FactorSpace, make_plan
from stairwise.errors import InputError
from tests.helpers import numbered_episode, write_dataset

SPACE = FactorSpace("", (Factor("table", ("wood", "tile")),))


@pytest.fixture
def root(tmp_path):
    return write_dataset(tmp_path / "data", 4)


def tables(root):
    return [episode.setup.get("table") for episode in inspect(root, decode=False).dataset.episodes]


def tag_with(root, text, **options):
    (root.parent / "tags.csv").write_text(text)
    return tag(root, table=root.parent / "tags.csv", **options)


def test_a_plan_tags_in_order_and_only_if_its_count_fits(root):
    with pytest.raises(InputError, match="has 4 episodes, but the plan has 6"):
        tag(root, plan=make_plan(SPACE, "stair", 6))
    assert tables(root) == [None] * 4
    tag(root, plan=make_plan(SPACE, "stair", 4))
    assert tables(root) == ["wood", "wood", "tile", "tile"]


@pytest.mark.parametrize(
    "text",
    [
        "episode,table\n0,wood\n1,wood\n2,tile\n3,tile",
        "My tags\n\nEpisodes;Table;Notes\n0 – 1;wood;fine\n\n2..3;tile;",
        'episode_index,table\n"0,1",wood\n2 to 3,tile\n3,Tile',
        "From,To,table\n0,1,wood\n2,,tile\n3,3,tile",
    ],
)
def test_spreadsheets_of_episodes_or_ranges(root, text):
    tag_with(root, text)
    assert tables(root) == ["wood", "wood", "tile", "tile"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1-4,wood", "line 2: 1-4 is not among the dataset's episodes, which are 0 to 3"),
        ("0-2,wood\n2-3,tile", "line 3: an earlier row gives episode 2 table = wood"),
        ("01-Mar,wood", "into a date"),
        ("2026-01-03,wood", "into a date"),
        ("3-1,wood", "not an episode or a range"),
        ("0-999999999,wood", "not among"),
        ("0,wood\nlamp,episode\non,1", "line 3: starts a table"),
        ("", "Nothing was written"),
    ],
)
def test_rows_that_do_not_fit_are_refused(root, rows, cause):
    with pytest.raises(InputError, match=cause):
        tag_with(root, f"episode,table\n{rows}")
    assert tables(root) == [None] * 4


def test_comments_are_no_factor(root):
    tag_with(root, "episode,table,Comments\n0-3,wood,checked")
    assert [tag.values for tag in load_tags(root / "meta/stairwise-tags.json")] == [{"table": "wood"}] * 4


def test_adding_is_free_and_changing_needs_force(root):
    tag_with(root, "episode,table\n0-1,wood")
    tag_with(root, "episode,table,lamp\n1,wood,on\n2,tile,on")
    with pytest.raises(InputError, match="episode 0 already has table = wood"):
        tag_with(root, "episode,table\n0,tile")
    tag_with(root, "episode,table\n0,tile", force=True)
    assert tables(root) == ["tile", "wood", "tile", None]


def rewritten(root, recordings):
    """Another dataset of these recordings, which has kept the old tags file."""
    new = write_dataset(root.with_name("new"), map(numbered_episode, recordings))
    shutil.copy(root / "meta/stairwise-tags.json", new / "meta")
    return new


def test_tags_follow_renumbered_episodes_and_mismatches_are_reported(root):
    tag_with(root, "episode,table\n0,a\n1,b\n2,c\n3,d")
    new = rewritten(root, [3, 9, 1])
    assert tables(new) == ["d", None, "b"]
    gone, untagged = (problem.message for problem in inspect(new).problems)
    assert "were numbered: 0, 2" in gone and "have no tags: 1" in untagged


def test_identical_episodes_keep_their_own_tags_until_they_move(tmp_path):
    root = write_dataset(tmp_path / "data", map(numbered_episode, [5, 5, 6]))
    tag_with(root, "episode,table\n0,a\n1,b\n2,c")
    assert tables(root) == ["a", "b", "c"]
    new = rewritten(root, [5, 6])
    assert tables(new) == [None, "c"]
    assert "others have the same actions" in inspect(new).problems[0].message


def test_an_episode_that_is_away_keeps_its_tags(tmp_path):
    root = write_dataset(tmp_path / "data", 3, "v2.1")
    tag_with(root, "episode,table\n0-2,wood")
    table = root / "data/chunk-000/episode_000001.parquet"
    away = table.rename(tmp_path / "away")
    tag_with(root, "episode,lamp\n0,on")
    away.rename(table)
    assert tables(root) == ["wood"] * 3


def test_a_plan_and_a_spreadsheet_share_their_spelling_and_tags_can_be_cleared(root):
    tag(root, plan=make_plan(FactorSpace("", (Factor("Table Height", ("Low", "High")),)), "stair", 4))
    with pytest.raises(InputError, match="already has Table Height = Low, not High"):
        tag_with(root, "episode,table height\n0,HIGH")
    tag_with(root, "episode,table\n0-3,wood", clear=True)
    assert inspect(root).coverage.values == {"table": {"wood": 4}}
