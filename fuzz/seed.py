"""Writes a first corpus for each target, from the tests' data and saved models."""

import gzip
import shutil
from pathlib import Path

import pandas as pd

HERE = Path(__file__).parent
TESTS = HERE.parent / "tests"
table, lines, formula, model = folders = [
    HERE / "corpus" / name for name in ("table", "lines", "formula", "model")
]
for folder in folders:
    folder.mkdir(parents=True, exist_ok=True)

frame = pd.read_csv(TESTS / "reference/data/birthwt.csv")[["low", "age", "race"]][::8]
frame.to_csv(table / "plain")
frame.assign(age=frame.age / 7).to_csv(table / "german", sep=";", decimal=",", quoting=2)
frame.to_csv(table / "wide", sep="\t", encoding="utf-16", lineterminator="\r\n")
(table / "gzip").write_bytes(gzip.compress((table / "plain").read_bytes()))
frame.to_parquet(table / "parquet", compression=None)
frame.astype({"race": "category"}).to_feather(table / "ipc", compression="uncompressed")
frame.to_excel(table / "book.xlsx")

(lines / "vw").write_text("1 2 'tag|a:0.5 x y:3 |b z\n-1 |a x\n")
(lines / "libsvm").write_text("1 qid:3 1:0.5 7:2 # note\n0 2:1e-3\n")
for at, text in enumerate(
    [
        'low ~ ns(age, 2) + poly(lwt, degree=2) * C(race, ref="white") - 1',
        'I(age > 9 & !(smoke == "no")) ~ (. - low)^2 + offset(log1p(`lwt`))',
        "cbind(ptl, age) ~ text(race) + scale(lwt) / smoke + I(-age^2 / 3):exp(low)",
    ]
):
    (formula / str(at)).write_text(text)
for file in TESTS.glob("models/*/*.json"):
    shutil.copy(file, model / f"{file.parent.name}-{file.name}")
