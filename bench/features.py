"""Every feature through Python and the shell, on a small table and a large one.

features.py [FEATURE ...]

Each line has milliseconds in Python, for any peer in Python, and in the shell from a CSV file.
The first line, a sum of the table and a read of its file, is the yardstick where there is no peer.
"""

import pickle
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm
import statsmodels.formula.api as smf
from jobs import coin, command, numbers
from sklearn import linear_model, metrics

import oddsfit

NUMBERS = " + ".join(f"x{j}" for j in range(10))
USUAL = f"y ~ {NUMBERS} + g"


@dataclass
class Data:
    frame: pd.DataFrame
    file: Path
    fit: oddsfit.Fit
    model: Path


@dataclass
class Feature:
    python: Callable[[Data], object]
    shell: Callable[[Data], list] | None = None
    peer: Callable[[Data], object] | None = None


def fitted(formula: str = USUAL, peer: Callable | None = None, **options: object) -> Feature:
    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}".lower())
        for name, value in options.items()
    ]
    return Feature(
        lambda data: oddsfit.fit(formula, data.frame, **options),
        lambda data: ["fit", data.file, formula, *flags],
        peer and (lambda data: peer(formula, data.frame)),
    )


def applied(method: str, word: str, peer: Callable | None = None) -> Feature:
    return Feature(
        lambda data: getattr(data.fit, method)(data.frame),
        lambda data: [word, data.model, data.file],
        peer,
    )


def glum(formula: str, frame: pd.DataFrame) -> object:
    from glum import GeneralizedLinearRegressor

    X = frame[formula.split(" ~ ")[1].split(" + ")]
    return GeneralizedLinearRegressor(family="binomial", alpha=1e-4).fit(X, frame.y)


def measures(y: pd.Series, p: pd.Series) -> list:
    names = ("roc_auc_score", "average_precision_score", "log_loss", "brier_score_loss")
    return [getattr(metrics, name)(y, p) for name in names]


def tiny_fits(data: Data, estimator: type, threads: int) -> list:
    X, y = data.frame.filter(like="x").to_numpy()[:100, :5].copy(), data.frame.y.to_numpy()[:100]
    with ThreadPoolExecutor(threads) as pool:
        count = min(10_000, len(data.frame)) // threads
        return list(
            pool.map(lambda _: [estimator().fit(X, y) for _ in range(count)], range(threads))
        )


def looped(threads: int) -> Feature:
    return Feature(
        lambda data: tiny_fits(data, oddsfit.LogisticRegression, threads),
        peer=lambda data: tiny_fits(data, linear_model.LogisticRegression, threads),
    )


FEATURES = {
    "one read": Feature(
        lambda data: data.frame.sum(numeric_only=True),
        lambda data: ["fit", data.file, "y ~ 0 + x0"],
    ),
    "fit": fitted(peer=lambda f, d: smf.logit(f, d).fit(disp=0).bse),
    "weights": fitted(
        peer=lambda f, d: smf.glm(f, d, family=sm.families.Binomial(), freq_weights=d.w).fit(),
        weights="w",
    ),
    "probit": fitted(peer=lambda f, d: smf.probit(f, d).fit(disp=0).bse, link="probit"),
    "splines": fitted("y ~ ns(x0, 4) + poly(x1, 3) + x2 * g"),
    "robust errors": fitted(
        peer=lambda f, d: smf.logit(f, d).fit(disp=0, cov_type="HC0"), covariance="hc3"
    ),
    "clustered errors": fitted(
        peer=lambda f, d: smf.logit(f, d).fit(
            disp=0, cov_type="cluster", cov_kwds={"groups": d.set}
        ),
        cluster="set",
    ),
    "profile intervals": fitted(ci="profile"),
    "likelihood-ratio tests": fitted(lr_tests=True),
    "Firth, Wald intervals": fitted(method="firth", ci="wald"),
    "Cauchy": fitted(method="cauchy"),
    "separated": fitted(f"{USUAL} + leak"),
    "multinomial": fitted(
        f"k ~ {NUMBERS} + g", lambda f, d: smf.mnlogit(f, d).fit(disp=0).bse, family="multinomial"
    ),
    "one-vs-rest": fitted(f"k ~ {NUMBERS} + g", family="one-vs-rest"),
    "ordinal": fitted(f"k ~ {NUMBERS} + g", family="ordinal"),
    "conditional": fitted(family="conditional", strata="set"),
    "10,000 levels, ridge": fitted(f"y ~ {NUMBERS} + shop", glum, penalty=1e-4, standardize=False),
    "lasso by cross-validation": fitted(penalty="cv", l1_ratio=1),
    "words": fitted("y ~ text(note)", penalty=1e-3, l1_ratio=1),
    "gd": fitted(solver="gd"),
    "sgd": fitted(solver="sgd"),
    "validation by folds": fitted(validate="cv"),
    "bootstrap of 20": fitted(validate="bootstrap", resamples=20),
    "predict": applied("predict", "predict"),
    "evaluate": applied("evaluate", "evaluate", lambda data: measures(data.frame.y, data.frame.p)),
    "effects": applied("effects", "effects"),
    "diagnostics": applied("diagnostics", "diagnostics"),
    "report": applied("report", "report"),
    "recalibrate": Feature(
        lambda data: oddsfit.recalibrate("y ~ p", data.frame),
        lambda data: ["recalibrate", data.file, "y ~ p"],
    ),
    "scorecard": Feature(
        lambda data: oddsfit.scorecard(USUAL, data.frame),
        lambda data: ["scorecard", data.file, USUAL],
    ),
    "learn": Feature(
        lambda data: oddsfit.learn(data.frame, USUAL), lambda data: ["learn", data.file, USUAL]
    ),
    "export": Feature(
        lambda data: data.fit.to_sql(), lambda data: ["export", data.model, "--to=sql"]
    ),
    "save and load": Feature(
        lambda data: pickle.loads(pickle.dumps(data.fit)), lambda data: ["summary", data.model]
    ),
    "tiny fits": looped(1),
    "tiny fits, 4 threads": looped(4),
}


def make(rows: int, folder: Path) -> Data:
    rng = np.random.default_rng(0)
    frame, score = numbers(rng, rows, 10)
    frame = frame.round(4).assign(
        y=coin(rng, score), w=rng.integers(1, 4, rows), set=np.arange(rows) // 4
    )
    frame["g"] = pd.Categorical(rng.choice(list("abcde"), rows))
    frame["k"] = np.digitize(score + rng.logistic(size=rows), [-1, 0, 1])
    frame["shop"] = pd.Categorical(np.char.add("s", rng.integers(10_000, size=rows).astype(str)))
    frame["leak"] = frame.y * (rng.random(rows) < 0.05)
    frame["note"] = frame.shop.astype(str) + " " + frame.g.astype(str) + " k" + frame.k.astype(str)
    fit, file, model = oddsfit.fit(USUAL, frame), folder / f"{rows}.csv", folder / f"{rows}.json"
    frame["p"] = fit.predict(frame)
    fit.save(model)
    pl.from_pandas(frame).write_csv(file)
    return Data(frame, file, fit, model)


def milliseconds(run: Callable | None, *given: object) -> str:
    times: list[float] = []
    while run and sum(times) < 0.5:
        start = time.perf_counter()
        run(*given)
        times.append(time.perf_counter() - start)
    return f"{min(times) * 1e3:.{1 if min(times) < 0.01 else 0}f}" if times else ""


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for code in (
        "pass",
        "import numpy",
        "import oddsfit",
        "from oddsfit import LogisticRegression",
    ):
        print(f"python -c {code!r}:", milliseconds(subprocess.run, [sys.executable, "-c", code]))
    with tempfile.TemporaryDirectory() as folder:
        tables = [make(rows, Path(folder)) for rows in (500, 500_000)]
        for name in sys.argv[1:] or FEATURES:
            feature, cells = FEATURES[name], []
            for data in tables:
                time.sleep(0.2)
                cells.append(milliseconds(feature.python, data))
                shell = milliseconds(command, *feature.shell(data)) if feature.shell else ""
                cells += [milliseconds(feature.peer, data), shell]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
