"""Ranking simulated customers by their risk of leaving, to spend a budget for offers."""

import numpy as np
import pandas as pd

import oddsfit

rng, rows = np.random.default_rng(0), 20_000
customers = pd.DataFrame({"months": rng.integers(1, 72, rows), "calls": rng.poisson(1.2, rows)})
customers["plan"] = rng.choice(["monthly", "yearly"], rows)
risk = 0.5 * customers.calls - 0.7 * np.log(customers.months) + (customers.plan == "monthly") - 1
customers["left"] = risk + rng.logistic(size=rows) > 0
past, present = customers[:15_000], customers[15_000:]

# An offer costs 10 and saves 60 if its customer would have left, so a miss costs 50.
fit = oddsfit.fit("left ~ ns(months, 4) + calls + plan", past, cost_false_alarm=10, cost_miss=50)
found = fit.evaluate(present)
(counts,) = found["thresholds"]
offers = counts["tp"] + counts["fp"]
print(f"The riskiest tenth leaves {found['lift'][0]['lift']:.1f} times as often as all do")
print(f"Offers to {offers:.0f} customers gain {60 * counts['tp'] - 10 * offers:.0f}")
print(f"Offers to all {len(present)} gain {60 * present.left.sum() - 10 * len(present)}")
