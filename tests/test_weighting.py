"""What a row stands for: counts, sampling weights, a prevalence, and clusters."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats
from support import assert_same_result, field, study, values

import oddsfit


def tabulated():
    """3,000 rows, and the table of their counts."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(0, 2, (3000, 3)), columns=["a", "b", "c"])
    rows["y"] = (0.7 * rows.a - 0.5 * rows.b + rng.logistic(size=3000) > 0).astype(int)
    return rows, rows.value_counts().rename("n").reset_index()


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_cross_validation_splits_counts_among_folds(l1_ratio):
    rows, counts = tabulated()
    options = {"penalty": "cv", "l1_ratio": l1_ratio}
    fit = oddsfit.fit("y ~ a + b + c", counts, weights="n", **options)
    assert_allclose(values(fit), smf.logit("y ~ a + b + c", rows).fit(disp=0).params, atol=0.1)


def test_counts_give_the_effects_and_measures_of_their_rows():
    rows, counts = tabulated()
    plain, counted = oddsfit.fit("y ~ a * b", rows), oddsfit.fit("y ~ a * b", counts, weights="n")
    assert_same_result(counted.effects(counts)["effects"], plain.effects(rows)["effects"])
    assert counted.evaluate(counts)["auc"] == approx(plain.evaluate(rows)["auc"])


def population():
    rng = np.random.default_rng(1)
    everyone = pd.DataFrame({"x": rng.normal(size=200_000)})
    everyone["y"] = (2 * everyone.x + rng.logistic(size=len(everyone)) > 5).astype(int)
    controls = everyone[everyone.y == 0].sample(20_000, random_state=0)
    return everyone, pd.concat([everyone[everyone.y == 1], controls])


def test_a_prevalence_reaches_thresholds_measures_and_scorecards():
    everyone, drawn = population()
    share = everyone.y.mean()
    fit = oddsfit.fit("y ~ x", drawn, prevalence=share, precision=0.5, validate="cv")
    assert everyone.y[np.array(fit.classify(everyone)) == "1"].mean() == approx(0.5, abs=0.03)
    assert fit.to_dict()["validation"]["out_of_fold"]["calibration_intercept"] == approx(
        0, abs=0.05
    )
    card = oddsfit.scorecard("y ~ x", drawn, prevalence=share)
    assert card.predict(everyone).mean() == approx(share, rel=0.1)


def test_a_survey_shows_what_it_saw_and_no_information_criteria():
    frame = study(0).assign(share=lambda own: own.w / own.w.sum())
    result = oddsfit.fit("y ~ a", frame, sampling_weights="share").to_dict()
    assert (result["n"], result["events"]) == (len(frame), frame.y.sum())
    assert result.get("aic") is result.get("bic") is None


def test_a_scorecard_does_not_depend_on_the_scale_of_sampling_weights():
    frame = study(0, 3000)
    cards = [
        oddsfit.scorecard("y ~ a + b + g", frame.assign(w=frame.w * scale), sampling_weights="w")
        for scale in (1e-4, 1e3)
    ]
    assert_allclose(*(card.predict(frame) for card in cards))


@pytest.mark.parametrize("cut", [-1, 1])
def test_bad_costs_points_however_common_it_is(cut):
    frame = study(0, 3000).assign(y=lambda own: np.where(own.a + own.w > cut + 2, "bad", "good"))
    assert np.corrcoef(oddsfit.scorecard("y ~ a", frame).predict(frame), frame.y == "bad")[0, 1] > 0


def test_a_scorecard_asks_which_of_two_common_labels_is_bad():
    frame = study(0, 3000).assign(y=lambda own: np.where(own.y, "left", "right"))
    with pytest.raises(oddsfit.OddsfitError, match="positive"):
        oddsfit.scorecard("y ~ a", frame)


def test_a_rare_but_strong_flag_keeps_its_bin():
    frame, rng = study(0, 1500), np.random.default_rng(0)
    frame["flag"] = (frame.index < 60).astype(int)
    frame["y"] = (rng.random(1500) < np.where(frame.flag, 0.73, 0.13)).astype(int)
    shares = pd.crosstab(frame.flag, frame.y, normalize="columns")
    card = oddsfit.scorecard("y ~ flag", frame).to_dict()
    want = ((shares[0] - shares[1]) * np.log(shares[0] / shares[1])).sum()
    assert card["variables"][0]["information_value"] == approx(want)


def clustered(rng, count, size=40):
    site = np.repeat(np.arange(count), size)
    y = 0.5 * rng.normal(size=count)[site] + rng.logistic(size=len(site)) > 0
    return pd.DataFrame({"site": site, "treated": site % 2, "y": y.astype(int)})


@pytest.mark.parametrize("count", [6, 8, 12, 20, 40])
def test_intervals_cover_with_few_clusters(count):
    rng = np.random.default_rng(count)
    fits = (oddsfit.fit("y ~ treated", clustered(rng, count), cluster="site") for _ in range(1500))
    bounds = np.array([field(fit, "ci")["treated"] for fit in fits])
    assert 0.93 <= np.mean((bounds[:, 0] < 0) & (bounds[:, 1] > 0)) <= 0.98


def test_the_corrected_sandwich_is_the_one_step_jackknife_on_t():
    frame = study(0).assign(site=lambda own: own.index % 7)
    peer = smf.logit("y ~ a + b", frame).fit(disp=0)
    X, p = peer.model.exog, peer.predict()
    information = X.T * (p * (1 - p)) @ X
    moves = []
    for site in range(7):
        own = (frame.site == site).to_numpy()
        rest = information - X[own].T * (p * (1 - p))[own] @ X[own]
        moves.append(np.linalg.solve(rest, X[own].T @ (frame.y - p)[own]))
    errors = np.sqrt(np.square(moves).sum(0))
    fit = oddsfit.fit("y ~ a + b", frame, cluster="site", conf_level=0.9)
    assert_allclose(values(fit, "std_error"), errors, rtol=1e-6)
    assert_allclose(values(fit, "p_value"), 2 * stats.t.sf(abs(peer.params / errors), 6), rtol=1e-5)
    assert_allclose(values(fit, "ci")[:, 1], peer.params + stats.t.ppf(0.95, 6) * errors, rtol=1e-5)


def test_a_joint_test_needs_more_clusters_than_terms():
    frame = study(0).assign(site=lambda own: own.index % 3)
    fit = oddsfit.fit("y ~ a + b + g", frame, cluster="site")
    with pytest.raises(oddsfit.OddsfitError, match="2 degrees of freedom, which cannot bear"):
        fit.contrasts("a", "b", "g[q]")
