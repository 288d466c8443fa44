"""Thresholds for cancer screening, where a miss is far worse than a false alarm."""

import pandas as pd
from shared import REFERENCE

import oddsfit

tumours = pd.read_csv(REFERENCE / "breast_cancer.csv")
train, test = (tumours[tumours.split == part] for part in ("train", "test"))

for name, rule in {
    "one half": {},
    "a miss costs 9 false alarms": {"cost_miss": 9},
    "97% recall, out of fold": {"recall": 0.97, "validate": "cv"},
}.items():
    fit = oddsfit.fit("diagnosis ~ . - split - fold", train, penalty=1 / len(train), **rule)
    (counts,) = fit.evaluate(test)["thresholds"]
    errors = f"{counts['fn']:.0f} missed, {counts['fp']:.0f} false alarms"
    print(f"{name}: threshold {counts['threshold']:.2f}, {errors}")
