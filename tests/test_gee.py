"""Generalized estimating equations, against the same equations with whole matrices."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize_scalar
from support import assert_same_result, values

import oddsfit

STRUCTURES = ["independence", "exchangeable", "ar1", "unstructured"]
LINKS = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}


def visits(people=60):
    """Five uneven occasions, of which a quarter are skipped, in no order."""
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({"id": np.arange(5 * people) // 5, "rank": np.arange(5 * people) % 5})
    frame = frame.assign(
        x=rng.normal(size=len(frame)),
        week=frame["rank"] ** 2,
        shift=rng.normal(size=len(frame)) / 5,
    )
    p = stats.logistic.cdf(0.7 * frame.x + 1.2 * rng.normal(size=people)[frame.id])
    frame = frame.assign(
        y=rng.binomial(1, p), ill=rng.binomial(3, p), share=rng.lognormal(size=people)[frame.id]
    )
    return frame.assign(well=3 - frame.ill, count=rng.integers(1, 4, len(frame))).sample(
        frac=0.75, random_state=0
    )


FRAME = visits()


def fitted(structure, formula="y ~ x + offset(shift)", frame=FRAME, **options):
    return oddsfit.fit(formula, frame, cluster="id", correlation=structure, time="week", **options)


def working(structure, products, ranks, weights):
    """The correlations that best fit the pairs' `products`, and their matrix."""
    apart = np.abs(np.subtract.outer(range(5), range(5)))
    if structure == "independence":
        return [], np.eye(5)
    if structure == "exchangeable":
        return [alpha := np.average(products, weights=weights)], alpha ** (apart > 0)
    if structure == "ar1":
        lags = ranks[:, 1] - ranks[:, 0]
        search = {"bounds": (-0.9, 0.9), "options": {"xatol": 1e-12}}
        alpha = minimize_scalar(lambda a: weights @ (products - a**lags) ** 2, **search).x
        return [alpha], alpha**apart
    matrix, upper = np.eye(5), np.triu_indices(5, 1)
    matrix[upper] = matrix.T[upper] = [
        np.average(products, weights=weights * (ranks == pair).all(1))
        for pair in zip(*upper, strict=True)
    ]
    return matrix[upper], matrix


def assert_solves(fit, structure, link="logit", trials=1, weighted=False, leave_out=False):
    rows = FRAME.sort_values(["id", "rank"])
    x, ranks = np.column_stack([np.ones(len(rows)), rows.x]), rows["rank"].to_numpy()
    y, share = (
        (rows.y if trials == 1 else rows.ill / trials).to_numpy(),
        rows.share.to_numpy() ** weighted,
    )
    share, eta = share / share.mean(), x @ values(fit) + rows["shift"].to_numpy()
    p, slope = LINKS[link].cdf(eta), LINKS[link].pdf(eta)
    residuals, x = (
        (y - p) * np.sqrt(trials / (p * (1 - p))),
        x * (slope * np.sqrt(trials / (p * (1 - p))))[:, None],
    )
    first, second = np.nonzero(np.triu(np.equal.outer(rows.id.to_numpy(), rows.id.to_numpy()), 1))
    products = residuals[first] * residuals[second] / np.average(residuals**2, weights=share)
    alpha, matrix = working(
        structure, products, np.column_stack([ranks[first], ranks[second]]), share[first]
    )
    assert_allclose(fit.to_dict()["working_correlation"], alpha, atol=1e-6)

    each = list(rows.groupby("id").indices.values())
    left = [
        share[own[0]] * x[own].T @ np.linalg.inv(matrix[np.ix_(ranks[own], ranks[own])])
        for own in each
    ]
    parts = np.array([a @ x[own] for a, own in zip(left, each, strict=True)])
    sums = np.array([a @ residuals[own] for a, own in zip(left, each, strict=True)])
    whole = parts.sum(0)
    assert_allclose(np.linalg.solve(whole, sums.sum(0)), 0, atol=1e-7)
    steps = np.linalg.solve(whole - leave_out * parts, sums[..., None])[..., 0]
    assert_allclose(fit.vcov, steps.T @ steps, rtol=1e-5)
    bare = np.linalg.solve(whole, sums.T)
    quasi = trials * share @ (y * np.log(p) + (1 - y) * np.log(1 - p))
    assert fit.to_dict()["qic"] == pytest.approx(
        2 * (np.trace(x.T * share @ x @ bare @ bare.T) - quasi), rel=1e-7
    )


@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("link", LINKS)
def test_the_estimates_solve_the_equations(structure, link):
    assert_solves(fitted(structure, link=link, covariance="hc0"), structure, link)


@pytest.mark.parametrize("structure", STRUCTURES)
def test_counts_cluster_weights_and_the_correction_for_few_clusters(structure):
    counts = fitted(structure, "cbind(ill, well) ~ x + offset(shift)", covariance="hc0")
    assert_solves(counts, structure, trials=3)
    assert_solves(
        fitted(structure, sampling_weights="share", covariance="hc0"), structure, weighted=True
    )
    assert_solves(fitted(structure, covariance="hc3"), structure, leave_out=True)


def test_errors_follow_the_rule_for_clusters():
    for people, kind in ((20, "hc3"), (60, "hc1")):
        own, other = (
            fitted("exchangeable", frame=visits(people), covariance=own).to_dict()
            for own in (None, kind)
        )
        assert own == other
        assert own["design_df"] == people - 1


def test_a_frequency_repeats_a_row_within_its_cluster():
    rows = FRAME.loc[FRAME.index.repeat(FRAME["count"])]
    got, want = fitted("exchangeable", weights="count"), fitted("exchangeable", frame=rows)
    assert_same_result(got.to_dict() | {"notes": []}, want.to_dict() | {"notes": []})


def test_an_occasion_counts_though_no_fitted_row_has_it():
    gaps = FRAME.assign(y=FRAME.y.mask(FRAME["rank"] == 2))
    kept, removed = (fitted("ar1", frame=own).to_dict() for own in (gaps, gaps.dropna()))
    assert kept["working_correlation"][0] > removed["working_correlation"][0] + 0.01
    assert fitted("unstructured", frame=gaps).to_dict()["working_correlation"].count(None) == 4


def test_occasions_may_be_dates_or_ordered_labels():
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(FRAME.week, "W")
    labels = pd.Categorical.from_codes(FRAME["rank"], list("zyxwv"), ordered=True)
    for week in (dates, labels):
        assert_same_result(
            fitted("ar1", frame=FRAME.assign(week=week)).to_dict(), fitted("ar1").to_dict()
        )


def test_without_a_solution_the_fit_says_so_and_takes_independence():
    formula = "y ~ x + I(y == 1 & x > 1.5)"
    with pytest.warns(oddsfit.OddsfitWarning):
        fit, want = fitted("ar1", formula), oddsfit.fit(formula, FRAME, cluster="id")
    assert fit.warning_codes == ["separation", "not-estimable"]
    assert fit.to_dict()["terms"] == want.to_dict()["terms"]
    # Pairs that always disagree imply a correlation which the one large cluster cannot have.
    pairs = {"id": np.minimum(np.arange(200) // 2, 90), "y": np.arange(200) % 2, "week": range(200)}
    with pytest.warns(oddsfit.OddsfitWarning, match="no valid estimate"):
        assert "qic" not in fitted("exchangeable", "y ~ week", pairs).to_dict()


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({"week": FRAME.week.clip(upper=4)}, {}, r"row \d+ .* and row \d+ .* have the same `week`"),
        ({"week": "week " + FRAME.week.astype(str)}, {}, "no known order"),
        ({}, {"sampling_weights": "count"}, "another weight"),
        ({}, {"weights": "count"}, "one row an occasion"),
        ({}, {"impute": 5}, "`imputation="),
    ],
)
def test_a_slip_is_named(change, options, words):
    with pytest.raises(oddsfit.OddsfitError, match=words):
        fitted("ar1", frame=FRAME.assign(**change), **options)


@pytest.mark.parametrize("formula", ["y ~ I(x > 0) + week", "y ~ x + (1 | id)"])
def test_the_error_of_an_auc_allows_for_clusters(formula):
    fit = oddsfit.fit(formula, FRAME, cluster=None if "|" in formula else "id")
    scores, is_event, found = fit.predict(FRAME), FRAME.y.to_numpy() == 1, fit.evaluate(FRAME)
    wins = 0.5 + 0.5 * np.sign(np.subtract.outer(scores[is_event], scores[~is_event]))
    influences = np.zeros(len(FRAME))
    for rows, axis in ((is_event, 1), (~is_event, 0)):
        influences[rows] = (wins.mean(axis) - wins.mean()) / rows.sum()
    error = np.sqrt(60 * np.bincount(FRAME.id, influences).var(ddof=1))
    assert_allclose(found["auc_ci"], stats.t.interval(0.95, 59, wins.mean(), error), rtol=1e-9)
    assert found.get("hosmer_lemeshow") is None
