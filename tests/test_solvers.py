"""Gradient descent and SGD, against the optimum that Newton's method finds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import read, study, values

import oddsfit

solvers = pytest.mark.parametrize("solver", ["gd", "sgd"])


@solvers
@pytest.mark.parametrize(
    ("outcome", "options"),
    [
        ("y", {"weights": "w"}),
        ("y", {"penalty": 0.01}),
        ("y", {"link": "cloglog"}),
        ("y", {"family": "conditional", "strata": "set"}),
        ("grade", {"family": "multinomial"}),
        ("grade", {"family": "ordinal"}),
    ],
)
def test_sorted_and_unscaled_rows_need_no_tuning(solver, outcome, options):
    frame, formula = study(0, 3000).sort_values([outcome, "a"]), f"{outcome} ~ a + b + g"
    frame["b"] = 1e6 * frame.b + 1e8
    fit = oddsfit.fit(formula, frame, solver=solver, **options)
    assert_allclose(values(fit), values(oddsfit.fit(formula, frame, **options)), rtol=1e-5)
    assert fit.to_dict()["convergence"]["solver"] == solver


@solvers
def test_one_that_stops_short_says_by_how_much(solver):
    frame = study(0, 500)
    frame["near"] = frame.a + 1e-7 * np.random.default_rng(1).normal(size=500)
    frame["cubic"] = frame.near + 1e-3 * frame.a**3
    short, best = (oddsfit.fit("y ~ a + near + cubic", frame, solver=s) for s in (solver, "auto"))
    found, gap = short.to_dict(), short.to_dict()["deviance"] / best.to_dict()["deviance"] - 1
    assert not found["convergence"]["converged"]
    assert found["convergence"]["gap"] == pytest.approx(gap, rel=0.2)
    assert "stopped short" in found["warnings"][-1]


@solvers
def test_separation_is_still_found(solver):
    fit = oddsfit.fit("HG ~ NV + PI + EH", read("endometrial"), solver=solver, method="mle")
    assert fit.to_dict()["separation"] == "quasi-complete"
