"""The scikit-learn estimators, against that library's checks and the conditions for an optimum."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn import linear_model
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import field, read

import oddsfit
from oddsfit import LogisticRegression, LogisticRegressionCV


@parametrize_with_checks(
    [LogisticRegression(), LogisticRegression(l1_ratio=0.5), LogisticRegressionCV(cv=3)]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def problem(rows, width, classes=2, density=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, width)) + rng.normal(size=(rows, 1))
    X = (X * (rng.random(X.shape) < density)).astype(np.float32).astype(float)
    scores = X[:, :5] @ rng.normal(size=(min(width, 5), classes))
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def slopes(model, X, targets):
    """The gradient of C times the summed loss, in the coefficients and in the intercepts."""
    scores = X @ model.coef_.T + model.intercept_
    residuals = (expit(scores) if scores.shape[1] == 1 else softmax(scores, axis=1)) - targets
    return model.C * residuals.T @ X, model.C * residuals.sum(axis=0)


def scrambled(X):
    """CSR with every entry split in two and each row reversed."""
    X = sp.csr_array(X[:, ::-1])
    indices = (X.shape[1] - 1 - X.indices).repeat(2).astype(np.int64)
    return sp.csr_array((X.data.repeat(2) / 2, indices, X.indptr.astype(np.int64) * 2), X.shape)


STORAGES = {
    "columns": np.asfortranarray,
    "single": lambda X: X.astype(np.float32),
    "single columns": lambda X: np.asfortranarray(X, np.float32),
    "sliced": lambda X: np.c_[X, X][:, : X.shape[1]],
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "csr": sp.csr_matrix,
    "csc": sp.csc_array,
    "coo": sp.coo_array,
    "scrambled csr": scrambled,
    "scrambled csc": lambda X: scrambled(X.T).T,
}


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("shape", [(300, 7), (80, 700)])
def test_every_storage_reaches_the_optimum(shape, classes, l1_ratio):
    X, y = problem(*shape, classes, density=0.4)
    model = LogisticRegression(C=0.5, l1_ratio=l1_ratio, tol=1e-9).fit(X, y)
    gradient, in_intercepts = slopes(model, X, y[:, None] if classes == 2 else np.eye(classes)[y])
    gradient += (1 - l1_ratio) * model.coef_
    excess = np.where(
        model.coef_ == 0,
        np.maximum(abs(gradient) - l1_ratio, 0),
        gradient + l1_ratio * np.sign(model.coef_),
    )
    assert max(abs(excess).max(), abs(in_intercepts).max()) < 1e-6
    for name, store in STORAGES.items():
        other = LogisticRegression(**model.get_params()).fit(store(X), y)
        assert_allclose(
            other.predict_proba(store(X)), model.predict_proba(X), atol=2e-6, err_msg=name
        )


@pytest.mark.parametrize("order", ["by outcome", "rare column", "heavy weights"])
def test_samples_that_steer_cannot_mislead(order):
    X, y = problem(60_000, 30)
    weights = np.where(np.arange(len(y)) % 9973 == 0, 1e5 if order == "heavy weights" else 1, 1)
    if order == "by outcome":
        X, y = X[y.argsort()], np.sort(y)
    if order == "rare column":
        X[:, -1] = 1e3 * (np.arange(len(y)) % 7001 == 0)
    oracle = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y, weights)

    def objective(model):
        scores = (1 - 2 * y) * (X @ model.coef_[0] + model.intercept_)
        return weights @ np.logaddexp(0, scores) + (model.coef_**2).sum() / 2

    assert objective(LogisticRegression().fit(X, y, weights)) <= objective(oracle) * (1 + 1e-8)


def test_soft_targets_and_label_smoothing_zero_the_gradient():
    X, y = problem(200, 6, 4)
    targets = 0.9 * np.eye(4)[y] + 0.025
    for model in (
        LogisticRegression(label_smoothing=0.1, tol=1e-9).fit(X, y),
        LogisticRegression(tol=1e-9).fit(X, targets),
    ):
        assert_allclose(slopes(model, X, targets)[0], -model.coef_, atol=1e-7)


def test_several_labels_match_separate_fits():
    X, y = problem(200, 6, 4)
    labels = np.c_[y > 0, y > 1, y == 2]
    apart = [
        linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12)
        .fit(X, label)
        .predict_proba(X)[:, 1]
        for label in labels.T
    ]
    assert_allclose(
        LogisticRegression(tol=1e-9).fit(X, labels).predict_proba(X), np.transpose(apart), atol=1e-8
    )


@pytest.mark.parametrize("shape", [(300, 7), (80, 700)])
def test_penalty_factors_and_bounds_meet_the_conditions_for_an_optimum(shape):
    X, y = problem(*shape)
    factors, width = np.r_[0, np.ones(shape[1] - 1)], shape[1]
    path = oddsfit.path(
        X,
        y,
        [0.03],
        l1_ratio=1,
        standardize=False,
        penalty_factors=factors,
        lower=np.zeros(width),
        upper=np.full(width, 0.3),
        tol=1e-9,
    )
    (beta,), (intercept,) = path.coefficients, path.intercepts
    gradient = X.T @ (expit(X @ beta + intercept) - y) / len(y) + 0.03 * factors
    assert_allclose(np.clip(beta - gradient, 0, 0.3), beta, atol=1e-8)
    assert beta.max() > 0


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss", "balanced_accuracy"])
@pytest.mark.parametrize("classes", [2, 3])
def test_cross_validation_matches_scikit_learns(scoring, classes):
    X, y = problem(150, 4, classes)
    options = {
        "Cs": 5,
        "scoring": scoring,
        "solver": "newton-cholesky",
        "tol": 1e-10,
        "class_weight": "balanced",
    }
    ours, theirs = (
        kind(**options).fit(X, y)
        for kind in (LogisticRegressionCV, linear_model.LogisticRegressionCV)
    )
    for name in ("C_", "coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-6)
    assert_allclose(ours.scores_[1], theirs.scores_[1], atol=1e-6)
    assert_allclose(ours.coefs_paths_[1], theirs.coefs_paths_[1], atol=1e-5)


def test_an_unpenalized_fit_warns_of_separation_and_still_predicts():
    frame = read("endometrial")
    X = frame[["NV", "PI", "EH"]]
    with pytest.warns(oddsfit.SeparationWarning, match="all 13 rows with NV = 1 have y = 1"):
        model = LogisticRegression(C=np.inf).fit(X, frame.HG)
    limit = oddsfit.fit("HG ~ NV + PI + EH", frame, method="mle")
    assert (model.separation_, field(model.summary(), "estimate")["NV"]) == ("quasi-complete", None)
    assert field(model.summary(), "std_error")["EH"] == pytest.approx(
        field(limit, "std_error")["EH"]
    )
    assert_allclose(model.predict_proba(X)[:, 1], limit.predict(frame), atol=1e-9)


def test_an_offset_is_a_term_with_a_known_coefficient():
    X, y = problem(200, 3)
    free = LogisticRegression(C=np.inf).fit(X, y)
    known = LogisticRegression(C=np.inf).fit(X[:, 1:], y, offset=X[:, 0] * free.coef_[0, 0])
    assert_allclose(known.coef_, free.coef_[:, 1:], rtol=1e-9)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_named(value, l1_ratio):
    X, y = problem(50_000, 6)
    X[31_234, 4] = value
    with pytest.raises(ValueError, match=r"row 31234, column 4"):
        LogisticRegression(l1_ratio=l1_ratio).fit(X, y)


@pytest.mark.parametrize(
    ("code", "unused"),
    [("from oddsfit import fit", "sklearn"), ("import oddsfit.__main__", "numpy")],
)
def test_only_what_is_used_is_imported(code, unused):
    check = f"{code}; import sys; assert {unused!r} not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_ctrl_c_stops_a_fit_while_other_threads_run():
    """In a process of its own, since other tests' libraries install handlers for the signal."""
    program = """
import os, signal, threading
import numpy as np
from oddsfit import fit

signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=(151, 20_000))
frame = {f"x{j}": X[j] for j in range(150)} | {"y": X[0] + X[150] > 0}
fit("y ~ x1", frame)
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
fit("y ~ .", frame, method="firth")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stderr.endswith("KeyboardInterrupt\n") and "_native.fit" in done.stderr


def test_a_large_head_reaches_its_tolerance_with_products_in_single_precision():
    X, y = problem(30_000, 40, classes=6)
    oracle = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y)

    def objective(model):
        chances = softmax(X @ model.coef_.T + model.intercept_, axis=1)[np.arange(len(y)), y]
        return (model.coef_**2).sum() / 2 - np.log(chances).sum()

    assert objective(LogisticRegression().fit(X, y)) <= objective(oracle) * (1 + 1e-8)


def test_an_unpenalized_fit_that_cannot_check_for_separation_says_so():
    X, y = problem(200, 6, 4)
    with pytest.warns(oddsfit.OddsfitWarning, match="separation is not checked"):
        LogisticRegression(C=np.inf).fit(X, np.c_[y > 0, y > 1])


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("C", [1e-3, 1, 1e3])
def test_a_wide_sparse_ridge_is_within_the_gap_that_it_reports(C, intercept):
    from scipy.sparse import random_array
    from sklearn.linear_model import LogisticRegression as Oracle

    rng = np.random.default_rng(0)
    X = random_array((400, 60_000), density=1e-3, rng=rng, format="csr") / 4
    y, w = rng.random(400) < 0.3, rng.integers(0, 3, 400)

    def objective(model):
        scores = (1 - 2 * y) * model.fit(X, y, sample_weight=w).decision_function(X)
        return C * w @ np.logaddexp(0, scores) + (model.coef_**2).sum() / 2

    own = oddsfit.LogisticRegression(C=C, fit_intercept=intercept)
    best = objective(Oracle(C=C, fit_intercept=intercept, solver="newton-cg", tol=1e-13))
    assert objective(own) / best - 1 <= own.convergence_["gap"] + 1e-14 <= 1.01e-8
    assert own.convergence_["solver"] == "dual"


def test_a_prediction_refuses_an_offset_that_is_not_a_number():
    model = oddsfit.LogisticRegression().fit([[0.0], [1.0]], [0, 1])
    with pytest.raises(oddsfit.OddsfitError, match=r"offset.*NaN"):
        model.predict([[0.0], [1.0]], offset=[0, np.nan])


def test_a_paths_deviances_are_in_the_order_of_its_penalties():
    rng = np.random.default_rng(0)
    X, folds, penalties = rng.normal(size=(90, 3)), np.arange(90) % 3, [0.001, 0.3, 0.01]
    y = rng.random(90) < expit(X[:, 0])
    cv = oddsfit.path(X, y, penalties, folds=folds).cv
    alone = [oddsfit.path(X, y, [one], folds=folds).cv["deviance"][0] for one in penalties]
    assert cv["penalties"] == penalties
    assert_allclose(cv["deviance"], alone, rtol=1e-6)
    for options, words in [
        ({"folds": y}, "in one fold"),
        ({"folds": np.where(folds, folds, np.nan)}, "missing value"),
        ({"weights": y}, "no row with a weight"),
    ]:
        with pytest.raises(oddsfit.OddsfitError, match=words):
            oddsfit.path(X, y, penalties, **options)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize(("rows", "classes"), [(200, 2), (5000, 2), (5000, 3)])
def test_a_code_for_a_gap_does_not_stop_a_ridge_short(rows, classes, storage):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 3))
    y = (X[:, :1] * np.arange(classes) + rng.gumbel(size=(rows, classes))).argmax(axis=1)
    # At the optimum the first row has no loss, so the fit is that of the others.
    want = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X[1:], y[1:])
    X[0, 0], y[0] = 999_999_999, classes - 1
    assert_allclose(LogisticRegression().fit(storage(X), y).coef_, want.coef_, atol=1e-3)
