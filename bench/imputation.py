"""The bias and coverage of multiple imputation, beside those of dropping rows."""

import argparse
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from scipy.special import expit

import oddsfit

SLOPES = {"x": 0.8, "z": 0.5, "g[b]": 0.7, "g[c]": -0.7}


def sample(seed, rows=1000):
    """About 30% of `x` and of `g` are missing, mostly where the outcome and `z` are both high."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=rows)
    x = 0.5 * z + rng.normal(size=rows)
    g = np.argmax(np.outer(z, [0, 0.5, -0.5]) + rng.gumbel(size=(rows, 3)), axis=1)
    score = np.column_stack([x, z, g == 1, g == 2]) @ list(SLOPES.values())
    y = score + rng.logistic(size=rows) > 0
    gaps = rng.random((2, rows)) < expit(-1.8 + y * (1.2 + z))
    frame = pd.DataFrame({"y": y, "z": z, "x": x, "g": np.array(["a", "b", "c"])[g]})
    return frame.assign(x=frame.x.mask(gaps[0]), g=frame.g.mask(gaps[1]))


def outcomes(seed):
    frame = sample(seed)
    fits = [
        oddsfit.fit("y ~ x + z + g", frame, threads=1, **options)
        for options in ({"impute": 20, "seed": seed}, {"on_missing": "drop"})
    ]
    return [
        [fit.coef[name] / slope - 1, fit.conf_int[name][0] < slope < fit.conf_int[name][1]]
        for name, slope in SLOPES.items()
        for fit in fits
    ]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=2000)
    with ThreadPoolExecutor() as pool:
        means = np.mean([*pool.map(outcomes, range(parser.parse_args().samples))], axis=0)
    print(f"Missing: {sample(0, 100_000).x.isna().mean():.1%}")
    print("| Slope | Imputed, bias | Covered | Dropped, bias | Covered |")
    for name, row in zip(SLOPES, means.reshape(-1, 4), strict=True):
        print(f"| `{name}` |", *(f"{share:.1%} |" for share in row))
