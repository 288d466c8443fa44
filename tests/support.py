"""What several test modules share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

HERE = Path(__file__).parent
DATA = HERE / "reference" / "data"


def shell(*words, **keywords):
    call = [sys.executable, "-m", "oddsfit", *map(str, words)]
    return subprocess.run(call, capture_output=True, encoding="utf-8", check=False, **keywords)


def cases(folder, keep=lambda case: True):
    found = [json.loads(file.read_text()) for file in sorted((HERE / folder / "cases").iterdir())]
    return [case | {"data": HERE / folder / case["data"]} for case in found if keep(case)]


def case(name):
    return cases("reference", lambda case: case["name"] == name)[0]


def read(name):
    return pd.read_csv(DATA / f"{name}.csv", keep_default_na=False, na_values=[""])


def field(fit, name):
    """One field of every term, by the term's name after any class."""
    terms = (fit if isinstance(fit, dict) else fit.to_dict())["terms"]
    return {(f"{t['class']}/" if "class" in t else "") + t["name"]: t.get(name) for t in terms}


def values(fit, name="estimate"):
    return np.array(list(field(fit, name).values()), dtype=float)


def study(seed, rows=200):
    """A seeded table with two numbers, a factor, weights and three kinds of outcome."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.exponential(size=rows)})
    frame["g"] = rng.choice(["p", "q", "r"], rows)
    frame["w"] = rng.integers(1, 4, rows)
    score = 0.8 * frame.a - 0.5 * frame.b + 0.6 * (frame.g == "q")
    frame["y"] = (rng.random(rows) < expit(score)).astype(int)
    frame["grade"] = np.digitize(score + rng.logistic(size=rows), [-1.2, 0, 1])
    frame["set"] = np.arange(rows) // 5
    return frame


def needs(program, name):
    """Returns `program` if it was found, or skips the test, or fails it where none may skip."""
    if not program:
        (pytest.fail if os.environ.get("ODDSFIT_TEST_ALL") else pytest.skip)(f"needs {name}")
    return program


def awkward():
    """A table whose parts differ: it is sorted, and has runs of gaps and of weights of zero."""
    frame = study(0, 3000).sort_values(["y", "g"], ignore_index=True)
    frame.loc[100:400, "b"], frame.loc[700:1000, "w"] = np.nan, 0
    frame.loc[[1, 2, 2998, 2999], "g"] = ["early", "early", "early", "late"]
    frame.loc[2:2, "y"], frame.loc[800, "g"] = 1, "late"
    frame["ward"] = np.where(frame.index > 2950, "z", frame.g.str[:1].replace({"e": "p", "l": "p"}))
    return frame.assign(year=2000 + frame.index % 20, twice=2 * frame.a, misses=3 - frame.w)


DESIGN = {"sampling_weights": "w", "survey_strata": "year", "cluster": "set"}
# Models that can be fitted in parts.
PARTED = {
    "factors": ("y ~ a * g + b + C(grade, ref=2) + twice", {"method": "mle", "per": {"b": "sd"}}),
    "bases": ("y ~ ns(a, 4) + poly(b, 3) + scale(year) + ns(w, 1)", {"weights": "w"}),
    "ill conditioned": ("y ~ year + I(year^2) + a", {"lr_tests": True}),
    "counts": ("cbind(w, misses) ~ a + offset(b)", {"link": "probit", "covariance": "hc1"}),
    "survey": ("y ~ scale(a) + b", {"sampling_weights": "w", "prevalence": 0.1, "cost_miss": 3}),
    "clusters": ("y ~ a + b", {"cluster": "set", "subset": "year > 2003"}),
    "few clusters": ("grade ~ a + b", {"family": "ordinal", "cluster": "year", "weights": "w"}),
    "two-way": ("y ~ a + b", {"cluster": "set", "second_cluster": "year"}),
    "strata": ("y ~ a + b", {"sampling_weights": "w", "survey_strata": "year", "fpc": "year"}),
    "domain": ("grade ~ b", {"family": "multinomial", **DESIGN, "subset": "a > 1.5"}),
    "dispersion": ("cbind(w, misses) ~ a", {"covariance": "dispersion"}),
    "quasi-complete": ("y ~ a + ward", {}),
    "complete": ("I(a > 0.2) ~ a + b", {"method": "mle"}),
    "multinomial": ("grade ~ a + b + g", {"family": "multinomial", "method": "mle"}),
    "ordinal": ("grade ~ a + b", {"family": "ordinal", "covariance": "hc0"}),
    "ridge": ("grade ~ a + g", {"family": "multinomial", "penalty": 0.01}),
    "lasso": ("y ~ a * g + b", {"penalty": 0.01, "l1_ratio": 0.9, "penalty_factors": {"b": 0}}),
}


def assert_same_result(got, want, where=""):
    """Every field of two results agrees to 1e-8, but for how the solver got there."""
    if isinstance(want, dict):
        assert got.keys() == want.keys(), where
        for name in want.keys() - {"convergence"}:
            assert_same_result(got[name], want[name], f"{where}/{name}")
    elif isinstance(want, list):
        for at, (own, other) in enumerate(zip(got, want, strict=True)):
            assert_same_result(own, other, f"{where}/{at}")
    else:
        close = pytest.approx(want, rel=1e-8, abs=1e-10) if isinstance(want, float) else want
        assert got == close, f"{where}: {got}, not {want}"
