"""A text filter: whether an artwork is recent, from the words that describe it."""

import pandas as pd
from shared import REFERENCE

import oddsfit

works = pd.read_csv(REFERENCE / "tate_text.csv").dropna().sample(frac=1, random_state=0)
train, test = works[:3000], works[3000:]

formula = "since_2000 ~ text(medium) + text(title)"
fit = oddsfit.fit(formula, train, penalty="cv", cv_folds=5, l1_ratio=1, standardize=False)
words = fit.to_frame()[1:].sort_values("estimate")
# Words that always occur together can share a weight in many ways, so their count is not unique.
count, auc = round(len(words), -1), fit.evaluate(test)["auc"]
print(f"It keeps about {count} words, and has an AUC of {auc:.2f}")
print("The strongest sign of a recent work:", words.iloc[-1, 0])
