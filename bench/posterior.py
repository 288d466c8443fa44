"""Simulation-based calibration of the posterior (Talts et al., 2018).

Parameters are drawn from the prior and data from those. If the sampler is right, a parameter's
rank among its draws is uniform. The optional argument is the number of simulations of each model.
"""

import json
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats

import oddsfit

RANKS, BINS = 99, 10
# Rows, groups, and the scale of the intercept's prior, which keeps both outcomes likely to occur.
MODELS = {"plain": (300, 0, 1.0), "separated": (12, 0, 1.0), "hierarchical": (120, 15, 1.0)}


def ranks(rng: np.random.Generator, rows: int, groups: int, scale: float) -> dict | None:
    """One simulation's ranks, unless its outcome never varies. Choosing by the data is harmless."""
    frame = pd.DataFrame({"x": rng.normal(size=rows), "z": np.arange(rows) % 2})
    slopes = 2.5 * rng.standard_t(7, 2) / [2 * frame.x.std(), 1]
    truth = np.r_[scale * rng.standard_t(7) - frame.mean() @ slopes, slopes]
    eta, formula = truth[0] + frame @ slopes, "y ~ x + z"
    if groups:
        deviation, frame["g"] = 2.5 * abs(rng.standard_t(3)), np.arange(rows) % groups
        eta, formula = eta + deviation * rng.normal(size=groups)[frame.g], f"{formula} + (1 | g)"
    frame["y"] = (rng.random(rows) < special.expit(eta)).astype(int)
    if frame.y.nunique() < 2:
        return None
    seed = int(rng.integers(2**32))
    fit = oddsfit.fit(formula, frame, method="bayes", prior_scale={"(Intercept)": scale}, seed=seed)
    draws, names = fit.draws().reshape(-1, 3), fit.terms
    if groups:
        with tempfile.TemporaryDirectory() as folder:
            fit.save(Path(folder) / "model.json")
            saved = json.loads((Path(folder) / "model.json").read_text())
        draws = np.column_stack([draws, np.sqrt(saved["random"]["draws"]["entries"])])
        truth, names = np.r_[truth, deviation], [*names, "deviation"]
    below = (draws[:: len(draws) // RANKS][:RANKS] < truth).sum(axis=0)
    found = dict(zip(names, below, strict=True))
    return found | {"separated": fit.separation != "none", "warned": not fit.converged}


def main(count: int) -> None:
    warnings.simplefilter("ignore", oddsfit.OddsfitWarning)
    for index, (name, model) in enumerate(MODELS.items()):
        rng, found = np.random.default_rng(index), []
        while len(found) < count:
            own = ranks(rng, *model)
            if own and (own["separated"] or name != "separated"):
                found.append(own)
        table = pd.DataFrame(found)
        print(
            f"{name}: {table.pop('separated').sum()} separated, {table.pop('warned').sum()} warned"
        )
        for term, own in table.items():
            counts = np.bincount(own * BINS // (RANKS + 1), minlength=BINS)
            print(f"  {term:12} {counts}  p = {stats.chisquare(counts).pvalue:.2f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)
