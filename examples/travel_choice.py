"""A choice among ways to travel, and what the model makes of a second, identical bus."""

import pandas as pd
from shared import REFERENCE

import oddsfit

trips = pd.read_csv(REFERENCE / "travel_mode.csv")
options = {"family": "conditional", "strata": "individual", "alternative": "mode"}
fit = oddsfit.fit("choice ~ mode + wait + gcost", trips, iia_test="air", **options)
print(f"A minute of waiting is worth {fit.ratio('wait', 'gcost')['estimate']:.1f} in cost")


def shares(offered: pd.DataFrame) -> str:
    chances = offered.assign(chance=fit.predict(offered)).groupby("mode").chance.sum()
    return ", ".join(f"{mode} {share:.0%}" for mode, share in (chances / chances.sum()).items())


print("With a red bus:", shares(trips))
print("And a blue one:", shares(pd.concat([trips, trips[trips["mode"] == "bus"]])))
print(f"Independence of the air alternative: p = {fit.to_dict()['iia_test']['p_value']:.0e}")
