"""Costs that have no peer: the check for separation, and the memory that a fit adds (on Linux)."""

import re
import time
from pathlib import Path

import numpy as np
from workloads import WORKLOADS

import oddsfit


def separation() -> None:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100_000, 50))
    score, columns = X @ rng.standard_normal(50) / 4, {f"x{j}": X[:, j].copy() for j in range(50)}
    noisy = score + rng.logistic(size=len(X)) > 0
    tables = {
        "healthy": columns | {"y": noisy},
        "complete": columns | {"y": score > 0},
        "quasi-complete": columns | {"y": noisy, "x0": 1.0 * (noisy & (rng.random(len(X)) < 0.01))},
    }
    for name, table in tables.items():
        times = []
        for _ in range(3):
            start = time.perf_counter()
            found = oddsfit.fit("y ~ .", table, method="mle").to_dict()["separation"]
            times.append(time.perf_counter() - start)
        print(f"{name:16}{min(times) * 1e3:8.0f} ms with every term's status; separation: {found}")


def resident(field: str) -> int:
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def memory() -> None:
    import ctypes

    for name in ("tall-easy", "wide", "text-l2", "text-l1"):
        problem = WORKLOADS[name](np.random.default_rng(0), 1.0)
        X, model = problem.X, oddsfit.LogisticRegression(C=problem.C, l1_ratio=problem.l1_ratio)
        size = X.nbytes if isinstance(X, np.ndarray) else X.data.nbytes + X.indices.nbytes
        # Freed memory that the process still holds would hide what the fit takes.
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before = resident("VmRSS")
        model.fit(X, problem.y)
        print(f"{name:16}{(resident('VmHWM') - before) / size:8.0%} of the matrix in extra memory")


if __name__ == "__main__":
    separation()
    memory()
