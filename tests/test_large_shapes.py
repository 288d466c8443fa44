"""Shapes that take a route of their own for speed, against plain NumPy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit, log_expit

import oddsfit

pytestmark = pytest.mark.filterwarnings("ignore::oddsfit.OddsfitWarning")


def correlated(rows, width):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, width)) + rng.normal(size=(rows, 1))
    return X, (rng.random(rows) < expit(X[:, 0] - X[:, 1] + 0.5 * X[:, 2])).astype(int)


def lasso_violation(X, y, intercept, slopes, strength):
    """The most by which a gradient breaks its KKT condition, as a share of the strength."""
    ratios = X.T @ (y - expit(X @ slopes + intercept)) / strength
    return np.where(slopes == 0, np.abs(ratios) - 1, np.abs(ratios - np.sign(slopes))).max()


@pytest.mark.parametrize(
    "kind", ["rows", "columns", "float32", "outlier", "tails", "wild but unweighted"]
)
def test_a_wide_dense_ridge_reaches_its_tolerance(kind):
    X, y = correlated(5800, 520)
    X = np.sinh(2 * X) if kind == "tails" else X
    X *= np.logspace(-2, 2, 520)
    weights = np.ones(len(y))
    if kind == "outlier":
        X[5, 7] = 1e9
    elif kind == "wild but unweighted":
        X[5, 7], weights[5] = 1e200, 0
    X = X.astype(np.float32 if kind == "float32" else float, "F" if kind == "columns" else "C")
    model = oddsfit.LogisticRegression().fit(X, y, sample_weight=weights)

    Z, y = np.c_[np.ones(len(y)), X][weights > 0], y[weights > 0]
    beta, ridge = np.r_[model.intercept_, model.coef_[0]].astype(float), np.arange(521) > 0

    def value(beta):
        return -log_expit((2 * y - 1) * (Z @ beta)).sum() + beta[1:] @ beta[1:] / 2

    best = beta
    for _ in range(4):
        p = expit(Z @ best)
        hessian = Z.T * (p * (1 - p)) @ Z + np.diag(ridge)
        best = best - np.linalg.solve(hessian, Z.T @ (p - y) + ridge * best)
    assert abs(value(beta) / value(best) - 1) < 1e-8


def test_a_wide_dense_ridge_names_a_missing_value():
    X, y = correlated(5800, 520)
    X[1501, 250] = np.nan
    with pytest.raises(ValueError, match="row 1501, column 250"):
        oddsfit.LogisticRegression().fit(X, y)


def test_a_path_over_many_columns_meets_the_kkt_conditions():
    X, y = correlated(150, 15_000)
    X = np.asfortranarray(X)
    penalties = np.geomspace(0.15, 0.02, 20)
    path = oddsfit.path(X, y, penalties=penalties, l1_ratio=1, standardize=False, tol=1e-8)
    for penalty, intercept, slopes in zip(
        penalties, path.intercepts, path.coefficients, strict=True
    ):
        assert lasso_violation(X, y, intercept, np.ravel(slopes), penalty * len(y)) < 1e-4
    assert np.count_nonzero(path.coefficients[-1]) > 30


@pytest.mark.parametrize("copies", [1, 2], ids=["unrelated", "in pairs"])
def test_a_sparse_lasso_is_right_whether_or_not_threads_can_share_its_sweeps(copies):
    rng = np.random.default_rng(0)
    X = sparse.random(10_000, 1_616 // copies, 0.04, "csr", random_state=0)
    y = (rng.random(10_000) < expit(X @ rng.normal(size=X.shape[1]) / 2)).astype(int)
    X = sparse.hstack([X] * copies, "csr")
    X.data *= 1 + 0.01 * rng.normal(size=X.nnz)
    model = oddsfit.LogisticRegression(l1_ratio=1, tol=1e-12).fit(X, y)
    assert lasso_violation(X, y, model.intercept_, model.coef_[0], 1) < 1e-4


def test_large_cross_validation_gives_the_deviances_of_separate_fits():
    X, y = correlated(60_000, 18)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y, fold=np.arange(len(y)) % 3)
    formula = "y ~ " + " + ".join(frame.columns[:-2])
    cv = oddsfit.fit(formula, frame, penalty="cv", l1_ratio=1, folds="fold").to_dict()["cv"]
    for step in (3, 20, 59):
        losses = []
        for fold, test in frame.groupby("fold"):
            fit = oddsfit.fit(
                formula, frame[frame.fold != fold], penalty=cv["penalties"][step], l1_ratio=1
            )
            p = np.ravel(fit.predict(test))
            losses.extend(-np.log(np.where(test.y, p, 1 - p)))
        assert_allclose(cv["deviance"][step], 2 * np.mean(losses), rtol=1e-6)


def test_many_ordered_levels_have_the_errors_of_the_numerical_hessian():
    X, _ = correlated(600, 3)
    latent = X[:, 0] + np.random.default_rng(1).logistic(size=600)
    y = latent.argsort().argsort() // 8
    frame = pd.DataFrame(X, columns=[*"abc"]).assign(y=y)
    terms = oddsfit.fit("y ~ a + b + c", frame, family="ordinal").to_dict()["terms"]
    terms.sort(key=lambda term: "|" in term["name"])

    def gradient(params):
        """By the complex step, which is exact."""
        points = params + 1e-30j * np.eye(len(params))
        eta, cuts = (
            points[:, :3] @ X.T,
            np.pad(points[:, 3:], [(0, 0), (1, 1)], constant_values=(-300, 300)),
        )
        upper, lower = (1 / (1 + np.exp(eta - cuts[:, y + side])) for side in (1, 0))
        return -np.log(upper - lower).sum(1).imag * 1e30

    params = np.array([term["estimate"] for term in terms])
    hessian = [
        (gradient(params + step) - gradient(params - step)) / 2e-6 for step in 1e-6 * np.eye(77)
    ]
    assert np.abs(gradient(params)).max() < 1e-7
    errors = np.sqrt(np.diag(np.linalg.inv(hessian)))
    assert_allclose([term["std_error"] for term in terms], errors, rtol=1e-5)
