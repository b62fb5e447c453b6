"""Times `kernflow run lwlr --span 0.3` beside R's lowess and loess, on one core, best of three.

kernflow is timed as a whole process, and R only inside its call.
Errors are against a direct fit at some rows, in deviations of the target.
"""

import os
import subprocess
import sys
from pathlib import Path

os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import numpy as np  # noqa: E402
from common import Array, read_table, run, uniform, workspace, write_table  # noqa: E402

SPAN = 0.3
LOESS = "fitted(loess(y ~ x, span = 0.3, degree = {}, normalize = FALSE, statistics = 'none'))"

# Rows, features, degree, further flags, and the calls in R.
JOBS = [
    (1_000_000, 1, 1, "", {"lowess": "lowess(x, y, 0.3, 0)", "loess": LOESS.format(1)}),
    (1_000_000, 1, 1, "--robust 3", {"lowess": "lowess(x, y, 0.3, 3)"}),
    (200_000, 2, 2, "--tolerance 0.001", {"loess": LOESS.format(2)}),
]


def direct(x: Array, y: Array, row: int, degree: int) -> float:
    offsets = x - x[row]
    distances = np.sqrt(np.square(offsets).sum(axis=1))
    width = np.sort(distances)[int(SPAN * len(x) + 1e-5) - 1]
    u = distances / width
    near, roots = offsets[u < 1] / width, (1 - u[u < 1] ** 3) ** 1.5
    products = [near[:, [j]] * near[:, j:] for j in range(x.shape[1])] if degree == 2 else []
    design = np.hstack([np.ones((len(near), 1)), near, *products])
    return float(np.linalg.lstsq(design * roots[:, None], y[u < 1] * roots)[0][0])


def in_r(call: str, x: Array, y: Array) -> tuple[float, Array]:
    np.column_stack([x, y]).tofile("table.bin")
    code = f"""
        table <- matrix(readBin("table.bin", "double", {x.size + len(y)}), {len(y)}, byrow = TRUE)
        x <- table[, -ncol(table)]; y <- table[, ncol(table)]
        cat(min(replicate(3, system.time(fit <<- {call})[["elapsed"]])))
        writeBin(as.vector(if (is.list(fit)) fit$y[rank(x, ties.method = "first")] else fit), "fit.bin")
    """
    seconds = subprocess.check_output([Path(sys.executable).with_name("Rscript"), "-e", code], text=True)
    return float(seconds), np.fromfile("fit.bin")


def compare(rows: int, features: int, degree: int, flags: str, calls: dict[str, str], *, skewed: bool) -> None:
    x, y = uniform(1, rows, features)
    if skewed:  # two clusters with long tails and ties
        x = np.round(1e4 * (np.exp(5 * x) + 200 * (x > 0.7)))
    write_table("samples.arrow", x, y)
    line = f"run lwlr --span {SPAN} --degree {degree} {flags} --scale none --target y"
    line += " --samples samples.arrow --out out.arrow"
    results = {"kernflow": (min(run(line) for _ in range(3)), read_table("out.arrow")["prediction"].to_numpy())}
    results |= {f"R {name}": in_r(call, x, y) for name, call in calls.items()}
    checked = [] if "robust" in flags else [*x.argmin(axis=0), *x.argmax(axis=0), *range(40)]
    exact = [direct(x, y, row, degree) for row in checked]
    for name, (seconds, fit) in results.items():
        error = f", off by {abs(fit[checked] - exact).max() / y.std():.0e}" if checked else ""
        print(f"{rows:,} x {features}{' skewed' * skewed} {flags}: {name} {seconds:.2f} s{error}", flush=True)


if __name__ == "__main__":
    with workspace():
        for job in JOBS:
            compare(*job, skewed=False)
            compare(*job, skewed=True)
