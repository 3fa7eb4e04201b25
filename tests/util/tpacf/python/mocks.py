"""Points to count, and a brute force that shares no code with the module."""

import numpy as np

import tpacf


def survey(rng, size, ra=(150, 170), distance=(900, 1100), **more):
    """Uniform points in a wedge."""
    return tpacf.Catalog(
        ra=rng.uniform(*ra, size), dec=np.degrees(np.arcsin(rng.uniform(0, 0.3, size))),
        distance=rng.uniform(*np.power(distance, 3.0), size) ** (1 / 3), **more,
    )


def brute_force(a, b, mode, edges, edges2=None, box=None, los=None):
    """The numbers and weights of pairs. Near an edge it may round otherwise than the module."""
    other = a if b is None else b
    i, j = np.triu_indices(len(a), 1) if b is None else np.indices((len(a), len(b))).reshape(2, -1)
    one, two = a.xyz[i], other.xyz[j]
    step = one - two
    if box is not None:
        step -= np.round(step / box) * box
    los = los or ("midpoint" if box is None else "z")
    sight = one + two if los == "midpoint" else np.eye(3)[["xyz".index(los)]]
    s = np.linalg.norm(step, axis=1)
    pi = np.abs((step * sight).sum(axis=1)) / np.linalg.norm(sight, axis=1)
    theta = np.arctan2(np.linalg.norm(np.cross(one, two), axis=1), (one * two).sum(axis=1))
    values = {"theta": [np.degrees(theta)], "s": [s], "smu": [s, pi / s],
              "rppi": [np.sqrt(s**2 - pi**2), pi]}[mode]
    weights = [np.ones(len(c)) if c.weights is None else c.weights for c in (a, other)]
    bins = [edges, edges2][:len(values)]
    return (np.histogramdd(values, bins)[0],
            np.histogramdd(values, bins, weights=weights[0][i] * weights[1][j])[0])
