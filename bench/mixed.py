"""The coverage of mixed models' intervals, and how their cost grows.

mixed.py coverage [--samples COUNT]    a slope within groups and one between them, by both integrals
mixed.py few-groups [--samples COUNT]  how often a term between few groups is wrongly significant
mixed.py growth                        time and memory for ten times the groups
"""

import argparse
import resource
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product

import numpy as np

import oddsfit

SLOPES = {"within": 0.5, "between": 0.5}


def sample(seed, groups, size, sd, slopes=SLOPES):
    rng, g = np.random.default_rng(seed), np.arange(groups * size) // size
    table = {"g": g, "within": rng.normal(size=len(g)), "between": g % 2}
    score = sum(slope * table[name] for name, slope in slopes.items()) - 0.5
    return table | {"y": score + sd * rng.normal(size=groups)[g] + rng.logistic(size=len(g)) > 0}


def terms(table, **options):
    fit = oddsfit.fit("y ~ within + between + (1 | g)", table, threads=1, **options)
    return fit.to_dict()["terms"][1:]


def covered(size, sd, seed):
    table = sample([seed, size, int(10 * sd)], 200, size, sd)
    found = terms(table) + terms(table, quadrature=1)
    return [term["ci"][0] < SLOPES[term["name"]] < term["ci"][1] for term in found]


def coverage(samples):
    print("| Rows a group | Deviation | Within | Between | Laplace, within | Laplace, between |")
    for size, sd in product((2, 5, 20), (0.5, 1, 2, 3)):
        with ThreadPoolExecutor() as pool:
            shares = np.mean([*pool.map(partial(covered, size, sd), range(samples))], axis=0)
        print(f"| {size} | {sd} |", *(f"{share:.1%} |" for share in shares), flush=True)


def few_groups(samples):
    print("| Groups of 30 | Rejected at 5% | By the normal distribution |")
    for groups in (6, 10, 20):
        found = [
            terms(sample(seed, groups, 30, 0.7, {"within": 0.5}))[1] for seed in range(samples)
        ]
        shares = np.mean(
            [[term["p_value"] < 0.05, abs(term["z"]) > 1.96] for term in found], axis=0
        )
        print(f"| {groups} |", *(f"{share:.1%} |" for share in shares), flush=True)


def cost(random, groups):
    table = sample(0, groups, 6, 1.5)
    table["outer"] = table["g"] // 20
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    oddsfit.fit(f"y ~ within + between + {random}", table)
    print(
        time.perf_counter() - start,
        (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e3,
    )


def growth():
    for random, groups in (("(1 | g)", 20_000), ("(1 | outer/g)", 2_000)):
        calls = ([sys.executable, __file__, "cost", random, str(n)] for n in (groups, 10 * groups))
        small, large = (
            np.min([np.array(subprocess.check_output(call).split(), float) for _ in range(3)], 0)
            for call in calls
        )
        growths = (large / small).round(1)
        print(f"{random}: {small[0]:.2f} s and {small[1]:.0f} MB, then {growths} times")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["coverage", "few-groups", "growth", "cost"])
    parser.add_argument(
        "model", nargs="*", help="for cost: the random term and the number of groups"
    )
    parser.add_argument("--samples", type=int, default=2000)
    given = parser.parse_args()
    {
        "coverage": partial(coverage, given.samples),
        "few-groups": partial(few_groups, given.samples),
        "growth": growth,
        "cost": lambda: cost(given.model[0], int(given.model[1])),
    }[given.job]()
