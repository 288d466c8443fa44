"""Weights of evidence as a scikit-learn transformer."""

import numpy as np
import pytest
from cards import BAD, CREDIT, evidence, variables
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import oddsfit

pytestmark = pytest.mark.filterwarnings("ignore:These bins have fewer")


@pytest.fixture(scope="module")
def card():
    return oddsfit.scorecard("Status ~ .", CREDIT, special={"Assets": [0]})


@parametrize_with_checks([oddsfit.WoeEncoder()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_encoder_gives_a_cards_weights_of_evidence(card):
    X, encoder = CREDIT.drop(columns="Status"), oddsfit.WoeEncoder(special={"Assets": 0})
    encoder.set_params(positive="bad").set_output(transform="pandas")
    found, want = encoder.fit_transform(X, CREDIT.Status), evidence(card, CREDIT)
    assert list(found) == list(X)
    assert_allclose(found[want.columns], want)
    new = encoder.transform(X[:1].assign(Job="astronaut", Seniority=np.nan))
    assert list(new.loc[0, ["Job", "Seniority"]]) == [0, 0]
    cells = oddsfit.WoeEncoder(special={"x9": 0}).fit_transform(X.to_numpy(), BAD)
    assert_allclose(cells, found)


def test_the_encoder_and_a_regression_make_the_cards_coefficients(card):
    X = CREDIT[list(variables(card))]
    regression = LogisticRegression(C=np.inf, tol=1e-12, solver="newton-cholesky")
    make_pipeline(oddsfit.WoeEncoder(special={"Assets": 0}), regression).fit(X, BAD)
    want = [-each["coefficient"] for each in variables(card).values()]
    assert_allclose(regression.coef_[0], want, rtol=1e-5)
