"""How often a bar breaks, and which settings make a heat solver diverge."""

import numpy as np
from scipy import stats

import oddsfit


def breaks(inputs: np.ndarray) -> np.ndarray:
    strength, area, load = inputs.T
    return load > strength * area


inputs = [
    stats.lognorm(0.08, scale=350),
    stats.lognorm(0.05, scale=2),
    stats.lognorm(0.15, scale=300),
]
found = oddsfit.failure_probability(breaks, inputs, budget=5000)
exact = stats.norm.sf(np.log(350 * 2 / 300) / np.linalg.norm([0.08, 0.05, 0.15]))
print(f"Estimate over the exact {exact:.2e}: {found['probability'] / exact:.1f}")


def diverges(step: float, spacing: float) -> bool:
    heat = np.resize([1.0, 0.0], 50)
    for _ in range(100):
        heat += step / spacing**2 * (np.roll(heat, 1) - 2 * heat + np.roll(heat, -1))
    return bool(abs(heat).max() > 1)


rng = np.random.default_rng(0)
pool = {"step": 10 ** rng.uniform(-3, -1.5, 4000), "spacing": 10 ** rng.uniform(-1.2, -0.5, 4000)}
tried = list(range(20))
for _ in range(8):
    runs = {name: values[tried] for name, values in pool.items()}
    runs["diverged"] = [*map(diverges, runs["step"], runs["spacing"])]
    # A sharp boundary separates the outcomes, so the fit needs a penalty or Firth's method.
    fit = oddsfit.fit("diverged ~ log(step) + log(spacing)", runs, penalty=1e-5)
    tried += [row for row in oddsfit.next_to_label(fit, pool, 40) if row not in tried][:5]
constant, by_step, by_spacing = fit.to_frame().estimate
limit = f"{np.exp(-constant / by_step):.2f} * spacing^{-by_spacing / by_step:.1f}"
print(f"After {len(runs['step'])} runs: it diverges where step > {limit}")
