"""Usage: compare.py [WORKLOAD ...]. Times `kernflow run` beside its peers on one core, in turn, best of two.

kernflow is timed as a whole process, from Arrow files to an Arrow file. A Python peer is timed only inside its calls,
and where it answers just the first queries, its time is scaled up.
"""

import os
import sys
import time
import warnings
from dataclasses import dataclass

# Before NumPy loads, so that its BLAS starts one thread.
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)

import numpy as np  # noqa: E402
import peers  # noqa: E402
from common import Array, read_table, run, uniform, workspace, write_table  # noqa: E402


@dataclass
class Workload:
    method: str
    flag: str
    width: float
    samples: int
    features: int
    queries: int
    rivals: dict[str, peers.Peer]
    components: int = 8


BALL: dict[str, peers.Peer] = {"SciPy cKDTree": peers.scipy_ball}
DENSE: dict[str, peers.Peer] = {"statsmodels KernelReg": peers.kernel_reg, "blocked NumPy": peers.blocked_numpy}
SPAN: dict[str, peers.Peer] = {
    "statsmodels lowess": peers.statsmodels_lowess,
    "R loess, direct": peers.loess("direct"),
    "R loess, interpolated": peers.loess("interpolate"),
}


def solvers(*names: str) -> dict[str, peers.Peer]:
    return {f"scikit-learn {name}": peers.kernel_pca(name) for name in names}


WORKLOADS = {
    "dense": Workload("lwlr", "--bandwidth", 0.4, 100_000, 8, 10_000, DENSE),
    "tree": Workload("lwlr", "--bandwidth", 0.04, 1_000_000, 4, 20_000, BALL),
    "neighbors": Workload("lwlr", "--neighbors", 200, 100_000, 8, 30_000, {"SciPy cKDTree": peers.scipy_neighbors}),
    "grid": Workload("lwlr", "--bandwidth", 0.02, 1_000_000, 2, 1_000_000, BALL),
    "span": Workload("lwlr", "--span", 0.3, 20_000, 1, 20_000, SPAN),
    "small": Workload("lwlr", "--bandwidth", 0.1, 200, 1, 200, DENSE),
    "ols": Workload("ols", "", 0, 1_000_000, 8, 1_000_000, {"NumPy lstsq": peers.least_squares}),
    "kpca-fit": Workload("kpca", "--gamma", 1 / 64, 10_000, 32, 256, solvers("arpack", "randomized")),
    "kpca-many": Workload("kpca", "--gamma", 1 / 64, 2000, 32, 256, solvers("dense", "randomized"), components=200),
    "kpca-project": Workload("kpca", "--gamma", 1 / 64, 4000, 32, 250_000, solvers("arpack")),
    "locfit": Workload("lwlr", "--bandwidth", 0.02, 1_000_000, 2, 1_000_000, {"R locfit": peers.locfit}),
}


def draw(w: Workload) -> peers.Task:
    if w.method == "kpca":
        rng, spread = np.random.default_rng(1), np.linspace(1.5, 0.3, w.features)
        x, queries = (rng.standard_normal((rows, w.features)) * spread for rows in (w.samples, w.queries))
        return peers.Task(x, None, queries, w.width, w.components)
    return peers.Task(*uniform(1, w.samples, w.features), uniform(2, w.queries, w.features)[0], w.width, 0)


def time_peer(peer: peers.Peer, task: peers.Task) -> tuple[float, Array]:
    start = time.perf_counter()
    answer = peer(task)
    ready = time.perf_counter()
    answers = answer()
    return ready - start + (time.perf_counter() - ready) * len(task.queries) / len(answers), answers


def compare(name: str, w: Workload) -> None:
    task = draw(w)
    write_table("samples.arrow", task.x, task.y)
    write_table("queries.arrow", task.queries)
    flags, column = (f"--components {w.components}", "pc1") if w.method == "kpca" else ("--target y", "prediction")
    flags += f" {w.flag} {w.width}" if w.flag else ""
    line = f"run {w.method} {flags} --scale none --samples samples.arrow --queries queries.arrow --out out.arrow"
    rounds = [(run(line), {label: time_peer(peer, task) for label, peer in w.rivals.items()}) for _ in range(2)]
    ours, got = min(seconds for seconds, _ in rounds), read_table("out.arrow")[column].to_numpy()
    if len(got) != w.queries:
        raise RuntimeError(f"{name} lost rows")
    for label in w.rivals:
        theirs, answers = min((results[label] for _, results in rounds), key=lambda result: result[0])
        # An interpolating peer gives no answer outside its samples.
        gap = np.nanmax(abs(got[: len(answers)] - answers))
        print(f"{name}: {ours:.3g} s, {theirs / ours:.3g}x {label} ({theirs:.3g} s); differs by {gap:.0e}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    np.ones(4_000_000)  # Once this is freed, glibc reuses large blocks, which spares the peers their page faults.
    with workspace():
        for workload in sys.argv[1:] or WORKLOADS:
            compare(workload, WORKLOADS[workload])
