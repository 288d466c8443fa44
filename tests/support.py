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
