"""The credit data, and ways to read a scorecard as its user would."""

import io

import numpy as np
import pandas as pd
from support import read

CREDIT = read("credit")
BAD = (CREDIT.Status == "bad").to_numpy()


def printed(card, frame):
    """For each variable, its printed lines, each with the rows that a reader would put in it."""
    lines = pd.read_csv(io.StringIO(card.to_csv()), keep_default_na=False)[1:]
    for name, own in lines.groupby("variable", sort=False):
        x, found = frame[name], []
        special = [float(text.split()[2]) for text in own.bin if "special" in text]
        for line in own.itertuples():
            words = line.bin.lstrip("'").split()
            if line.bin == "(missing)":
                rows = x.isna()
            elif "special" in line.bin:
                rows = x == float(words[2])
            elif "x" in words:
                low = float(words[0] if "≤" in words else words[2] if "≥" in words else "-inf")
                high = float(words[-1] if "<" in words else "inf")
                rows = (x >= low) & (x < high) & ~x.isin(special)
            else:
                rows = x.isin(line.bin.split(", "))
            found.append((line, rows.to_numpy()))
        yield name, found


def variables(card):
    return {each["name"]: each for each in card.to_dict()["variables"]}


def groups(card, name):
    """The labels of each bin of a variable."""
    return [b["holds"]["levels"] for b in variables(card)[name]["bins"] if "levels" in b["holds"]]


def reasons(card):
    return card.to_dict()["left_out_reasons"]


def evidence(card, frame):
    return pd.DataFrame(
        {n: sum(b.woe * rows for b, rows in own) for n, own in printed(card, frame)}
    )


def with_noise(frame, seed, levels=80):
    rng = np.random.default_rng(seed)
    labels = [f"L{level}" for level in rng.integers(levels, size=len(frame))]
    return frame.assign(number=rng.normal(size=len(frame)), label=labels)


def with_rates(rates, size=400):
    """Levels A, B and so on, of which each has `size` rows and exactly its rate of events."""
    x = np.repeat([chr(65 + level) for level in range(len(rates))], size)
    y = np.concatenate([np.arange(size) < round(rate * size) for rate in rates])
    return pd.DataFrame({"x": x, "y": y.astype(int)})
