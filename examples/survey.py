"""From NHANES in a SAS transport file to a design-based table of high cholesterol."""

from pathlib import Path

import oddsfit

NHANES = Path(__file__).parent / "data" / "nhanes.xpt.gz"
FORMULA = "HI_CHOL ~ C(RACE) + AGECAT + C(RIAGENDR)"
DESIGN = {"sampling_weights": "WTMEC2YR", "survey_strata": "SDMVSTRA", "cluster": "SDMVPSU"}

fit = oddsfit.fit(FORMULA, NHANES, **DESIGN)
print(*(line for line in str(fit).splitlines() if not line.startswith("Converged")), sep="\n")

race = [term["name"] for term in fit.to_dict()["terms"] if "RACE" in term["name"]]
print("\nThe p-value for race:")
for title, options in {
    "by the whole design": DESIGN,
    "with weights alone": {"sampling_weights": "WTMEC2YR"},
    "among women, as a domain": DESIGN | {"subset": "RIAGENDR == 2"},
}.items():
    formula = FORMULA.removesuffix(" + C(RIAGENDR)") if "subset" in options else FORMULA
    own = oddsfit.fit(formula, NHANES, **options)
    print(f"  {own.contrasts(*race)['joint']['p_value']:.3f} {title}")
