"""Simulators of standard normal inputs whose failure probabilities are known, all near 1e-6."""

import numpy as np
from scipy import integrate, stats

tail = stats.norm.sf


def turned(u: np.ndarray) -> np.ndarray:
    """The same points along other axes, so that no boundary lies along an input."""
    size = u.shape[1]
    return u @ np.linalg.qr(np.random.default_rng(size).standard_normal((size, size)))[0]


def paraboloid(size: int, distance: float, bend: float) -> tuple:
    """Fails beyond a surface that bends away from the origin, or round it if `bend` < 0."""

    def fails(u: np.ndarray) -> np.ndarray:
        u = turned(u)
        return u[:, 0] > distance + bend * (u[:, 1:] ** 2).sum(axis=1)

    def density(radius: float) -> float:
        return tail(distance + bend * radius**2) * stats.chi.pdf(radius, size - 1)

    return size, fails, integrate.quad(density, 0, 20, epsabs=0)[0]


CURVE = paraboloid(6, 4.2, 0.2)
# Each is the number of inputs, the simulator and the true probability.
STATES = {
    "plane": paraboloid(10, 4.75, 0),
    "plane-50": paraboloid(50, 4.75, 0),
    "curved": paraboloid(2, 4.6, 0.3),
    "curved-away": paraboloid(10, 4.0, 0.1),
    "curved-round": paraboloid(10, 5.5, -0.05),
    "two-opposite": (10, lambda u: abs(turned(u)[:, 0] - 0.05) > 4.9, tail(4.95) + tail(4.85)),
    "two-apart": (10, lambda u: turned(u)[:, :2].max(axis=1) > 4.9, 1 - (1 - tail(4.9)) ** 2),
    "four": (4, lambda u: abs(turned(u)[:, :2]).max(axis=1) > 5, 1 - (1 - 2 * tail(5)) ** 2),
    "ten": (5, lambda u: abs(turned(u)).max(axis=1) > 5.2, 1 - (1 - 2 * tail(5.2)) ** 5),
    "corner": (6, lambda u: turned(u)[:, :2].min(axis=1) > 3.1, tail(3.1) ** 2),
    "sphere": (10, lambda u: (u**2).sum(axis=1) > 46.9, stats.chi2.sf(46.9, 10)),
    "ball": (3, lambda u: ((u - 3.5) ** 2).sum(axis=1) < 2.25, stats.ncx2.cdf(2.25, 3, 3 * 3.5**2)),
    "plane-and-curve": (
        6,
        lambda u: CURVE[1](u) | (turned(u)[:, 0] < -4.8),
        CURVE[2] + tail(4.8),
    ),
}
