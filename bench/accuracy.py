"""Usage: accuracy.py FOLDER

Compares LWLR without settings to tuned LightGBM, each on one core. The folder has a NAME_train.csv.gz and a
NAME_test.csv.gz for each table, with the target in the column y.
"""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from common import Array, run, workspace

FIXED = {"feature_fraction": 0.7, "bagging_fraction": 0.8, "bagging_freq": 1}
QUIET = {"objective": "l2", "num_threads": 1, "seed": 0, "verbose": -1}
SHORT_TABLE, TIMED_QUERIES = 4000, 20_000


def rmse(predictions: Array, y: Array) -> float:
    return float(np.sqrt(np.mean(np.square(predictions - y))))


def boost(x: Array, y: Array) -> Array:
    """Chooses the trees' size and number by five folds, or on a long table by its last 15%."""
    if len(y) <= SHORT_TABLE:
        folds, rate, sizes = None, 0.05, [(4, 3), (4, 15), (24, 3), (24, 15)]
    else:
        folds, rate, sizes = [np.split(np.arange(len(y)), [int(0.85 * len(y))])], 0.06, [(15, 10), (127, 10)]
    best = (np.inf, 0, FIXED)
    for leaves, leaf_rows in sizes:
        settings = FIXED | {"learning_rate": rate, "num_leaves": leaves, "min_data_in_leaf": leaf_rows}
        stop = lightgbm.early_stopping(40, verbose=False)
        curves = lightgbm.cv(QUIET | settings, lightgbm.Dataset(x, y), 2000, folds, stratified=False, callbacks=[stop])
        errors = curves["valid l2-mean"]
        if errors[-1] < best[0]:
            best = errors[-1], len(errors), settings
    return lightgbm.train(QUIET | best[2], lightgbm.Dataset(x, y), best[1])


def compare(train: Path, test: Path) -> dict[str, float]:
    samples, tests = (pd.read_csv(path, keep_default_na=False, na_values="") for path in (train, test))
    n = len(samples)
    queries = pd.concat([tests, samples] * 4)[: max(TIMED_QUERIES, len(tests))] if n > SHORT_TABLE else tests
    samples.to_parquet("samples.parquet", index=False)
    queries.drop(columns="y").to_parquet("queries.parquet", index=False)
    fit = "fit lwlr --samples samples.parquet --target y"
    fitting = run(f"{fit} --out plain.kfm")
    answering = run("apply plain.kfm --queries queries.parquet --keep none --out plain.arrow")
    line = f"./kernflow {fit} --interval 0.95 --out intervals.kfm"
    done = subprocess.run(line.split(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=True)
    promised = float(re.findall(r"tuning .* RMSE (\S+),", done.stdout)[0])
    run("apply intervals.kfm --queries queries.parquet --keep none --out intervals.arrow")
    results = pd.read_feather("intervals.arrow")[: len(tests)]

    x = pd.concat([samples, queries]).drop(columns="y")
    x = x.astype(dict.fromkeys(x.select_dtypes(exclude="number"), "category"))
    x.columns = range(x.shape[1])
    start = time.perf_counter()
    trees = boost(x[:n], samples.y)
    between = time.perf_counter()
    predictions = trees.predict(x[n:], num_threads=1)
    end = time.perf_counter()
    ours, theirs = rmse(results.prediction.to_numpy(), tests.y), rmse(predictions[: len(tests)], tests.y)
    return {
        "samples": n,
        "features": x.shape[1],
        "rmse": ours,
        "lightgbm": theirs,
        "ratio": ours / theirs,
        "promise off by": abs(promised / ours - 1),
        "inside": tests.y.between(results.lower, results.upper).mean(),
        "fit": fitting,
        "its fit": between - start,
        "answers": answering,
        "its answers": end - between,
    }


if __name__ == "__main__":
    trains = sorted(Path(sys.argv[1]).resolve().glob("*_train.csv.gz"))
    names = {path.name.removesuffix("_train.csv.gz"): path for path in trains}
    with workspace():
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        rows = {name: compare(path, path.with_name(f"{name}_test.csv.gz")) for name, path in names.items()}
    figures = pd.DataFrame(rows).T.sort_values("ratio")
    print(figures.to_string(float_format="{:.4g}".format), figures.mean().to_string(), sep="\n")
    print("geometric mean of the ratios, none below 0.5:", np.exp(np.log(figures.ratio.clip(lower=0.5)).mean()))
    for job in "fit", "answers":
        print(f"{job}, times as fast:", np.exp(np.log(figures[f"its {job}"] / figures[job]).mean()))
