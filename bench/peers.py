"""The programs that kernflow is compared with, each in the fastest form that we know.

A peer prepares, and returns a function that answers queries. A slow one answers only the first of them.
"""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from common import Array
from scipy.spatial import cKDTree
from sklearn.decomposition import KernelPCA
from statsmodels.nonparametric.kernel_regression import KernelReg
from statsmodels.nonparametric.smoothers_lowess import lowess


@dataclass
class Task:
    x: Array
    y: Array
    queries: Array
    # The bandwidth, neighbours, span or gamma.
    width: float
    components: int


Answer = Callable[[], Array]
Peer = Callable[[Task], Answer]


def kernel_reg(t: Task) -> Answer:
    features = t.x.shape[1]
    model = KernelReg(t.y, t.x, var_type="c" * features, reg_type="ll", bw=[t.width] * features)
    return lambda: model.fit(t.queries[:60])[0]


def with_ones(x: Array) -> Array:
    return np.concatenate([np.ones((*x.shape[:-1], 1)), x], axis=-1)


def blocked_numpy(t: Task) -> Answer:
    """Gets all weighted moments of 256 queries from matrix products that fit in cache."""
    centre = t.x.mean(axis=0)
    design, at = with_ones(t.x - centre), with_ones(t.queries[:2048] - centre)
    terms = design.shape[1]
    row, column = np.triu_indices(terms)
    products = np.c_[design[:, row] * design[:, column], design * t.y[:, None]]
    # A query's own squared length scales all of its weights alike, so it is left out.
    exponents = np.c_[-np.square(design[:, 1:]).sum(axis=1) / 2, design[:, 1:]] / t.width**2

    def block(queries: Array) -> Array:
        moments = np.zeros((len(queries), products.shape[1]))
        for start in range(0, len(design), 256):
            weights = queries @ exponents[start : start + 256].T
            moments += np.exp(weights, out=weights) @ products[start : start + 256]
        normal = np.empty((len(queries), terms, terms))
        normal[:, row, column] = normal[:, column, row] = moments[:, : len(row)]
        return (np.linalg.solve(normal, moments[:, len(row) :, None])[..., 0] * queries).sum(axis=1)

    return lambda: np.concatenate([block(at[start : start + 256]) for start in range(0, len(at), 256)])


def intercept(offsets: Array, weights: Array, y: Array) -> Array:
    design = with_ones(offsets)
    weighted = (design * weights[..., None]).swapaxes(-1, -2)
    return np.linalg.solve(weighted @ design, weighted @ y[..., None])[..., 0, 0]


def scipy_ball(t: Task) -> Answer:
    tree = cKDTree(t.x)

    def one(query: Array) -> Array:
        near = np.asarray(tree.query_ball_point(query, 7.5 * t.width, return_sorted=False))
        offsets = t.x[near] - query
        return intercept(offsets, np.exp(np.einsum("ij,ij->i", offsets, offsets) / (-2 * t.width**2)), t.y[near])

    return lambda: np.array([one(query) for query in t.queries[:150]])


def scipy_neighbors(t: Task) -> Answer:
    tree, queries = cKDTree(t.x), t.queries[:2000]

    def answer() -> Array:
        distances, near = tree.query(queries, int(t.width))
        return intercept(t.x[near] - queries[:, None], (1 - (distances / distances[:, -1:]) ** 3) ** 3, t.y[near])

    return answer


def statsmodels_lowess(t: Task) -> Answer:
    return lambda: lowess(t.y, t.x[:, 0], frac=t.width, it=0, xvals=t.queries[:500, 0])


def least_squares(t: Task) -> Answer:
    coefficients = np.linalg.lstsq(with_ones(t.x), t.y)[0]
    return lambda: coefficients[0] + t.queries @ coefficients[1:]


def in_r(t: Task, fit: str) -> Answer:
    """Runs R as a process, so its time includes starting up and reading binary files, as kernflow's does."""
    np.c_[t.x, t.y].T.tofile("samples.bin")
    t.queries.T.tofile("queries.bin")
    script = f"""
        load <- function(f, k) as.data.frame(matrix(readBin(f, "double", file.size(f) / 8), ncol = k))
        d <- load("samples.bin", {t.x.shape[1] + 1}); names(d)[ncol(d)] <- "y"
        writeBin(as.vector(predict({fit}, load("queries.bin", {t.x.shape[1]}))), "answers.bin")"""

    def answer() -> Array:
        subprocess.run([Path(sys.executable).with_name("Rscript"), "-e", script], check=True)
        return np.fromfile("answers.bin")

    return answer


def locfit(t: Task) -> Answer:
    """Interpolates between local fits. Its Gaussian kernel is 2.5 times narrower than ours."""
    model = f"y ~ lp(V1, V2, h = {2.5 * t.width}, deg = 1), data = d, kern = 'gauss', maxk = 10000"
    return in_r(t, f"{{ suppressMessages(library(locfit)); locfit({model}) }}")


def loess(surface: str) -> Peer:
    return lambda t: in_r(
        t, f"loess(y ~ V1, d, span = {t.width}, degree = 1, surface = '{surface}', statistics = 'none')"
    )


def kernel_pca(solver: str) -> Peer:
    def peer(t: Task) -> Answer:
        model = KernelPCA(t.components, kernel="rbf", gamma=t.width, eigen_solver=solver, random_state=0).fit(t.x)
        starts = range(0, min(len(t.queries), 20_480), 128)
        return lambda: np.concatenate([model.transform(t.queries[start : start + 128])[:, 0] for start in starts])

    return peer
