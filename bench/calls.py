"""Times cheap and small jobs, where all but the arithmetic decides, beside what people use for them.

One core, best of five. A command is timed as a whole process, and Python only inside its calls.
"""

import os

os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", POLARS_MAX_THREADS="1")

import warnings  # noqa: E402
from collections.abc import Callable  # noqa: E402
from typing import Any  # noqa: E402

import lightgbm  # noqa: E402
import numpy as np  # noqa: E402
import polars as pl  # noqa: E402
from common import python_package, run, timed, uniform, workspace  # noqa: E402
from sklearn.decomposition import KernelPCA  # noqa: E402
from sklearn.linear_model import LinearRegression  # noqa: E402
from statsmodels.nonparametric.kernel_regression import KernelReg  # noqa: E402
from statsmodels.nonparametric.smoothers_lowess import lowess  # noqa: E402

Job = Callable[[], object]
# The package and its estimators have no types here.
Untyped = Any


def compare(name: str, ours: Job, peer: str, theirs: Job) -> None:
    own, other = np.min([(timed(ours), timed(theirs)) for _ in range(5)], axis=0)
    print(f"{name}: {1000 * own:.3g} ms, {other / own:.2g}x {peer}", flush=True)


def ols_file(kind: str) -> None:
    x, y = uniform(1, 1_000_000, 8)
    read, write = getattr(pl, f"read_{kind}"), getattr(pl.DataFrame, f"write_{kind}")
    write(pl.DataFrame(x).with_columns(y=y), f"samples.{kind}")

    def theirs() -> None:
        table = read(f"samples.{kind}").to_numpy()
        design = np.c_[np.ones(len(table)), table[:, :-1]]
        write(pl.DataFrame({"prediction": design @ np.linalg.lstsq(design, table[:, -1])[0]}), f"theirs.{kind}")

    line = f"run ols --samples samples.{kind} --target y --keep none --out ours.{kind}"
    compare(f"OLS, a million rows of {kind}", lambda: run(line), "Polars and NumPy", theirs)


def regression(name: str, rows: int, features: int, ours: Untyped, peer: str, theirs: Callable[..., object]) -> None:
    x, y = uniform(1, rows, features)
    compare(f"{name}, {rows:,} x {features}", lambda: ours.fit(x, y).predict(x), peer, lambda: theirs(x, y))


def one_row(kernflow: Untyped) -> None:
    x, y = uniform(1, 5000, 8)
    ours, theirs = kernflow.LWLR().fit(x, y), lightgbm.LGBMRegressor(verbose=-1, n_jobs=1).fit(x, y)
    rows = np.split(x[:1000], 1000)
    compare(
        "1,000 calls of one row", lambda: [*map(ours.predict, rows)], "LightGBM", lambda: [*map(theirs.predict, rows)]
    )


def kpca(kernflow: Untyped, rows: int, features: int, components: int, solver: str) -> None:
    x, gamma = uniform(1, rows, features)[0], 2 / features
    ours = kernflow.KPCA(components, gamma=gamma, scale="none")
    theirs = KernelPCA(components, kernel="rbf", gamma=gamma, eigen_solver=solver)
    name, peer = f"KPCA, {rows:,} x {features:,}", f"scikit-learn, {solver}"
    compare(name, lambda: ours.fit(x).transform(x), peer, lambda: theirs.fit(x).transform(x))


def main(kernflow: Untyped) -> None:
    ols_file("csv")
    ols_file("parquet")
    for rows in 200, 1_000_000:
        regression("OLS", rows, 8, kernflow.OLS(), "scikit-learn", lambda x, y: LinearRegression().fit(x, y).predict(x))
    given = kernflow.LWLR(bandwidth=0.05, scale="none")
    regression("LWLR", 200, 1, given, "statsmodels", lambda x, y: KernelReg(y, x, "c", bw=[0.05]).fit(x))
    regression("Tuned LWLR", 200, 1, kernflow.LWLR(), "statsmodels", lambda x, y: KernelReg(y, x, "c").fit(x))
    x, y = uniform(1, 20_000, 1)
    compare(
        "lowess, 20,000", lambda: kernflow.lowess(x[:, 0], y), "statsmodels", lambda: lowess(y, x[:, 0], delta=0.01)
    )
    one_row(kernflow)
    kpca(kernflow, 100, 20_000, 5, "dense")
    for solver in "arpack", "randomized":
        kpca(kernflow, 1500, 1000, 50, solver)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with workspace():
        main(python_package())
