"""Matrices that nobody tuned for, against the fastest peer at the same accuracy.

shapes.py [SHAPE ...]
"""

import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import entrants
import jobs
import numpy as np
from race import ACCURACY, TOLERANCES
from sklearn import datasets
from workloads import Problem, _correlated, _labels

PEERS = ("intelex-lbfgs", "sklearn-newton-cholesky", "sklearn-lbfgs")


def plain(
    rows: int, width: int, spread: float = 2, shift: float = -1, C: float = 1, decay: float = 0.3
) -> Problem:
    rng = np.random.default_rng(1)
    X = _correlated(rng, rows, width, decay)
    return Problem(X, _labels(rng, X @ rng.standard_normal(width), spread, shift), C)


def usual(change: Callable[[np.ndarray], np.ndarray]) -> Problem:
    problem = plain(300_000, 40)
    return Problem(change(problem.X), problem.y)


def sorted_by(key: Callable[[Problem], np.ndarray]) -> Problem:
    problem = plain(300_000, 40)
    order = np.argsort(key(problem), kind="stable")
    return Problem(problem.X[order], problem.y[order])


SHAPES: dict[str, Callable[[], Problem]] = {
    "3 columns": lambda: plain(1_000_000, 3),
    "7 columns": lambda: plain(1_000_000, 7),
    "200 columns": lambda: plain(100_000, 200),
    "2,000 columns": lambda: plain(10_000, 2_000),
    "3,000 rows of 1,500, correlated": lambda: plain(3_000, 1_500, decay=0.6),
    "100 rows": lambda: plain(100, 5),
    "10,000 rows": lambda: plain(10_000, 20),
    "10,000,000 rows": lambda: plain(10_000_000, 10),
    "column-major": lambda: usual(np.asfortranarray),
    "strided": lambda: usual(lambda X: X.repeat(2, axis=1)[:, ::2]),
    "float32": lambda: usual(lambda X: X.astype(np.float32)),
    "integers": lambda: usual(lambda X: (3 * X).astype(np.int32)),
    "heavy tails": lambda: usual(lambda X: np.sinh(2 * X)),
    "sorted by outcome": lambda: sorted_by(lambda problem: problem.y),
    "sorted by a column": lambda: sorted_by(lambda problem: problem.X[:, 0]),
    "0.1% events": lambda: plain(1_000_000, 20, 1, -7.4),
    "weak penalty": lambda: plain(300_000, 40, C=1e6),
    "strong penalty": lambda: plain(300_000, 40, C=1e-5),
    "nearly separated": lambda: plain(100_000, 40, 200, 0, C=100),
    "digits": lambda: Problem(*datasets.load_digits(return_X_y=True)),
    "wine": lambda: Problem(*datasets.load_wine(return_X_y=True)),
    "breast cancer": lambda: Problem(*datasets.load_breast_cancer(return_X_y=True)),
}


@dataclass
class Finish:
    seconds: float = np.inf
    name: str = "no peer finished"


def fastest_peer(problem: Problem, target: float) -> Finish:
    best = Finish()
    for name in PEERS:
        fit = entrants.peers(problem)[name]
        for tol in TOLERANCES:
            start = time.perf_counter()
            answer = fit(problem, tol)
            if time.perf_counter() - start > 1 + 2 * best.seconds:
                break
            if problem.objective(*answer) <= target:
                seconds = jobs.timed(lambda fit=fit, tol=tol: fit(problem, tol)[1].sum())()[0]
                best = min(best, Finish(seconds, name), key=lambda finish: finish.seconds)
                break
    return best


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or SHAPES:
        problem = SHAPES[name]()
        # The peers' idle threads spin for a while.
        time.sleep(0.5)
        own = jobs.timed(lambda problem=problem: entrants.oddsfit(problem, 0)[1].sum())()[0]
        slack = ACCURACY * (10 if problem.X.dtype == np.float32 else 1)
        peer = fastest_peer(problem, problem.objective(*entrants.oddsfit(problem, 0)) * (1 + slack))
        figures = f"{own * 1e3:.3g} | {peer.name} | {peer.seconds * 1e3:.3g}"
        print(f"| {name} | {figures} | {peer.seconds / own:.1f} |", flush=True)
