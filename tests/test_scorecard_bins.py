"""Bins by hand, directions, and the places of missing and unseen values."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from cards import BAD, CREDIT, groups, variables, with_rates
from scipy.special import xlogy
from support import study

import oddsfit

pytestmark = pytest.mark.filterwarnings("ignore:These bins have fewer")


def test_groups_of_labels_are_bins_as_they_were_given():
    given = [["owner", "rent"], ["ignore"]]
    card = oddsfit.scorecard("Status ~ Home", CREDIT, label_groups={"Home": given})
    found = groups(card, "Home")
    assert found[:2] == given
    assert sorted(np.concatenate(found)) == sorted(CREDIT.Home.dropna().unique())
    rows = CREDIT.Home.isin(given[0])
    want = np.log(rows[~BAD].mean() / rows[BAD].mean())
    assert variables(card)["Home"]["bins"][0]["woe"] == pytest.approx(want)
    codes = oddsfit.scorecard("y ~ a + C(w)", study(0, 900), label_groups={"w": [[1, 3], 2]})
    assert groups(codes, "w") == [["1", "3"], ["2"]]


ZIGZAG = [0.1, 0.5, 0.5, 0.1, 0.3]


def test_ordered_categories_merge_only_with_their_neighbours():
    frame = with_rates(ZIGZAG)
    assert groups(oddsfit.scorecard("y ~ x", frame), "x") == [["A", "D"], ["E"], ["B", "C"]]
    typed = frame.assign(x=pd.Categorical(frame.x, list("EDCBA"), ordered=True))
    assert groups(oddsfit.scorecard("y ~ x", typed), "x") == [["E"], ["D"], ["C", "B"], ["A"]]
    rising = oddsfit.scorecard("y ~ x", frame, order={"x": list("ABCDEF")}, direction="rising")
    assert groups(rising, "x") == [["A"], list("BCDEF")]
    by_hand = oddsfit.scorecard("y ~ x", typed, label_groups={"x": [["D", "C"]]})
    assert groups(by_hand, "x") == [["E"], ["D", "C"], ["B"], ["A"]]
    # A small step back is no reason to give up one direction.
    gentle = oddsfit.scorecard("y ~ x", with_rates([0.1, 0.25, 0.2, 0.4]), order={"x": [*"ABCD"]})
    assert groups(gentle, "x") == [["A"], ["B", "C"], ["D"]]


def test_numeric_codes_have_no_order():
    frame = with_rates(ZIGZAG).assign(x=lambda own: own.x.map(ord))
    assert groups(oddsfit.scorecard("y ~ C(x)", frame), "x")[0] == ["65", "68"]


@pytest.mark.parametrize("direction", ["rising", "falling", "free"])
@pytest.mark.parametrize("most", [2, 3, 4])
def test_no_other_bins_within_a_limit_and_a_direction_are_likelier(direction, most):
    frame = study(most, 1500).assign(x=lambda own: (2 * own.a).round().clip(-4, 4))
    frame["y"] = (np.random.default_rng(0).random(1500) < 0.1 + frame.x**2 / 25).astype(int)
    counts = frame.groupby("x").y.agg(["size", "sum"]).to_numpy()
    sign = {"rising": 1, "falling": -1, "free": 0}[direction]

    def worth(cuts):
        n, k = np.add.reduceat(counts, [0, *(int(cut) + 4 for cut in cuts)]).T
        allowed = n.min() >= 75 and (sign * np.diff(k / n) >= 0).all() and len(n) <= most
        return (xlogy(k, k / n) + xlogy(n - k, 1 - k / n) - 0.5).sum() if allowed else -np.inf

    card = oddsfit.scorecard("y ~ x", frame, direction={"x": direction}, max_bins={"x": most})
    best = max(worth(cuts) for k in range(1, most) for cuts in combinations(range(-3, 5), k))
    cuts = [b["holds"]["range"][0] for b in variables(card)["x"]["bins"][1:]]
    assert worth(cuts) == pytest.approx(best)


def test_a_direction_merges_the_given_cuts_that_run_against_it():
    frame = with_rates([0.1, 0.3, 0.2, 0.5]).assign(x=lambda own: own.x.map(ord))
    card = oddsfit.scorecard("y ~ x", frame, cuts={"x": [66, 67, 68]}, direction={"x": "rising"})
    assert [b["holds"]["range"][0] for b in variables(card)["x"]["bins"]] == [None, 66, 68]


@pytest.mark.parametrize("name", ["Income", "Seniority"])
def test_a_missing_value_is_scored_where_it_is_sent(name):
    """Some fitted rows lack the first variable, and none lack the second."""

    def scores(place):
        card = oddsfit.scorecard(f"Status ~ {name}", CREDIT, missing_bin=place)
        known = card.predict_table({name: np.arange(1000.0)})["score"]
        return card.predict_table({name: [np.nan]})["score"][0], known, card.to_dict()

    gap, known, _ = scores("worst")
    assert gap == known.min() < known.max()
    gap, known, _ = scores({".": "worst", name: "best"})
    assert gap == known.max()
    gap, known, _ = scores({name: 90})
    assert gap == known[90]
    gap, _, card = scores("average")
    assert gap == card["base_points"]


def test_an_unseen_label_is_scored_where_it_is_sent(tmp_path, recwarn):
    new = {"Home": ["boat", "owner", "other", "parents", None]}
    for place, same in [("best", 1), ("worst", 2), ({"Home": "parents"}, 3), ("missing", 4)]:
        oddsfit.scorecard("Status ~ Home", CREDIT, unseen_bin=place).save(tmp_path / "card")
        card = oddsfit.load(tmp_path / "card")
        scores = card.predict_table(new)["score"]
        assert scores[0] == scores[same]
    assert not [warning for warning in recwarn if warning.message.code == "unseen-level"]
    assert card.predict_table(new, unseen="average")["score"][0] == card.to_dict()["base_points"]
    with pytest.raises(oddsfit.OddsfitError, match="boat"):
        card.predict(new, unseen="error")


def test_a_label_comes_before_the_word_that_it_spells():
    frame = with_rates([0.1, 0.3, 0.5]).replace({"x": {"B": "worst"}})
    card = oddsfit.scorecard("y ~ x", frame, unseen_bin={"x": "worst"})
    assert len(set(card.predict({"x": ["new", "worst"]}))) == 1
