"""How the time grows with classes, ordered levels, the rows of a stratum and separated levels."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from jobs import coin, numbers, ours, timed

Model = tuple[pd.DataFrame, dict]


def classes(rng: np.random.Generator, count: int) -> Model:
    frame, _ = numbers(rng, 20_000, 5)
    return frame.assign(y=rng.integers(count, size=len(frame))), {"family": "multinomial"}


def ordered_levels(rng: np.random.Generator, count: int) -> Model:
    frame, score = numbers(rng, 20_000, 5)
    ranks = (score + rng.logistic(size=len(frame))).argsort().argsort()
    return frame.assign(y=ranks * count // len(frame)), {"family": "ordinal"}


def rows_in_each_of_five_strata(rng: np.random.Generator, count: int) -> Model:
    frame, score = numbers(rng, 5 * count, 5)
    table = frame.assign(y=coin(rng, score), stratum=frame.index % 5)
    return table, {"family": "conditional", "strata": "stratum"}


def levels_of_a_separated_factor(rng: np.random.Generator, count: int) -> Model:
    frame, score = numbers(rng, 10 * count, 3)
    factor = pd.Categorical(rng.integers(count, size=len(frame)))
    return frame.assign(y=coin(rng, score - 1), g=factor), {}


SIZES = {
    classes: (100, 300),
    ordered_levels: (1_000, 5_000),
    rows_in_each_of_five_strata: (300, 3_000),
    levels_of_a_separated_factor: (300, 1_000),
}


def deviance(table: pd.DataFrame, options: dict) -> float:
    return ours("y ~ .", table, **options)["deviance"]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for make, counts in SIZES.items():
        for count in counts:
            seconds, _ = timed(partial(deviance, *make(np.random.default_rng(0), count)))()
            print(f"{count:6,} {make.__name__.replace('_', ' '):30}{seconds * 1e3:9.1f} ms")
