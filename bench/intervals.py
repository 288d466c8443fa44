"""How often 95% intervals cover the true slope, in seeded simulations."""

import warnings

import numpy as np
from scipy.special import expit

import oddsfit

TRUTH = {"x": 0.7, "exposed": 1.0}
RUNS = 2_000
METHODS = {
    "default": {},
    "profile": {"ci": "profile"},
    "Firth": {"method": "firth"},
    "HC1": {"covariance": "hc1"},
}


def sample(rng: np.random.Generator, rows: int) -> dict[str, np.ndarray]:
    while True:
        x, exposed = rng.normal(size=rows), 1.0 * (rng.random(rows) < 0.3)
        y = rng.random(rows) < expit(-1 + TRUTH["x"] * x + TRUTH["exposed"] * exposed)
        if y.std() and exposed.std():
            return {"y": y, "x": x, "exposed": exposed}


def main() -> None:
    warnings.simplefilter("ignore", oddsfit.SeparationWarning)
    print("| Rows | " + " | ".join(METHODS) + " |\n|" + "---|" * (1 + len(METHODS)))
    for rows in (30, 100, 1_000):
        rng, covered = np.random.default_rng(rows), np.zeros((len(METHODS), len(TRUTH)))
        for _ in range(RUNS):
            data = sample(rng, rows)
            for counts, options in zip(covered, METHODS.values(), strict=True):
                terms = oddsfit.fit("y ~ x + exposed", data, **options).to_dict()["terms"][1:]
                counts += [
                    float(t["ci"][0]) <= TRUTH[t["name"]] <= float(t["ci"][1]) for t in terms
                ]
        print(f"| {rows} | " + " | ".join(f"{a:.1%}, {b:.1%}" for a, b in covered / RUNS) + " |")


if __name__ == "__main__":
    main()
