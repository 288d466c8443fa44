"""Partial proportional odds, against the ordinal package's answers in `paper.json`."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import HERE, study

import oddsfit

pytestmark = pytest.mark.filterwarnings("ignore::oddsfit.OddsfitWarning")
ANSWERS = json.loads((HERE / "paper.json").read_text())["partial"]
WINE = pd.read_csv(HERE / "new-models" / "data" / "wine_judges.csv")
SCHOOLS = pd.read_csv(HERE / "new-models" / "data" / "schools_stratified.csv")
SCHOOLS["band"] = np.digitize(SCHOOLS.mobility, [10, 15, 20], right=True)
FITS = {
    "plain": ("rating ~ temp + contact", WINE, {"nominal": "contact"}),
    "clustered": (
        "rating ~ temp + contact",
        WINE,
        {"nominal": "contact", "cluster": "judge", "covariance": "hc1"},
    ),
    "survey": (
        "band ~ meals + ell",
        SCHOOLS,
        {"nominal": "ell", "survey_strata": "stype", "sampling_weights": "pw"},
    ),
}


@pytest.mark.parametrize("kind", FITS)
def test_the_fit_is_clms(kind):
    formula, frame, options = FITS[kind]
    fit, want = oddsfit.fit(formula, frame, family="ordinal", **options), ANSWERS[kind]
    # R lists the cut points, then the nominal effects with the other sign, then the shared slope.
    cuts = len(fit.classes) - 1
    signs = np.repeat([1, -1, 1], [cuts, cuts, 1])
    order = [*range(cuts + 1, 2 * cuts + 1), *range(1, cuts + 1), 0]
    assert_allclose(np.asarray(fit.coef)[order] * signs, want["estimate"], rtol=1e-6)
    assert_allclose(np.sqrt(np.diag(fit.vcov))[order], want["std_error"], rtol=1e-5)
    assert_allclose(np.asarray(fit.std_error)[order], want["std_error"], rtol=1e-5)
    assert fit.log_likelihood == pytest.approx(want["log_likelihood"])


def test_a_factor_alone_that_is_nominal_gives_each_levels_own_shares():
    frame = study(1, 500)
    fit = oddsfit.fit("grade ~ g", frame, family="ordinal", nominal="g")
    shares = pd.crosstab(frame.g, frame.grade, normalize="index")
    assert_allclose(fit.predict(shares.reset_index()[["g"]]), shares, rtol=1e-7)
    plain = oddsfit.fit("grade ~ g", frame, family="ordinal")
    assert plain.compare(fit)["df"] == fit.wald_tests()["tests"][1]["df"] == 4


def test_marginal_effects_are_slopes_of_mean_predictions():
    frame = study(1, 500)
    fit = oddsfit.fit("grade ~ a + b", frame, family="ordinal", nominal="a")
    ends = [fit.predict(frame.assign(a=frame.a + step)).mean(axis=0) for step in (-1e-5, 1e-5)]
    found = [own["marginal_effect"]["estimate"] for own in fit.effects(frame)["effects"][:4]]
    assert_allclose(found, (ends[1] - ends[0]) / 2e-5, atol=1e-8)


def test_rows_where_the_curves_cross_get_no_prediction_anywhere(engine):
    frame = study(1, 500)
    spread = np.random.default_rng(0).logistic(size=500) * np.exp(0.4 * frame.a)
    fit = oddsfit.fit(
        "grade ~ b + a",
        frame.assign(grade=np.digitize(spread, [-1, 0, 1])),
        family="ordinal",
        nominal="a",
    )
    rows, values = pd.DataFrame({"a": [-6.0, 0.0, 6.0], "b": 1.0}), np.asarray(fit.coef)
    with pytest.warns(oddsfit.OddsfitWarning, match="cross"):
        found = fit.predict(rows)[:, 0]
    assert np.isnan(found).tolist() == [
        (np.diff(values[4:] - a * values[1:4]) < 0).any() for a in rows.a
    ]
    assert_allclose(np.array(engine(fit, rows)["probability_0"], dtype=float), found, rtol=1e-9)


def test_a_slope_without_an_estimate_is_named():
    with pytest.raises(oddsfit.OddsfitError, match=r"temp\[warm\].*no finite estimate"):
        oddsfit.fit("rating ~ temp + contact", WINE, family="ordinal", nominal="temp")
