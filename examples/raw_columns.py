"""From a raw file of wildlife strikes to SQL that scores later years, with no preparation."""

import csv
import gzip
import sqlite3
from pathlib import Path

import oddsfit

DATA = Path(__file__).parent / "data"
PAST, LATER = DATA / "strikes-1990-1996.csv.gz", DATA / "strikes-1997-1999.csv.gz"

fit = oddsfit.fit(
    "I(!is.na(effect)) ~ log1p(height) + ns(speed, 3) + C(ac_mass) + phase_of_flt + species"
    " + operator + I(birds_struck != '1') + C(quarter(date)) + date",
    PAST,
    on_missing="fill",
    min_level_count=100,
    validate="forward",
    time="date",
)
result = fit.to_dict()
print(f"Fitted {result['n']} rows, and dropped {result['n_dropped']}")
for period in result["validation"]["periods"]:
    start, end = (period[side].split()[0] for side in ("from", "to"))
    print(f"  {start} to {end}: AUC {period['auc']:.2f} from {period['n_fitted']} earlier rows")

later = fit.evaluate(LATER)
print(f"Scored {later['n']} later rows, and left {later['n_dropped']}: AUC {later['auc']:.2f}")

drift = fit.stability(LATER)
species = next(shift for shift in drift["variables"] if shift["name"] == "species")
print(f"The score's stability index is {drift['score']['psi']:.3f}")
print(f"There are {species['n_new_levels']} new species, such as {species['new_levels'][0]}")

# The database gets the file's cells as they are, all as text.
database = sqlite3.connect(":memory:")
with gzip.open(LATER, "rt", newline="") as file:
    names, *rows = csv.reader(file)
database.execute(f"CREATE TABLE strikes ({', '.join(f'{name} TEXT' for name in names)})")
database.executemany(f"INSERT INTO strikes VALUES ({', '.join('?' * len(names))})", rows)
database.row_factory = sqlite3.Row
scored = database.execute(fit.to_sql("sqlite", table="strikes", explain=True)).fetchall()
explained = fit.explain(LATER)
agreeing = sum(
    abs(row["probability"] - probability) < 1e-9 and row["reason_1"] == reason
    for row, probability, reason in zip(
        scored, fit.predict(LATER), explained["reason_1"], strict=True
    )
)
print(f"SQLite gives the same probability, to 1e-9, and the same first reason on {agreeing} rows")
riskiest = max(scored, key=lambda row: row["probability"])
print("The riskiest has {probability:.2f}, for {reason_1} and {reason_2}".format_map(riskiest))
