"""A choice among ways to travel, and what three models make of a second, identical bus."""

import pandas as pd
from shared import REFERENCE

import oddsfit

trips = pd.read_csv(REFERENCE / "travel_mode.csv")
trips["service"] = trips["mode"].replace("bus", "red bus")
trips["mode_name"] = trips["mode"]
trips["nest"] = trips["mode"].where(trips["mode"] == "air", "ground")
blue = trips[trips["mode"] == "bus"].assign(service="blue bus")

formula = "choice ~ mode + wait + gcost + income_air"
options = {"family": "conditional", "strata": "individual", "alternative": "service"}
plain = oddsfit.fit(formula, trips, iia_test="air", **options)
nested = oddsfit.fit(formula, trips, nests="nest", **options)
painted = oddsfit.fit(formula, trips, nests="mode_name", dissimilarity={"bus": 0.01}, **options)
print(f"Independence of the air alternative: p = {plain.to_dict()['iia_test']['p_value']:.0e}")
print(f"Dissimilarity on the ground: {nested.coef['dissimilarity[ground]']:.2f}")
worth = nested.ratio("wait", "gcost")
low, high = worth["ci"]
print(f"A minute of waiting is worth {worth['estimate']:.1f} in cost ({low:.1f} to {high:.1f})")

for title, fit, offered in [
    ("With a red bus", nested, trips),
    ("And a blue one, plain", plain, pd.concat([trips, blue])),
    ("In a nest for the ground", nested, pd.concat([trips, blue])),
    ("In a nest for buses", painted, pd.concat([trips, blue])),
]:
    found = fit.shares(offered)
    shares = zip(found["alternatives"], found["shares"], strict=True)
    print(f"{title}:", ", ".join(f"{name} {share:.0%}" for name, share in shares))
