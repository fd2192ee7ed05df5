import json
import math
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from stairwise.analysis import scaling
from stairwise.analysis.scaling import fit_law
from stairwise.analysis.scaling_table import read_table
from stairwise.errors import InputError
from stairwise.report.scaling_plot import scaling_picture, write_scaling_picture
from tests.helpers import stairwise

# Lin et al., Data Scaling Laws in Imitation Learning: Pour Water by environments, out of 9.
X, POUR = [1, 2, 4, 8, 16, 32], [1.3, 3.325, 4.475, 6.2, 8, 8.6]
DESIGNS = {
    "one run": {"runs": [1] * 5, "spread": 0.15},
    "three runs": {"runs": [3] * 5, "spread": 0.15},
    "three runs, off the law": {"runs": [3] * 5, "spread": 0.1, "misfit": 0.1},
    "the paper's runs": {"runs": [5, 5, 5, 5, 1], "spread": 0.1, "trials": 80},
    "often perfect": {"runs": [1] * 5, "trials": 20, "alpha": -1},
}


def coverage(tables, runs, spread=0, misfit=0, trials=None, alpha=-0.5, beta=0.7):
    """How often the intervals of α, β and the x for 90% hold the truth."""
    rng, x, held = np.random.default_rng(7), np.repeat(X[:5], runs), []
    for seed in range(tables):
        noise = np.repeat(rng.normal(0, misfit, 5), runs) + rng.normal(-(spread**2) / 2, spread, len(x))
        gaps = np.minimum(beta * x ** float(alpha) * np.exp(noise), 1)
        law = fit_law(x, 1 - (rng.binomial(trials, gaps) / trials if trials else gaps), seed=seed)
        lows, highs = np.transpose([law.alpha_interval, law.beta_interval, law.needed_interval])
        truth = np.array([alpha, beta, (0.1 / beta) ** (1 / alpha)])
        held.append((lows <= truth) & (truth <= highs))
    return np.mean(held, axis=0)


def table(tmp_path, text):
    (tmp_path / "runs.csv").write_text(text, encoding="utf-8")
    return tmp_path / "runs.csv"


def test_the_command_returns_the_published_fit_and_guards_its_plot(tmp_path):
    path = table(tmp_path, "Rooms,Score\n" + "".join(f"{x},{s}\n" for x, s in zip(X, POUR, strict=True)) + "64,\n")
    command = ["scaling", path, "--x", "rooms", "--score", "Score", "--max", 9, "--out", tmp_path / "law.svg"]
    found = stairwise(*command, "--target", "95%", "--json")
    assert [round(found[key], 3) for key in ("beta", "alpha", "r")] == [1.180, -0.844, -0.960]
    assert found["needed"] == pytest.approx((0.05 / 1.180) ** (1 / -0.844), rel=0.01)
    assert found["extrapolated"] and found["skipped"] == 1
    assert "extrapolation:" in " ".join(ElementTree.parse(tmp_path / "law.svg").getroot().itertext())
    assert "--force" in stairwise(*command, status=2)


def test_without_repeats_the_interval_is_students():
    law, line = fit_law(X, POUR, 9), stats.linregress(np.log(X), np.log(1 - np.array(POUR) / 9))
    reach = stats.t.ppf(0.975, 4) * np.array([-1, 1])
    assert law.alpha_interval == pytest.approx(line.slope + reach * line.stderr, abs=0.03)
    assert np.log(law.beta_interval) == pytest.approx(line.intercept + reach * line.intercept_stderr, abs=0.06)
    assert law.answer("rooms").startswith("A score of 90% (8.1 of 9) takes rooms = 19 (")
    assert not law.extrapolated and not law.remarks()
    # The target's interval ends where the band crosses the target.
    low, high = law.needed_interval
    assert (law.gap_interval(low)[0], law.gap_interval(high)[1]) == pytest.approx((0.1, 0.1), rel=0.01)


@settings(max_examples=20)
@given(st.dictionaries(st.sampled_from(X), st.lists(st.integers(0, 99), min_size=1, max_size=6), min_size=3))
def test_the_fit_is_scipys_on_the_means_in_any_order_and_can_always_be_shown(runs):
    x, scores = zip(*[(x, score) for x, own in runs.items() for score in own], strict=True)
    law = fit_law(x, scores, 100)
    gaps = [1 - np.mean(own) / 100 for own in runs.values()]
    line = stats.linregress(np.log(list(runs)), np.log(gaps))
    r = line.rvalue if np.ptp(gaps) > 1e-9 else 0
    assert (law.alpha, math.log(law.beta), law.r) == pytest.approx((line.slope, line.intercept, r), abs=1e-9)
    assert json.dumps(law.as_json(), allow_nan=False) == json.dumps(fit_law(x[::-1], scores[::-1], 100).as_json())
    picture = scaling_picture(law)
    assert ElementTree.fromstring(picture) is not None and "nan" not in picture


@pytest.mark.parametrize("design", ["three runs", "three runs, off the law", "the paper's runs"])
def test_intervals_cover_about_as_often_as_they_claim(design, monkeypatch):
    monkeypatch.setattr(scaling, "DRAWS", 500)
    assert all(0.89 <= share <= 0.985 for share in coverage(250, **DESIGNS[design]))


def test_noisy_repeats_widen_the_interval_though_their_means_are_in_line():
    x, gaps = np.repeat([1, 4, 16], 2), np.repeat([0.6, 0.3, 0.15], 2)
    assert np.ptp(fit_law(x, 1 - gaps).alpha_interval) < 1e-9
    noisy = [fit_law(x, 1 - gaps * ([0.7, 1.3] * 3), seed=seed) for seed in (0, 1)]
    assert noisy[0].alpha == pytest.approx(-0.5) and np.ptp(noisy[0].alpha_interval) > 0.15
    assert not np.array_equal(noisy[0].draws, noisy[1].draws)


def test_a_perfect_score_is_a_bound():
    # The line passes under the bound, so more perfect scores do not flatten it.
    agreeing = fit_law([1, 2, 4, 16, 64], [0.2, 0.6, 0.8, 1, 1])
    assert (agreeing.alpha, agreeing.beta) == pytest.approx((-1, 0.8))
    assert "at most 0.1," in agreeing.remarks()[0] and agreeing.remarks()[0].endswith("16, 64.")
    # The line would pass over it, and is pulled down.
    pulled = fit_law([1, 2, 4, 8], [0.2, 0.3, 0.4, 1])
    assert pulled.alpha == pytest.approx(stats.linregress(np.log([1, 2, 4, 8]), np.log([0.8, 0.7, 0.6, 0.3])).slope)
    assert "already reached the target at x = 8" in pulled.remarks()[-1]
    # One perfect run among others is only averaged.
    assert not any(point.perfect for point in fit_law([1, 2, 4, 4], [0.2, 0.6, 0.6, 1]).points)


def test_it_says_when_the_law_does_not_hold():
    for scores in ([0.5, 0.4, 0.35, 0.3], [0.5] * 4):
        law = fit_law(X[:4], scores)
        assert law.remarks() == ["The gap does not shrink as x grows."]
        assert law.as_json()["needed"] is None and "does not lead to" in law.answer()
    law = fit_law(X[:4], [0.3, 0.7, 0.4, 0.6])
    assert "may not shrink" in law.remarks()[0] and "fit is poor" in law.remarks()[1]
    assert "perhaps never" in law.answer() and "extrapolation" in law.answer()


@pytest.mark.parametrize(
    ("cells", "given", "scores", "maximum"),
    [
        ("0.2 .5 1", None, [0.2, 0.5, 1], 1),
        ("0.5% 0.7% 1%", None, [0.5, 0.7, 1], 100),
        ("20% 50% 75%", 1, [0.2, 0.5, 0.75], 1),
        ("1,3 3,325 8", 9, [1.3, 3.325, 8], 9),
        ("4/20 5/10 3/4", None, [0.2, 0.5, 0.75], 1),
    ],
)
def test_scores_as_people_write_them(tmp_path, cells, given, scores, maximum):
    text = "My runs\n\nn;s\n" + "".join(f"{x};{cell}\n" for x, cell in enumerate(cells.split(), 1))
    runs = read_table(table(tmp_path, text), "n", "s", given)
    assert (runs.x, runs.scores, runs.maximum) == ([1, 2, 3], scores, maximum)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("1;.2 2;.5 2;.6", {}, "3 or more different values of x, not 2"),
        ("1;.2 2;1 4;1", {}, "imperfect score"),
        ("1;20 2;50 4;70", {}, "line 4: s is '70'. Give the best possible score with --max"),
        ("1;2 2;10 4;7", {"maximum": 9}, "line 3: s is 10, above the maximum of 9"),
        ("1;-2 2;5 4;7", {"maximum": 9}, "line 2: s is -2"),
        ("0;.2 2;.5 4;.7", {}, "line 2: n is 0, but a power law needs a number above 0"),
        ("1;20% 2;.5 4;70%", {}, "line 3: s is '.5'. Other scores have a % sign"),
        ("250;.2 500;.5 1,000;.7", {}, "line 4: n is '1,000'. That can be read in two ways"),
        ("250;.2 500;.5 1.000;.7", {}, "two ways"),
        ("1;.2 2;inf 4;.7", {}, "line 3: s is 'inf'. Write a plain number"),
        ("1;.2 2;.5 4;.7", {"target": "90"}, "below the maximum, 1"),
        ("1;.2 2;.5 4;.7", {"target": "100%"}, "never reaches"),
        ("1000;.2 1001;.5 1002;.7", {}, "too close together"),
        ("1;.2 " * 2001, {}, "over the limit of 2,000"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_tables_are_refused_by_name(tmp_path, rows, options, message):
    path = table(tmp_path, "\n".join(["n;s", *rows.split()]))
    with pytest.raises(InputError) as refusal:
        read_table(path, "n", "s", options.get("maximum")).fit(options.get("target"))
    assert message in str(refusal.value) and str(path) in str(refusal.value)


def test_the_plot_puts_an_exact_law_on_its_line_and_keeps_names_as_text(tmp_path):
    law = fit_law([1, 4, 16], [0.2, 0.6, 0.8])
    root = ElementTree.fromstring(scaling_picture(law, "<b>&"))
    assert "<b>&" in root.itertext()
    means = [
        (float(group.get("transform")[10:].split()[0]), float(dot.get("cy")))
        for group in root.findall(".//{*}g")
        for dot in group.findall("{*}circle[@class='mean']")
    ]
    ends = np.reshape([float(n) for n in root.find(".//*[@id='fit']").get("d")[1:].replace("L", " ").split()], (2, 2))
    assert np.allclose(means, [ends[0], ends.mean(axis=0), ends[1]], atol=0.11) and (ends[0] < ends[1]).all()
    with pytest.raises(InputError, match=r"must end in \.svg"):
        write_scaling_picture(law, "x", tmp_path / "runs.csv")


if __name__ == "__main__":
    for name, design in DESIGNS.items():
        print(name, coverage(1000, **design))
