"""Ordinal outcomes with nearly as many levels as rows, and strata with many cases."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import study

import oddsfit

pytestmark = pytest.mark.filterwarnings("ignore::oddsfit.OddsfitWarning")


def measured(rows):
    """Most levels have one row."""
    frame = study(3, rows).assign(site=np.arange(rows) % 15)
    latent = 1.5 * frame.a + np.random.default_rng(0).logistic(size=rows)
    return frame.assign(y=np.where(latent > 0, (18 * latent).round(), (2 * latent).round()))


def ordinal(frame, **options):
    return oddsfit.fit("y ~ a + b", frame, family="ordinal", **options)


@pytest.mark.parametrize("cluster", ["site", None])
def test_the_one_step_jackknife_is_near_the_true_one(cluster):
    frame = measured(150)
    groups = frame[cluster] if cluster else frame.index
    fit = ordinal(frame, covariance="hc3", cluster=cluster)
    changes = [ordinal(frame[groups != own]).coef["a"] - fit.coef["a"] for own in groups.unique()]
    assert (frame.y.value_counts() == 1).sum() > 20
    assert fit.std_error["a"] == pytest.approx(np.linalg.norm(changes), rel=0.1)


def test_the_prior_of_many_cut_points_does_not_stretch_the_slopes():
    frame = measured(150)
    plain, sampled = ordinal(frame), ordinal(frame, method="bayes", draws=1000)
    assert abs(sampled.coef["a"] - plain.coef["a"]) < 0.4 * plain.std_error["a"]


def test_sets_with_several_cases_are_measured_given_their_number():
    frame = study(1, 120).assign(set=np.arange(120) // 8)
    fit = oddsfit.fit("y ~ a + b", frame, family="conditional", strata="set")
    frame["eta"] = fit.coef["a"] * frame.a + fit.coef["b"] * frame.b
    squares = right = 0
    for _, own in frame.groupby("set"):
        ways = [np.isin(range(8), way) for way in itertools.combinations(range(8), own.y.sum())]
        odds = np.exp(np.dot(ways, own.eta))
        squares += ((odds @ ways / odds.sum() - own.y) ** 2).sum()
        right += own.nlargest(own.y.sum(), "eta").y.sum()
    found = pd.Series(fit.evaluate(frame).to_dict())[["log_loss", "brier", "accuracy"]]
    totals = [-fit.to_dict()["log_likelihood"], squares, right]
    assert_allclose(found.astype(float), np.divide(totals, frame.y.sum()))
