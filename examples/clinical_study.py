"""A small clinical study in which one factor predicts the outcome perfectly."""

import warnings

from shared import REFERENCE

import oddsfit

FILE, FORMULA = REFERENCE / "endometrial.csv", "HG ~ NV + PI + EH"

with warnings.catch_warnings(record=True) as caught:
    fit = oddsfit.fit(FORMULA, FILE)
print(str(caught[0].message).split(". ")[0])

limit = oddsfit.fit(FORMULA, FILE, method="mle").to_dict()["terms"]
for term, own in zip(fit.to_dict()["terms"][1:], limit[1:], strict=True):
    low, high = term["odds_ratio_ci"]
    ratio = f"{term['odds_ratio']:.3g} [{low:.3g}, {high:.4g}]"
    print(f"{term['name']}: odds ratio {ratio}; by maximum likelihood it is {own['status']}")
