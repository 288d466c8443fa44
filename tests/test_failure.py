"""Failure probabilities that are known in closed form, and the choice of points to label."""

import runpy

import numpy as np
import pytest
from scipy import stats
from sklearn.naive_bayes import GaussianNB
from support import HERE, shell, study

import oddsfit

STATES = runpy.run_path(HERE.parent / "bench" / "limit_states.py")["STATES"]
NORMAL = ("normal", 0, 1)


@pytest.mark.parametrize("name", STATES)
def test_known_probabilities_are_found_and_covered(name):
    size, fails, truth = STATES[name]
    found = [oddsfit.failure_probability(fails, [NORMAL] * size, seed=seed) for seed in range(7)]
    assert np.median([abs(each["probability"] / truth - 1) for each in found]) < 0.15
    assert sum(each["ci"][0] < truth < each["ci"][1] for each in found) >= 5
    assert {each["calls"] for each in found} == {5000}


@pytest.mark.parametrize("upper", [True, False])
@pytest.mark.parametrize(
    "law",
    [
        stats.norm(3, 2),
        stats.lognorm(0.4, scale=7),
        stats.uniform(2, 5),
        stats.weibull_min(2.5, scale=3),
        stats.expon(scale=4),
        stats.gumbel_r(10, 2),
        stats.triang(0.2, 1, 4),
        stats.truncnorm(-1, np.inf, loc=5, scale=2),
    ],
    ids=lambda law: law.dist.name,
)
def test_each_distribution_has_scipys_tails(law, upper):
    def fails(x):
        return x[:, 0] > law.isf(1e-5) if upper else x[:, 0] < law.ppf(1e-5)

    assert oddsfit.failure_probability(fails, [law])["probability"] == pytest.approx(1e-5, rel=0.2)


@pytest.mark.parametrize("truth", [0.02, 0.5, 0.97, 1])
def test_failure_need_not_be_rare(truth):
    found = oddsfit.failure_probability(lambda x: x[:, 0] > stats.norm.isf(truth), [NORMAL] * 3)
    assert found["probability"] == pytest.approx(truth, rel=0.15)


def test_a_study_that_is_saved_at_every_step_ends_the_same(tmp_path):
    (size, fails, _), calls = STATES["two-apart"], 0
    oddsfit.FailureStudy([NORMAL] * size, 2000, seed=3).save(file := tmp_path / "study.json")
    while len(points := (resumed := oddsfit.FailureStudy.load(file)).ask()):
        assert resumed.estimate()["status"] in ("running", "estimated")
        resumed.tell(fails(points))
        resumed.save(file)
        calls += len(points)
    assert resumed.estimate() == oddsfit.failure_probability(fails, [NORMAL] * size, 2000, seed=3)
    assert calls == 2000


def test_without_a_failure_there_is_only_the_bound_of_the_nominal_draws():
    batches = []
    found = oddsfit.failure_probability(lambda x: batches.append(x) or x[:, 0] > 99, [NORMAL] * 9)
    nominal = sum(len(batch) for batch in batches if batch.std() < 1.12)
    assert (found["status"], found["probability"], found["ci"]) == ("no-failure", None, None)
    assert found["upper_bound"] == pytest.approx(stats.beta.ppf(0.95, 1, nominal))


def test_too_small_a_budget_gives_no_estimate():
    found = oddsfit.failure_probability(STATES["plane"][1], [NORMAL] * 10, budget=100)
    assert (found["status"], found["probability"]) == ("budget-spent", None)
    assert "ran out" in str(found)


def test_a_simulator_that_returns_margins_is_refused():
    with pytest.raises(oddsfit.OddsfitError, match="row 0"):
        oddsfit.failure_probability(lambda x: 5 - x[:, 0], [NORMAL])


def test_the_next_rows_to_label_are_the_least_certain(tmp_path):
    frame, pool = study(0), study(1)
    pool.loc[3, "a"] = np.nan
    fit = oddsfit.fit("y ~ a + b", frame, threshold=0.3)
    want = np.argsort(abs(fit.predict(pool) - 0.3))[:5]
    assert list(oddsfit.next_to_label(fit, pool, 5)) == list(want)
    fit.save(tmp_path / "model.json")
    done = shell("next-to-label", tmp_path / "model.json", "-", "--count", 5, input=pool.to_csv())
    assert done.stdout.split() == ["row", *map(str, want + 1)]
    other, X = GaussianNB().fit(frame[["a", "b"]], frame.grade), pool[["a", "b"]].dropna()
    margins = np.diff(np.sort(other.predict_proba(X))[:, -2:])[:, 0]
    assert list(oddsfit.next_to_label(other, X, 5)) == list(np.argsort(margins)[:5])


def test_intervals_hold_with_many_ways_to_fail():
    truth, normals = 1 - (1 - 2 * stats.norm.sf(4.5)) ** 5, [("normal", 0, 1)] * 5
    found = [
        oddsfit.failure_probability(lambda x: (abs(x) > 4.5).any(axis=1), normals, seed=seed)["ci"]
        for seed in range(20)
    ]
    assert sum(low < truth < high for low, high in found) >= 17


def test_too_many_regions_for_the_budget_give_no_estimate():
    for seed in range(5):
        found = oddsfit.failure_probability(
            lambda x: (abs(x) > 5.3).any(axis=1), [NORMAL] * 10, seed=seed
        )
        assert found["status"] == "budget-spent"


def test_a_batch_is_not_told_twice():
    study = oddsfit.FailureStudy([("normal", 0, 1)])
    study.tell(failed := study.ask()[:, 0] > 4)
    with pytest.raises(oddsfit.OddsfitError, match="told already"):
        study.tell(failed)
