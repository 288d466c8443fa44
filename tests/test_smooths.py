"""Penalized smooths, against mgcv's answers in `paper.json` and against the truth."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import norm
from support import HERE, study

import oddsfit

pytestmark = pytest.mark.filterwarnings("ignore::oddsfit.OddsfitWarning")
ANSWERS = json.loads((HERE / "paper.json").read_text())["smooths"]
WOMEN = pd.read_csv(HERE / "new-models" / "data" / "contraception.csv")


def smooths(fit, field="edf"):
    return [own[field] for own in fit.to_dict()["smooths"]]


def wavy(rows=3000, spread=0.0):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({"x": rng.uniform(-3, 3, rows), "site": rng.integers(60, size=rows)})
    eta = 1.5 * np.sin(1.5 * frame.x) + spread * rng.normal(size=60)[frame.site]
    grade = np.digitize(eta + rng.logistic(size=rows), [-1, 0, 1])
    return frame.assign(y=(grade > 1).astype(int), grade=grade, z=rng.normal(size=rows))


@pytest.mark.parametrize(
    ("name", "formula", "link"),
    [
        ("probit", "use ~ s(age, k=15) + urban", "probit"),
        ("by", "use ~ s(age, by=urban) + livch", "logit"),
    ],
)
def test_a_smooth_is_mgcvs(name, formula, link):
    fit, want = oddsfit.fit(formula, WOMEN, link=link), ANSWERS[name]
    back = norm.cdf if link == "probit" else expit
    found = fit.predict_interval(WOMEN[:5])
    assert_allclose(smooths(fit), want["edf"], rtol=1e-3)
    assert_allclose(found["probability"], back(want["eta"]), rtol=1e-4)
    assert_allclose(
        found["upper"], back(want["eta"] + norm.ppf(0.975) * np.array(want["std_error"])), rtol=1e-3
    )
    # Both tests are approximations, and mgcv's sums a tail that it cannot resolve below 1e-5.
    assert_allclose(smooths(fit, "p_value"), want["p_value"], rtol=0.2, atol=1e-5)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("grade ~ s(x) + s(z)", {"family": "ordinal"}),
        ("y ~ s(x) + s(z) + (1 | site)", {}),
        ("grade ~ s(x) + s(z) + (1 | site)", {"family": "ordinal", "quadrature": 1}),
    ],
)
def test_the_band_covers_the_true_curve_and_noise_is_straight(formula, options):
    frame = wavy(spread=float("site" in formula))
    fit = oddsfit.fit(formula, frame, **options)
    curve = fit.margins(frame, at="x=-2.5:2.5:0.5", reference=0)["odds_ratios"]
    errors = [
        (np.log(own["estimate"]) - 1.5 * np.sin(1.5 * own["value"]))
        * own["z"]
        / np.log(own["estimate"])
        for own in curve
    ]
    assert np.abs(errors).max() < 3
    assert smooths(fit)[0] > 6 > 3 > smooths(fit)[1]
    assert smooths(fit, "p_value")[0] < 1e-20 < 0.01 < smooths(fit, "p_value")[1]
    assert [own["sd"][0] for own in fit.to_dict().get("random", [])] == pytest.approx(
        [1] * ("site" in formula), abs=0.25
    )


def test_units_frequencies_and_a_repeated_line_change_no_prediction():
    frame = study(4, 400).eval("far = 1e9 + 1e4 * a")
    want = oddsfit.fit("y ~ s(a) + s(b) + g", frame, weights="w").predict(frame)
    repeated = frame.loc[frame.index.repeat(frame.w)]
    for formula in ("y ~ s(far) + s(b) + g", "y ~ a + s(a) + s(b) + g"):
        assert_allclose(oddsfit.fit(formula, repeated).predict(frame), want, rtol=1e-5)


def test_a_smooth_is_exported_and_straight_beyond_its_knots(engine):
    fit = oddsfit.fit("use ~ s(age, by=urban) + livch", WOMEN)
    rows = WOMEN[:40].assign(age=np.linspace(-40, 60, 40), urban="Y", livch="1")
    assert_allclose(engine(fit, rows)["probability"], fit.predict(rows), rtol=1e-9)
    assert_allclose(np.diff(fit.explain(rows)["linear_predictor"][-10:], 2), 0, atol=1e-9)


def test_too_few_knots_are_warned_of():
    assert "few-knots" in oddsfit.fit("y ~ s(x, k=5)", wavy()).warning_codes
    assert "few-knots" not in oddsfit.fit("y ~ s(x, k=20)", wavy()).warning_codes


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ s(a) + I(y > 0 & b > 1)", {}, "no estimate with a smooth"),
        ("y ~ s(I(a > 0))", {}, "more distinct values"),
        ("y ~ s(a, b)", {}, "takes one column"),
        ("y ~ s(a):s(b)", {}, "cannot interact"),
        ("y ~ s(a)", {"penalty": 0.1}, "does not go with a penalty"),
        ("grade ~ s(a)", {"family": "multinomial"}, "use a spline"),
    ],
)
def test_what_a_smooth_cannot_do_is_said(formula, options, words):
    with pytest.raises(oddsfit.OddsfitError, match=words):
        oddsfit.fit(formula, study(0), **options)
