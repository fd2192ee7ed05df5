import pytest
from hypothesis import given
from hypothesis import strategies as st

from stairwise.design import Coverage, Factor, FactorSpace, load_factors, load_plan, make_plan, save_plan
from stairwise.design.factors import loose
from stairwise.design.yaml_files import TEMPLATE
from stairwise.errors import InputError

CLEAN = "task: tidy\nfactors:\n  lamp: [on, no, 010, 1.10, ~]\n  height: {values: [a, é], minutes: 5, physical: true}\n"
EXPECTED = FactorSpace(
    "tidy", (Factor("lamp", ("on", "no", "010", "1.10", "~")), Factor("height", ("a", "é"), 5, True))
)


@pytest.mark.parametrize(
    "raw",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n\r\n").encode(),
        f"```yaml\n{CLEAN}```\n".replace("\n", "\r\n").encode(),
        CLEAN.replace("  ", "\xa0 ").replace("lamp: ", "lamp:\xa0").encode("utf-16"),
        CLEAN.replace("factors", "Factors").replace("minutes", "Minutes").replace("true", "Yes").encode(),
    ],
)
def test_values_stay_as_typed_however_the_file_was_saved(tmp_path, raw):
    (tmp_path / "f.yaml").write_bytes(raw)
    assert load_factors(tmp_path / "f.yaml") == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "lists no factors"),
        ("wood, marble", "key: value"),
        ("task: x", "factors"),
        ("factors:\n  a: [x]\n  a: [y]", "line 3: 'a' is given twice"),
        ("factors:\n  a: [x, X]", "listed twice"),
        ("factors:\n  a: []", "at least one value of a"),
        ("factors:\n  a: x, y", "square brackets"),
        ("factors:\n\ta: [x]", "line 2"),
        ("factors:\n\ta: [x]", "not tabs"),
        ("factors:\n  a: [x]\xa0 # base first", "no-break space"),
        ("factors:\n  a: [x]\n  ```", "Markdown fence"),
        ("factors:\n  a: [x", "brackets"),
        ("factors:\n  a: {values: [x], minute: 5}", "minute: is not a known key"),
        ("factors:\n  a: {values: [x], minutes: -1}", "-1.0 minutes"),
        ("factors:\n  success: [x]", "column of trials"),
        ("factors: {a: [x]}\nforbidden: [{b: x}]", "'b' is not a factor"),
        ("factors: {a: [x]}\nforbidden: [{a: y}]", "'y' is not a value of a"),
        ("factors: {a: [x]}\nforbidden: {a: x}", "a line of its own"),
        ("factors: {a: [x]}\nforbidden: [{}]", "is empty"),
        ("factors: {a: [x]}\nforbidden: [{a: []}]", "no value of a"),
        ("factors: {a: [x, y], b: [u, v]}\nforbidden: [{a: x}, {b: u}, {a: y}]", "combinations: {a: x}, {a: y}."),
        ("factors: {a: {values: [x, y], groups: {g: [x]}}}", "Check: y"),
        ("factors: {a: {groups: {g: [x], h: [x]}}}", "listed twice"),
        ("version: 2\nfactors:\n  a: [x]", "Upgrade"),
        pytest.param("[" * 100_000, "nest", id="deep"),
        pytest.param("".join(f"k{n}: &a{n + 1} [{f'*a{n}, ' * 99}]\n" for n in range(5)), "aliases", id="aliases"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, text, cause):
    (tmp_path / "f.yaml").write_text(text)
    with pytest.raises(InputError, match=r"f\.yaml") as error:
        load_factors(tmp_path / "f.yaml")
    assert cause in str(error.value)


def test_a_no_break_space_inside_a_name_stays(tmp_path):
    plan = make_plan(FactorSpace("a\xa0b", (Factor("c\xa0d", ("5\xa0cm", "size:\xa0big")),)), "stair", 2)
    save_plan(plan, tmp_path / "p.yaml")
    assert load_plan(tmp_path / "p.yaml") == plan


def test_the_template_is_a_factors_file(tmp_path):
    (tmp_path / "f.yaml").write_text(TEMPLATE)
    assert load_factors(tmp_path / "f.yaml").sizes == [4, 4, 3]


names = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=8)


@given(st.lists(names, min_size=1, max_size=4, unique_by=loose), names)
def test_any_plan_survives_saving(tmp_path_factory, values, name):
    plan = make_plan(FactorSpace(name, (Factor("f" + name, tuple(values), 0.5),)), "stair", 9)
    path = tmp_path_factory.mktemp("plan") / "plan.yaml"
    save_plan(plan, path)
    assert load_plan(path) == plan


def test_an_edited_plan_is_checked(tmp_path):
    (tmp_path / "p.yaml").write_text("factors: {a: [x, y]}\nsetups:\n- {values: {a: z}, demos: 2}")
    with pytest.raises(InputError, match="Setup 1: 'z' is not a value of a"):
        load_plan(tmp_path / "p.yaml")
    (tmp_path / "p.yaml").write_text("factors: {a: [x, y]}\nforbidden: [a: y]\nsetups:\n- {values: {a: y}, demos: 2}")
    with pytest.raises(InputError, match=r"Setup 1: \{a: y\} is forbidden"):
        load_plan(tmp_path / "p.yaml")


def test_groups_rules_and_the_start_survive_saving(tmp_path):
    (tmp_path / "f.yaml").write_text(
        "factors: {a: {groups: {g: [x, y], h: [z]}}, b: [on, off]}\nforbidden:\n- {a: [x, z], b: off}"
    )
    space = load_factors(tmp_path / "f.yaml")
    assert space.factors[0] == Factor("a", ("x", "y", "z"), groups=("g", "g", "h"))
    assert space.forbidden == ({"a": "x", "b": "off"}, {"a": "z", "b": "off"})
    plan = make_plan(space, "pairwise", 9, have=Coverage.of_setups([{"A": "Y", "b": "off", "c": "other"}]))
    save_plan(plan, tmp_path / "p.yaml")
    assert load_plan(tmp_path / "p.yaml") == plan and plan.start == {"a": "y", "b": "off"}
