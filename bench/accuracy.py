"""Usage: accuracy.py FOLDER

Compares LWLR without settings to tuned LightGBM, each on one core. The folder has a NAME_train.csv.gz and a
NAME_test.csv.gz for each table, with the target in the column y.
"""

import io
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from common import Array, workspace

FIXED = {"learning_rate": 0.05, "feature_fraction": 0.7, "bagging_fraction": 0.8, "bagging_freq": 1}
QUIET = {"objective": "l2", "num_threads": 1, "seed": 0, "verbose": -1}


def rmse(predictions: Array, y: Array) -> float:
    return float(np.sqrt(np.mean(np.square(predictions - y))))


def boost(table: Array, samples: int) -> Array:
    """Learns from the first rows, and predicts the others."""
    x = table.drop(columns="y")
    x = x.astype(dict.fromkeys(x.select_dtypes(exclude="number"), "category"))
    x.columns = range(x.shape[1])
    y, best = table.y[:samples], (np.inf, 0, FIXED)
    for leaves, leaf_rows in (4, 3), (4, 15), (24, 3), (24, 15):
        settings = FIXED | {"num_leaves": leaves, "min_data_in_leaf": leaf_rows}
        stop = lightgbm.early_stopping(40, verbose=False)
        folds = lightgbm.cv(
            QUIET | settings, lightgbm.Dataset(x[:samples], y), 1500, stratified=False, callbacks=[stop]
        )
        errors = folds["valid l2-mean"]
        if errors[-1] < best[0]:
            best = errors[-1], len(errors), settings
    return lightgbm.train(QUIET | best[2], lightgbm.Dataset(x[:samples], y), best[1]).predict(x[samples:])


def compare(train: Path, test: Path) -> dict[str, float]:
    samples, queries = (pd.read_csv(path, keep_default_na=False, na_values="") for path in (train, test))
    line = ["./kernflow", "run", "lwlr", "--samples", str(train), "--queries", str(test), "--target", "y"]
    start = time.perf_counter()
    done = subprocess.run([*line, "--interval", "0.95"], capture_output=True, text=True, check=True)
    between = time.perf_counter()
    theirs = rmse(boost(pd.concat([samples, queries]), len(samples)), queries.y)
    their_seconds = time.perf_counter() - between
    results = pd.read_csv(io.StringIO(done.stdout))
    ours = rmse(results.prediction.fillna(samples.y.mean()), queries.y)
    promised = float(re.findall(r"tuning .* RMSE (\S+),", done.stderr)[0])
    return {
        "samples": len(samples),
        "features": samples.shape[1] - 1,
        "rmse": ours,
        "lightgbm": theirs,
        "ratio": ours / theirs,
        "promise off by": abs(promised / ours - 1),
        "inside": queries.y.between(results.lower, results.upper).mean(),
        "seconds": between - start,
        "its seconds": their_seconds,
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
