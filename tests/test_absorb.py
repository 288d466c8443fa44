"""Absorbed factors, against the same model with dummies."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from engines import explaining
from marginal import grouped
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from statsmodels.genmod import families
from support import HERE, assert_same_result, field, shell, values

import oddsfit

pytestmark = pytest.mark.filterwarnings("ignore:.*biased away from 0", "ignore:There are only 8")
FRAME = grouped(groups=40, size=8, sd=1.5)
LINKS = {
    "logit": families.links.Logit,
    "probit": families.links.Probit,
    "cloglog": families.links.CLogLog,
}


def informative(frame, factors):
    while True:
        varies = np.all(
            [frame.groupby(name).y.transform("nunique") > 1 for name in factors], axis=0
        )
        if varies.all():
            return frame
        frame = frame[varies]


def with_dummies(factors, **options):
    rows = informative(FRAME, factors)
    formula = "y ~ x + f + offset(shift)" + "".join(f" + C({name})" for name in factors)
    return oddsfit.fit(formula, rows, method="mle", **options), rows


def absorbing(factors, **options):
    return oddsfit.fit("y ~ x + f + offset(shift)", FRAME, absorb=factors, **options)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize(
    "factors", [["id"], ["rater", "id"], ["id", "rater", "w", "site"]], ids=len
)
def test_the_fit_is_that_with_dummies(factors, link):
    fit, rows = absorbing(factors, link=link, weights="w"), informative(FRAME, factors)
    # Sites are sums of people, which this oracle cannot leave out by itself.
    formula = "y ~ x + f" + "".join(f" + C({name})" for name in factors if name != "site")
    family = families.Binomial(LINKS[link]())
    want = smf.glm(formula, rows, family=family, offset=rows["shift"], freq_weights=rows.w).fit(
        tol=1e-13, maxiter=500
    )
    names, result = ["x", "f[T.q]", "f[T.r]"], fit.to_dict()
    assert_allclose(values(fit), want.params[names], rtol=1e-5)
    assert_allclose(values(fit, "std_error"), want.bse[names], rtol=1e-5)
    assert (result["n"], result["n_uninformative"]) == (rows.w.sum(), FRAME.w.sum() - rows.w.sum())
    assert (fit.log_likelihood, fit.aic) == pytest.approx((want.llf, want.aic))
    counts = {own["name"]: (own["levels"], own["dropped_levels"]) for own in result["absorbed"]}
    assert counts["id"] == (rows.id.nunique(), 40 - rows.id.nunique())
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(rows), want.fittedvalues, atol=1e-5)


ERRORS = [
    {},
    {"cluster": "site", "covariance": "hc1"},
    {"cluster": "rater", "covariance": "hc1"},
    {"sampling_weights": "w"},
    {"link": "probit"},
]


@pytest.mark.parametrize("options", ERRORS, ids=str)
def test_errors_and_effects_are_those_with_dummies(options):
    fit, (want, rows) = (
        absorbing(["id", "rater"], **options),
        with_dummies(["id", "rater"], **options),
    )
    assert_allclose(values(fit, "std_error"), values(want, "std_error")[1:4], rtol=1e-6)
    for own, other in zip(
        fit.effects(FRAME)["effects"], want.effects(rows)["effects"][:3], strict=True
    ):
        for kind in ("marginal_effect", "risk_ratio"):
            assert own[kind]["estimate"] == pytest.approx(other[kind]["estimate"], rel=1e-6)
            assert own[kind]["std_error"] == pytest.approx(other[kind]["std_error"], rel=1e-5)
    with pytest.raises(oddsfit.OddsfitError, match="its fitted rows"):
        fit.effects(FRAME[:200])


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_the_correction_takes_most_of_a_panels_bias_away(link):
    rng, person, time = np.random.default_rng(0), *np.divmod(np.arange(60_000), 12)
    effects = rng.normal(size=5000)[person] / 2 + rng.normal(size=12)[time] / 2
    x = rng.normal(size=60_000) + effects / 2
    noise = rng.logistic(size=60_000) if link == "logit" else rng.normal(size=60_000)
    frame = {"y": 0.7 * x + effects + noise > 0, "x": x, "person": person, "time": time}
    (term,) = oddsfit.fit("y ~ x", frame, absorb=["person", "time"], link=link).to_dict()["terms"]
    assert term["estimate"] - 0.7 > 5 * term["std_error"]
    assert abs(term["bias_corrected"] - 0.7) < 2.5 * term["std_error"]


def test_the_correction_is_fernandez_val_and_weidners_formula():
    frame = pd.read_csv(HERE / "new-models" / "data" / "union_panel.csv").assign(
        y=lambda own: own.union == "yes"
    )
    rows = informative(frame, ["nr"])
    with pytest.warns(oddsfit.OddsfitWarning, match="8.0 observations for each level of `nr`"):
        fit = oddsfit.fit("y ~ wage", frame, absorb="nr,year")
    p, dummies = fit.predict(rows), pd.get_dummies(rows[["nr", "year"]].astype(str)).to_numpy(float)
    w = p * (1 - p)
    x = rows.wage - dummies @ np.linalg.lstsq(dummies * w[:, None] ** 0.5, rows.wage * w**0.5)[0]
    bias = -np.sum((x * w * (1 - 2 * p)) @ dummies / (w @ dummies)) / (2 * w @ x**2)
    assert field(fit, "bias_corrected")["wage"] == pytest.approx(values(fit)[0] - bias)
    assert field(absorbing(["id", "rater"]), "bias_corrected")["x"] is None


def test_a_chain_of_few_links_between_the_factors_is_fitted():
    rng, person = np.random.default_rng(0), np.arange(6000) // 40
    frame = pd.DataFrame(
        {
            "person": person,
            "firm": person + np.arange(6000) % 2,
            "x": rng.normal(size=6000) + person / 10,
        }
    )
    frame["y"] = frame.x - person / 10 + rng.logistic(size=6000) > 0
    fit, want = (
        oddsfit.fit("y ~ x", frame, absorb=["person", "firm"]),
        oddsfit.fit("y ~ x + C(person) + C(firm)", frame),
    )
    assert_allclose(
        [values(fit)[0], values(fit, "std_error")[0]],
        [values(want)[1], values(want, "std_error")[1]],
    )
    assert_allclose(fit.predict(frame), expit(logit(want.predict(frame))), atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"link": "cloglog", "weights": "w"}], ids=str)
def test_an_ordinary_factor_of_many_levels_gives_what_the_general_route_does(options):
    rows = informative(grouped(groups=620, size=8, sd=0.5), ["id"]).eval("x = x + 50")
    formula, new = (
        "y ~ x + C(id) + f + offset(shift)",
        rows[::400].assign(id=lambda own: own.id * (1 - own.arm * 2)),
    )
    fit, want = (
        oddsfit.fit(formula, rows, solver=solver, **options) for solver in (None, "newton")
    )
    saved = pickle.dumps(fit)
    assert len(saved) < len(pickle.dumps(want)) / 5
    assert_same_result(fit.to_dict(), want.to_dict())
    assert_allclose(fit.vcov, want.vcov, rtol=1e-6, atol=1e-10)
    bounds = (
        pd.DataFrame(own.predict_interval(new, unseen="average"))
        for own in (pickle.loads(saved), want)
    )
    assert_allclose(*bounds, rtol=1e-6)
    assert_same_result(*(dict(own.effects(rows[:50])) for own in (fit, want)))


def test_an_ordinary_factor_may_have_more_levels_than_a_hessian_could():
    level, x = np.divmod(np.arange(60_000), 2)
    fit = oddsfit.fit(
        "cbind(ill, 10 - ill) ~ x + C(level)",
        {"ill": np.where(level % 2, 5, 2) + 3 * x, "x": x, "level": level},
    )
    assert_allclose(values(fit)[:4], np.log([1 / 4, 4, 4, 1]), atol=1e-8)
    assert np.isfinite(values(fit, "std_error")).sum() == 30_001


def test_a_term_that_the_factors_fix_is_aliased():
    with pytest.warns(oddsfit.OddsfitWarning, match="`arm`.*fixed by the absorbed"):
        fit = oddsfit.fit("y ~ arm + x + I(x + rater + id)", FRAME, absorb=["id", "rater"])
    assert [*field(fit, "status").values()] == ["aliased", "finite", "aliased"]
    assert field(fit, "estimate")["x"] == pytest.approx(
        values(oddsfit.fit("y ~ x", FRAME, absorb=["id", "rater"]))[0]
    )


@pytest.mark.filterwarnings("ignore::oddsfit.OddsfitWarning")
@pytest.mark.parametrize("unseen", [None, "average"])
def test_every_engine_scores_and_explains_it(engine, unseen):
    fit, rows, options = (
        absorbing(["id", "rater"]),
        informative(FRAME, ["id", "rater"]),
        {"unseen": unseen} if unseen else {},
    )
    got, want = (
        engine(explaining(fit, **options), FRAME),
        pd.DataFrame(fit.explain(FRAME, **options)),
    )
    assert want.probability.notna().sum() == len(FRAME if unseen else rows)
    numbers = want.select_dtypes("number")
    assert_allclose(got[numbers.columns].to_numpy(float, na_value=np.nan), numbers, atol=1e-9)
    assert_allclose(want.linear_predictor, logit(want.probability), atol=1e-9)
    assert_allclose(want.filter(like="part_").loc[rows.index].mean(), 0, atol=1e-9)


def test_the_shell_fits_and_reports(tmp_path):
    data, page = HERE / "new-models" / "data" / "union_panel.csv", tmp_path / "page.html"
    words = ["fit", data, "union ~ married + ns(wage, 2)", "--absorb", "nr"]
    done = shell(*words, "--report", page)
    assert "`--family conditional` with `--strata nr`" in " ".join(done.stdout.split()), done.stderr
    assert "bias-corrected" in page.read_text("utf-8")
    assert json.loads(shell(*words, "--json").stdout)["absorbed"] == [
        {"name": "nr", "levels": 246, "dropped_levels": 299}
    ]


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("arm ~ x", {}, "no level of `id` is left"),
        ("y ~ x + I(y * rater > 5)", {}, r"`I\(y \* rater > 5\).*separate the outcomes"),
        ("y ~ x + (1 | site)", {}, "random effects"),
        ("y ~ x", {"validate": "cv"}, "validate"),
        ("grade ~ x", {"family": "ordinal"}, "family='binary'"),
    ],
)
def test_what_has_no_answer_is_refused(formula, options, words):
    with pytest.raises(oddsfit.OddsfitError, match=words):
        oddsfit.fit(formula, FRAME, absorb="id", **options)
