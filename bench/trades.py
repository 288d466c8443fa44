"""Scorecards against optbinning, and the accuracy of failure probabilities.

trades.py [scorecard] [failure]
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from limit_states import STATES
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold

import oddsfit


def ours(frame: pd.DataFrame):
    card = oddsfit.scorecard("Status ~ .", frame, positive="bad")
    # A gap that no fitted row had gets no score. It counts here as an average applicant.
    return lambda new: np.nan_to_num(card.predict(new), nan=(frame.Status == "bad").mean())


def peer(frame: pd.DataFrame):
    from optbinning import BinningProcess, Scorecard

    X = frame.drop(columns="Status")
    shapes = {name: {"monotonic_trend": "auto_asc_desc"} for name in X.select_dtypes("number")}
    card = Scorecard(BinningProcess(list(X), binning_fit_params=shapes), LogisticRegression())
    card.fit(X, (frame.Status == "bad").astype(int), metric_missing="empirical")
    return lambda new: card.predict_proba(new[X.columns])[:, 1]


def scorecard() -> None:
    credit = pd.read_csv(Path(__file__).parents[1] / "examples/data/credit.csv")
    credit = credit.astype(dict.fromkeys(credit.select_dtypes(exclude="number"), object))
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=4, random_state=0)
    large, rng = credit.sample(1_000_000, replace=True, random_state=0), np.random.default_rng(0)
    for name in ("Income", "Assets", "Amount", "Price"):
        large[name] *= rng.lognormal(0, 0.05, len(large))
    for name, make in {"oddsfit": ours, "optbinning": peer}.items():
        aucs = []
        for train, test in folds.split(credit, credit.Status):
            # Each fold keeps a row of every level, so that both can score all of the others.
            firsts = [credit[column].drop_duplicates().index for column in ("Home", "Marital")]
            kept = np.unique(np.concatenate([train, *firsts]))
            held = credit.iloc[np.setdiff1d(test, kept)]
            aucs.append(roc_auc_score(held.Status == "bad", make(credit.iloc[kept])(held)))
        start = time.perf_counter()
        make(large)
        seconds = time.perf_counter() - start
        print(f"{name:12}AUC {np.mean(aucs):.4f}; 1,000,000 rows in {seconds:.2f} s")


def failure() -> None:
    for name, (size, fails, truth) in STATES.items():
        inputs = [("normal", 0, 1)] * size
        found = [oddsfit.failure_probability(fails, inputs, seed=seed) for seed in range(100)]
        errors = [abs((each["probability"] or np.inf) / truth - 1) for each in found]
        covered = sum(bool(each["ci"]) and each["ci"][0] < truth < each["ci"][1] for each in found)
        silent = sum(each["ci"] is None for each in found)
        print(f"{name:16} error {np.median(errors):5.1%}, covered {covered}, no estimate {silent}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for job in sys.argv[1:] or ["scorecard", "failure"]:
        {"scorecard": scorecard, "failure": failure}[job]()
