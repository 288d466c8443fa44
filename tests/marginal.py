"""Grouped data, and a mixed model's likelihood from first principles."""

import numpy as np
import pandas as pd
from scipy.special import expit, log_ndtr, logsumexp, ndtr

CDF = {"logit": expit, "probit": ndtr, "cloglog": lambda z: -np.expm1(-np.exp(np.minimum(z, 30)))}
GRID = np.linspace(-7, 7, 141)
LOG_WEIGHTS = -(GRID**2) / 2 - logsumexp(-(GRID**2) / 2)


def grouped(seed=0, groups=60, size=6, sd=1.2, slope=0.6):
    """People within sites, with an intercept and a slope of their own, seen by crossed raters."""
    rng, rows = np.random.default_rng(seed), groups * size
    frame = pd.DataFrame({"id": np.arange(rows) // size, "x": rng.normal(size=rows)})
    frame["site"], frame["rater"] = "s" + (frame.id // 5).astype(str), rng.integers(8, size=rows)
    frame["f"], frame["w"] = rng.choice(["p", "q", "r"], rows), rng.integers(1, 4, rows)
    frame["arm"], frame["shift"] = frame.id % 2, rng.normal(size=rows) / 3
    own = rng.normal(size=(3, groups))
    score = 0.7 * frame.x + 0.5 * frame.arm - 0.3 + frame["shift"] + 0.7 * own[2][frame.id // 5]
    score += sd * own[0][frame.id] + slope * own[1][frame.id] * frame.x
    latent = score + 0.6 * rng.normal(size=8)[frame.rater] + rng.logistic(size=rows)
    return frame.assign(y=(latent > 0).astype(int), grade=np.digitize(latent, [-1.5, 0, 1.2]))


def row_logs(eta, levels, cuts, link):
    """ln P(level) of each row, along the first axis of `eta`. Without cuts, the model is binary."""
    levels = np.asarray(levels).reshape(-1, *[1] * (eta.ndim - 1))
    if len(cuts):
        edges = np.array([-np.inf, *cuts, np.inf])
        chances = CDF[link](edges[levels + 1] - eta) - CDF[link](edges[levels] - eta)
        return np.log(np.maximum(chances, 1e-300))
    if link == "probit":
        return log_ndtr(np.where(levels, eta, -eta))
    return np.log(np.maximum(np.where(levels, CDF[link](eta), 1 - CDF[link](eta)), 1e-300))


def by_group(values, groups):
    codes = pd.factorize(groups)[0]
    totals = np.zeros((codes.max() + 1, *values.shape[1:]))
    np.add.at(totals, codes, values)
    return totals


def on_a_grid(logs_at, eta, z, root, groups):
    """The log-likelihood with one grouping, whose effects on the columns z are root @ u."""
    size, step = len(root), len(root)
    points = np.reshape(np.meshgrid(*[GRID[::step]] * size), (size, -1))
    weights = -(points**2).sum(0) / 2
    totals = by_group(logs_at(eta[:, None] + z @ root @ points), groups)
    return logsumexp(totals + weights - logsumexp(weights), axis=1).sum()


def nested(logs_at, eta, deviations, groupings, step=4):
    """The log-likelihood with nested intercepts, the innermost first."""
    points, weights = GRID[::step], LOG_WEIGHTS[::step] - logsumexp(LOG_WEIGHTS[::step])
    for deviation in deviations[::-1]:
        eta = eta[..., None] + deviation * points
    totals, firsts = logs_at(eta), np.arange(len(eta))
    for groups in groupings:
        own = pd.Series(np.asarray(groups)[firsts])
        totals = logsumexp(by_group(totals, own) + weights, axis=-1)
        firsts = firsts[~own.duplicated()]
    return totals.sum()


def laplace(logs_at, eta, loadings):
    """Laplace's approximation, where standard normal effects u add loadings @ u."""

    def derivatives(u, h=2e-3):
        f = logs_at((eta + loadings @ u)[:, None] + h * np.arange(-2, 3))
        return f[:, 2], f @ [1, -8, 0, 8, -1] / (12 * h), f @ [1, -16, 30, -16, 1] / (12 * h * h)

    u = np.zeros(loadings.shape[1])
    for _ in range(60):
        logs, first, second = derivatives(u)
        hessian = np.eye(len(u)) + loadings.T * second @ loadings
        step = np.linalg.solve(hessian, loadings.T @ first - u)
        if np.abs(step).max() < 1e-9:
            break
        u += step / max(1, np.abs(loadings @ step).max())
    return logs.sum() - u @ u / 2 - np.linalg.slogdet(hessian)[1] / 2


def curvature(function, at, h=5e-3):
    """The gradient and the Hessian, by central differences."""
    steps = h * np.eye(len(at))
    ahead, behind = (np.array([function(at + sign * step) for step in steps]) for sign in (1, -1))
    second = ahead + behind - 2 * (middle := function(at))
    hessian = np.diag(second)
    for i, j in zip(*np.tril_indices(len(at), -1), strict=True):
        both = function(at + steps[i] + steps[j]) + function(at - steps[i] - steps[j]) - 2 * middle
        hessian[i, j] = hessian[j, i] = (both - second[i] - second[j]) / 2
    return (ahead - behind) / (2 * h), hessian / h**2
