"""Measures, validation, thresholds and recalibration, against scikit-learn and direct sums."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.special import expit, softmax
from scipy.stats import ks_2samp
from sklearn import metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.svm import LinearSVC
from support import shell, study

import oddsfit

approx = pytest.approx


def scored(seed, rows=500):
    """Outcomes, probabilities with many ties, and frequencies."""
    rng = np.random.default_rng(seed)
    p = expit(rng.normal(size=rows)).round(2).clip(0.01, 0.99)
    return (rng.random(rows) < p**1.3).astype(int), p, rng.integers(0, 4, rows)


@pytest.mark.parametrize("seed", range(3))
def test_weighted_measures_match_scikit_learn(seed):
    y, p, w = scored(seed)
    found = oddsfit.evaluate(y, p, weights=w, thresholds=[0.3])
    for name, measure in {
        "auc": metrics.roc_auc_score,
        "average_precision": metrics.average_precision_score,
        "log_loss": metrics.log_loss,
        "brier": metrics.brier_score_loss,
    }.items():
        assert found[name] == approx(measure(y, p, sample_weight=w), rel=1e-12), name
    y, p = y.repeat(w), p.repeat(w)
    assert found["ks"] == approx(ks_2samp(p[y == 1], p[y == 0]).statistic)
    tn, fp, fn, tp = metrics.confusion_matrix(y, p >= 0.3).ravel()
    (counts,) = found["thresholds"]
    assert [counts[name] for name in ("tn", "fp", "fn", "tp")] == [tn, fp, fn, tp]
    assert counts["net_benefit"] == approx((tp - fp * 0.3 / 0.7) / len(y))
    repeated = oddsfit.evaluate(y, p)
    for name in ("auc_ci", "calibration_slope", "calibration_in_the_large"):
        assert found[name] == approx(repeated[name], rel=1e-9)
    assert found["hosmer_lemeshow"]["statistic"] == approx(repeated["hosmer_lemeshow"]["statistic"])
    assert [tenth["lift"] for tenth in found["lift"]] == approx(
        [tenth["lift"] for tenth in repeated["lift"]]
    )


def test_lift_is_that_of_each_tenth():
    rng = np.random.default_rng(0)
    p = np.sort(rng.random(1000))[::-1]
    y = rng.random(1000) < p
    lifts = [tenth["lift"] for tenth in oddsfit.evaluate(y, p)["lift"]]
    assert_allclose(lifts, y.reshape(10, 100).mean(axis=1) / y.mean())


@pytest.mark.parametrize("digits", [1, 12])
def test_the_auc_of_many_scores_of_either_sign(digits):
    rng = np.random.default_rng(digits)
    y = rng.random(300_000) < 0.1
    scores = (rng.standard_t(2, len(y)) + y).round(digits)
    assert oddsfit.auc(y, scores)["auc"] == approx(metrics.roc_auc_score(y, scores), rel=1e-12)


def test_several_classes_and_labels_have_their_own_measures():
    frame, new = (study(seed).assign(z=lambda frame: frame.grade > 1) for seed in (0, 1))
    fit = oddsfit.fit("grade ~ a + b + g", frame, family="multinomial")
    found, p = fit.evaluate(new), fit.predict(new)
    assert found["log_loss"] == approx(metrics.log_loss(new.grade, p))
    assert found["macro_auc"] == approx(metrics.roc_auc_score(new.grade, p, multi_class="ovr"))
    assert found["macro_f1"] == approx(metrics.f1_score(new.grade, p.argmax(1), average="macro"))
    assert found["confusion"] == metrics.confusion_matrix(new.grade, p.argmax(1)).tolist()
    assert oddsfit.evaluate(new.grade, p)["brier"] == approx(found["brier"])
    fit, truth = oddsfit.fit("cbind(y, z) ~ a", frame, family="multilabel"), new[["y", "z"]] == 1
    found, called = fit.evaluate(new), fit.predict(new) >= 0.5
    assert found["hamming_loss"] == approx(metrics.hamming_loss(truth, called))
    assert found["micro_f1"] == approx(metrics.f1_score(truth, called, average="micro"))


def test_training_rows_are_labelled():
    fit = oddsfit.fit("y ~ a + g", study(0))
    assert (fit.evaluate(study(0))["rows"], fit.evaluate(study(1))["rows"]) == ("training", "given")
    assert "training" in str(fit.evaluate(study(0)))


def validated(fit, name):
    return next(each for each in fit.to_dict()["validation"]["measures"] if each["name"] == name)


def test_cross_validation_learns_the_knots_again_in_each_fold():
    frame, formula = study(0).assign(fold=lambda frame: frame.index % 4), "y ~ ns(a, 3) + g"
    p = np.zeros(len(frame))
    for _, held in frame.groupby("fold"):
        p[held.index] = oddsfit.fit(formula, frame.drop(held.index)).predict(held)
    fit = oddsfit.fit(formula, frame, validate="cv", folds="fold")
    assert validated(fit, "auc")["validated"] == approx(metrics.roc_auc_score(frame.y, p))
    assert validated(fit, "log_loss")["validated"] == approx(metrics.log_loss(frame.y, p))


def test_the_bootstrap_sees_through_noise_and_is_seeded():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(300, 20))).add_prefix("x")
    noise["y"] = rng.integers(0, 2, 300)
    first, serial, other = (
        validated(oddsfit.fit("y ~ .", noise, validate="bootstrap", resamples=60, **how), "auc")
        for how in ({}, {"threads": 1}, {"seed": 1})
    )
    assert first["training"] > 0.62 > 0.58 > first["validated"]
    assert first.pop("ci") == approx(serial.pop("ci"))
    assert first == approx(serial)
    assert first["validated"] != other["validated"]


def test_a_threshold_is_saved_and_used_by_every_front(tmp_path):
    frame, data, model = study(0), tmp_path / "data.csv", tmp_path / "model.json"
    frame.to_csv(data, index=False)
    shell("fit", data, "y ~ a + g", "--cost-false-alarm", 1, "--cost-miss", 4, "-o", model)
    fit = oddsfit.load(model)
    want = (fit.predict(frame) >= 0.2).astype(int)
    assert fit.to_dict()["threshold"] == approx(0.2)
    assert fit.classify(frame) == list(want.astype(str))
    assert list(pd.read_csv(io.StringIO(shell("predict", model, data).stdout)).label) == list(want)
    (counts,) = json.loads(shell("evaluate", model, data, "--json").stdout)["thresholds"]
    assert counts["tp"] + counts["fp"] == want.sum()


def test_a_wanted_recall_or_precision_is_just_reached():
    fit, new = oddsfit.fit("y ~ a + b", study(0)), study(1)
    precision, recall, cuts = metrics.precision_recall_curve(new.y, fit.predict(new))
    for wanted, cut in {
        ("recall", 0.9): cuts[recall[:-1] >= 0.9].max(),
        ("precision", 0.7): cuts[precision[:-1] >= 0.7].min(),
    }.items():
        called = np.array(fit.with_threshold(new, **dict([wanted])).classify(new)) == "1"
        assert new.y[called].sum() == new.y[fit.predict(new) >= cut].sum()
        assert getattr(metrics, f"{wanted[0]}_score")(new.y, called) >= wanted[1]


def test_platt_scaling_matches_scikit_learn(tmp_path):
    frame, new = study(0), study(1)
    machine, X = LinearSVC().fit(frame[["a", "b"]], frame.y), new[["a", "b"]]
    want = CalibratedClassifierCV(FrozenEstimator(machine)).fit(X, new.y).predict_proba(X)[:, 1]
    oddsfit.recalibrate(new.y, machine.decision_function(X)).save(tmp_path / "platt.json")
    got = oddsfit.load(tmp_path / "platt.json").predict(machine.decision_function(X))
    assert_allclose(got, want, atol=1e-5)


def test_temperature_scaling_minimizes_the_log_loss():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(600, 4)) * 4
    y = (logits / 2.5 + rng.gumbel(size=logits.shape)).argmax(axis=1)
    best = minimize_scalar(
        lambda t: metrics.log_loss(y, softmax(logits / t, axis=1)), bracket=(2, 3), tol=1e-10
    ).x
    scaled = oddsfit.recalibrate(y, logits)
    assert scaled.to_dict()["temperature"] == approx(best, rel=1e-6)
    assert_allclose(scaled.predict(logits), softmax(logits / best, axis=1), atol=1e-6)


@pytest.mark.parametrize(
    ("y", "p", "words"),
    [([0, 1, 1], [0.2, 45.0, 0.5], r"row 2.*45.*percentage"), ([1, 1], [0.2, 0.4], "only one")],
)
def test_what_cannot_be_measured_is_refused(y, p, words):
    with pytest.raises(oddsfit.OddsfitError, match=words):
        oddsfit.evaluate(y, p)


def test_platt_scaling_leaves_calibrated_probabilities_nearly_alone():
    frame = study(0, 20_000)
    chances = oddsfit.fit("y ~ a + b", frame).predict(frame)
    assert_allclose(oddsfit.recalibrate(frame.y, chances).predict(chances), chances, atol=1e-3)


def test_probabilities_of_the_other_class_are_pointed_out():
    frame = study(0)
    chances = oddsfit.fit("y ~ a", frame).predict(frame)
    assert "backwards" in oddsfit.evaluate(frame.y, 1 - chances)["warnings"][0]
    assert not oddsfit.evaluate(frame.y, chances)["warnings"]


def test_a_kept_column_and_a_predicted_one_get_different_names(tmp_path):
    frame = study(0).assign(label="old")
    frame.to_csv(tmp_path / "rows.csv", index=False)
    oddsfit.fit("y ~ a", frame).save(tmp_path / "model.json")
    done = shell("predict", tmp_path / "model.json", tmp_path / "rows.csv", "--keep=label")
    assert done.stdout.startswith("label,probability,predicted_label\nold,")
