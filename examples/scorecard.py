"""A credit scorecard, from applications to points, reasons, a check for drift and SQL."""

import sqlite3

import pandas as pd
from shared import CREDIT

import oddsfit

loans = pd.read_csv(CREDIT)
past, recent = loans[:3000], loans[3000:]
card = oddsfit.scorecard("Status ~ .", past, positive="bad", cuts={"Age": [25, 35, 50]})

income = next(each for each in card.to_dict()["variables"] if each["name"] == "Income")
gap = income["bins"][-1]
print(f"No income given: {gap['events'] / gap['n']:.0%} bad, {gap['points']} points")
print(f"AUC on recent loans: {card.evaluate(recent)['auc']:.3f}")
print(f"Stability index: {card.stability(past, recent)['score']['psi']:.3f}")

scored = pd.DataFrame(card.predict_table(recent))
worst = scored.loc[scored.score.idxmin()]
print(f"Lowest score: {worst.score:.0f}, for {worst.reason_1} and {worst.reason_2}")

database = sqlite3.connect(":memory:")
recent.to_sql("data", database)
print("SQL agrees:", pd.read_sql(card.to_sql(), database).score.equals(scored.score))
