"""Click prediction on a simulated log, one day at a time."""

import tempfile
from pathlib import Path

import numpy as np

import oddsfit

rng = np.random.default_rng(0)
appeal, taste = rng.normal(size=50) / 2, rng.normal(size=(20, 50))


def write_day(file: Path, rows: int = 100_000) -> Path:
    users, ads = rng.integers(20, size=rows), rng.integers(50, size=rows)
    clicked = appeal[ads] + taste[users, ads] - 2.5 + rng.logistic(size=rows) > 0
    lines = zip(clicked.astype(int), users, ads, strict=True)
    file.write_text("".join(f"{y} |user group{user} |ad ad{ad}\n" for y, user, ad in lines))
    return file


with tempfile.TemporaryDirectory() as folder:
    monday, tuesday, wednesday = (write_day(Path(folder, day)) for day in ("mon", "tue", "wed"))
    for name, cross in {"Users and ads": None, "Crossed": "user:ad"}.items():
        oddsfit.learn(monday, cross=cross, alpha=0.3, checkpoint=Path(folder, "model"))
        model = oddsfit.learn(tuesday, resume=Path(folder, "model"))
        so_far, later = model.to_dict(), model.evaluate(wednesday)
        losses = f"{so_far['progressive_log_loss']:.3f}, next day {later['log_loss']:.3f}"
        print(f"{name}: {so_far['n_nonzero']} features, progressive loss {losses}")
