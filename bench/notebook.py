"""Times the Python package beside statsmodels and R, on one core with the data in memory, or simulates the band.

Install the package into the peers first: bench/.peers/bin/pip install ./python
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import kernflow
import numpy as np
from common import Array
from statsmodels.nonparametric.kernel_regression import KernelReg

ROUNDS = 5


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def small_table(rng: np.random.Generator) -> None:
    x = rng.uniform(0, 6, (200, 1))
    y = np.sin(x[:, 0]) + rng.normal(0, 0.2, 200)
    pairs: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
        "given width": (
            lambda: kernflow.LWLR(bandwidth=0.3, scale="none").fit(x, y).predict(x),
            lambda: KernelReg(y, x, "c", bw=[0.3]).fit(x),
        ),
        "chosen width": (lambda: kernflow.LWLR().fit(x, y).predict(x), lambda: KernelReg(y, x, "c").fit(x)),
    }
    for name, jobs in pairs.items():
        ours, theirs = np.min([[seconds(job) for job in jobs] for _ in range(ROUNDS)], axis=0)
        print(f"200 rows, {name}: {1000 * ours:.1f} ms, KernelReg {1000 * theirs:.1f} ms", flush=True)


def million_points(rng: np.random.Generator, robust: int) -> None:
    x = rng.uniform(0, 6, 1_000_000)
    y = np.sin(x) + rng.normal(0, 0.2, len(x))
    script = (
        f"x <- runif(1e6, 0, 6); y <- sin(x) + rnorm(1e6, 0, 0.2); cat(system.time(lowess(x, y, 0.3, {robust}))[3])"
    )
    in_r = [str(Path(sys.executable).with_name("Rscript")), "-e", script]
    times = [
        (seconds(lambda: kernflow.lowess(x, y, 0.3, robust)), float(subprocess.check_output(in_r)))
        for _ in range(ROUNDS)
    ]
    ours, theirs = np.min(times, axis=0)
    print(f"lowess of a million points, {robust} robust rounds: {ours:.2f} s, R {theirs:.2f} s", flush=True)


def band(rng: np.random.Generator) -> None:
    truths: dict[str, tuple[int, Callable[[Array], Array]]] = {
        "sine": (1, lambda x: np.sin(6 * x[:, 0])),
        "bump": (1, lambda x: x[:, 0] + np.exp(-80 * (x[:, 0] - 0.5) ** 2)),
        "waves": (1, lambda x: np.sin(20 * x[:, 0])),
        "gentle": (1, lambda x: 0.3 * np.sin(3 * x[:, 0]) ** 2),
        "line": (1, lambda x: 2 * x[:, 0]),
        "surface": (2, lambda x: np.sin(4 * x[:, 0]) * np.cos(3 * x[:, 1])),
    }
    for name, (features, truth) in truths.items():
        for rows, runs in ((100, 300), (400, 200), (2000, 100)):
            held = []
            for _ in range(runs):
                x, along = rng.random((rows, features)), rng.random((200, features))
                # The band does not depend on the span, which only spares a second tuning.
                model = kernflow.LWLR(band=0.95, span=0.5).fit(x, truth(x) + rng.normal(0, 0.3, rows))
                results = model.results(along)
                held.append(np.mean((results.band_lower <= truth(along)) & (truth(along) <= results.band_upper)))
            print(f"band, {name}, {rows} rows: {np.mean(held):.1%}", flush=True)


if __name__ == "__main__":
    generator = np.random.default_rng(1)
    if sys.argv[1:] == ["band"]:
        band(generator)
    else:
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        small_table(generator)
        million_points(generator, 0)
        million_points(generator, 3)
