"""The screen for noise, and the selection of a scorecard's variables."""

import numpy as np
import pandas as pd
import pytest
from cards import BAD, CREDIT, evidence, reasons, variables, with_noise, with_rates
from scipy.special import expit
from scipy.stats import chi2, chi2_contingency, norm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from support import study

import oddsfit

pytestmark = pytest.mark.filterwarnings("ignore:These bins have fewer")


def test_a_bare_date_is_left_out_but_its_parts_are_not():
    frame = study(0, 3000).sort_values("a")
    frame["day"] = pd.date_range("2024-01-01", "2024-12-31", periods=3000).strftime("%b-%Y")
    card = oddsfit.scorecard("y ~ b + day + month(day)", frame)
    assert "is a date" in reasons(card)["day"]
    assert "month(day)" in variables(card)
    assert np.isfinite(card.predict(frame.assign(day="Jan-2025"))).all()


def test_the_screen_of_labels_is_the_lesser_chi_square_of_their_table():
    frame = with_rates([0.2, 0.21, 0.26, 0.3])
    table = pd.crosstab(frame.x, frame.y)
    least = min(chi2_contingency(table, lambda_=power).statistic for power in (0, 1))
    found = variables(oddsfit.scorecard("y ~ x", frame))["x"]["screening_p_value"]
    assert found == pytest.approx(chi2.sf(least, 3))


@pytest.mark.parametrize("kind", ["monotone", "rising", "free", "labels", "oversampled"])
def test_noise_passes_the_screen_about_as_often_as_its_level(kind):
    rng, rows, columns = np.random.default_rng(0), 1000, 1000
    X, y = rng.normal(size=(rows, columns)), rng.random(rows) < 0.2
    if kind == "labels":
        X = pd.DataFrame(rng.integers(40, size=X.shape)).astype("category")
    weights = np.where(y, 0.3, 7.5) if kind == "oversampled" else None
    direction = kind if kind in ("rising", "free") else None
    p_values = oddsfit.WoeEncoder(direction=direction).fit(X, y, weights).p_values_
    assert 0.02 < (p_values < 0.05).mean() < 0.07
    assert (p_values < 0.01).mean() < 0.02


def test_noise_neither_ranks_nor_stays():
    plain = oddsfit.scorecard("Status ~ .", CREDIT[:1000])
    for seed in range(5):
        card = oddsfit.scorecard("Status ~ .", with_noise(CREDIT[:1000], seed))
        assert card.to_csv() == plain.to_csv()
        assert dict(card.to_dict()["left_out"])["label"] == pytest.approx(0, abs=1e-12)
        assert "noise" in reasons(card)["label"]


def test_many_labels_that_matter_stay_and_are_shrunk_to_suit_new_rows():
    def drawn(rows):
        level = rng.integers(60, size=rows)
        y = (rng.random(rows) < expit(effects[level] - 1)).astype(int)
        return pd.DataFrame({"x": [f"L{own}" for own in level], "y": y})

    rng = np.random.default_rng(0)
    effects = rng.normal(0, 0.45, 60)
    frame, new = drawn(2000), drawn(50_000)
    card = oddsfit.scorecard("y ~ x", frame)
    unshrunk = expit(np.log(frame.y.mean() / (1 - frame.y.mean())) - evidence(card, new).x)
    assert log_loss(new.y, card.predict(new)) < log_loss(new.y, unshrunk) - 0.003
    assert log_loss(new.y, card.predict(new)) < log_loss(new.y, [frame.y.mean()] * len(new))


def test_each_variable_that_is_left_out_has_its_own_reason():
    frame = with_noise(study(0, 4000), 0).assign(same=1)
    score = 0.8 * frame.a - 0.5 * frame.b + 0.3 * (frame.g == "q")
    frame["y"] = (np.random.default_rng(1).random(4000) < expit(score)).astype(int)
    frame["twin"] = frame.a + np.random.default_rng(2).normal(size=4000) / 4
    card = oddsfit.scorecard(
        "y ~ a + b + g + twin + same + label",
        frame,
        direction={"b": "rising"},
        min_iv=0.1,
        max_correlation=0.8,
    )
    assert list(variables(card)) == ["a"]
    alone = [evidence(oddsfit.scorecard(f"y ~ {x}", frame), frame)[x] for x in ("a", "twin")]
    assert reasons(card) == {
        "b": "has event rates that do not follow the direction given",
        "g": "has an information value below 0.1",
        "label": "parts the outcomes no better than noise would",
        "same": "has only one value, or only rare ones",
        "twin": f"has a correlation of {np.corrcoef(alone)[0, 1]:.3f} with `a`",
    }
    assert all(reason in repr(card) for reason in reasons(card).values())


def test_a_shape_that_turns_is_named_as_the_reason():
    frame = with_rates([0.3, 0.45, 0.15, 0.15, 0.45, 0.3, 0.15, 0.45, 0.3], 100)
    frame = frame.assign(x=frame.x.map(ord))
    frame["z"] = np.where(np.arange(900) % 3, frame.y, 1 - frame.y)
    assert "neither rise nor fall" in reasons(oddsfit.scorecard("y ~ x + z", frame))["x"]
    assert "x" in variables(oddsfit.scorecard("y ~ x + z", frame, direction={"x": "free"}))


def test_a_forced_variable_stays_and_displaces_its_twin():
    frame = with_noise(study(0, 3000), 0).assign(same=1)
    frame["twin"] = frame.a + frame.number / 3
    strict = {"min_iv": 0.1, "max_correlation": 0.8, "max_p_value": 1e-6}
    with pytest.warns(oddsfit.OddsfitWarning, match="forced variables add nothing.*`same`"):
        card = oddsfit.scorecard("y ~ a + twin + g + same", frame, force="twin,g,same", **strict)
    assert list(variables(card)) == ["twin", "g", "same"]
    assert "correlation" in reasons(card)["a"]


def test_backward_elimination_follows_walds_tests():
    def tests(X):
        fit = LogisticRegression(C=np.inf, tol=1e-12, solver="newton-cholesky").fit(X, ~BAD)
        design, p = np.c_[np.ones(len(X)), X], fit.predict_proba(X)[:, 1]
        errors = np.sqrt(np.diag(np.linalg.inv(design.T * (p * (1 - p)) @ design)))[1:]
        return pd.Series(2 * norm.sf(fit.coef_[0] / errors), X.columns)

    formula = "Status ~ Seniority + Home + Time + Records + Job + Expenses + Marital + Assets"
    X = evidence(oddsfit.scorecard(formula, CREDIT), CREDIT)
    offered = X.shape[1]
    while (p_values := tests(X)).max() > 1e-4:
        X = X.drop(columns=p_values.idxmax())
    card = oddsfit.scorecard(formula, CREDIT, max_p_value=1e-4)
    found = {name: each["p_value"] for name, each in variables(card).items()}
    assert found == pytest.approx(p_values.to_dict(), rel=1e-3, abs=0)
    assert sum("not significant" in why for why in reasons(card).values()) == offered - len(found)
    assert len(found) < offered


def test_too_many_variables_for_the_bads_draw_a_warning(recwarn):
    oddsfit.scorecard("Status ~ .", CREDIT)
    assert not [warning for warning in recwarn if "too many" in str(warning.message)]
    bads = BAD[:300].sum()
    with pytest.warns(oddsfit.OddsfitWarning, match=f"too many variables for the {bads} rows"):
        oddsfit.scorecard("Status ~ .", CREDIT[:300])
