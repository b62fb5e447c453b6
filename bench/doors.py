"""Usage: doors.py [WORD ...]

Times each method and main flag through the command line, Python, the Go package and the bus, at two sizes.
The Go package is the floor, as it only loads the model and answers. Words pick the jobs whose names hold them.
"""

import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from common import ROOT, background, broker, python_package, run, time_job, timed, uniform, workspace

SIZES = 300, 100_000
# A method, its number of features, and its settings.
JOBS: list[tuple[str, int, dict[str, Any]]] = [
    ("ols", 8, {}),
    ("ols", 8, {"interval": 0.9, "slopes": True}),
    ("ols", 8, {"by": "unit"}),
    ("ols", 4, {"lags": "1,2,5"}),
    ("lwlr", 1, {}),
    ("lwlr", 1, {"span": 0.3, "robust": 3}),
    ("lwlr", 1, {"span": 0.3, "band": 0.9}),
    ("lwlr", 2, {}),
    ("lwlr", 2, {"span": 0.3, "tolerance": 0.001}),
    ("lwlr", 2, {"bandwidth": 0.1, "interval": 0.9}),
    ("lwlr", 8, {}),
    ("lwlr", 8, {"interval": 0.9, "quantiles": "0.1,0.5,0.9"}),
    ("lwlr", 8, {"slopes": True, "diagnostics": True}),
    ("lwlr", 4, {"neighbors": 50, "by": "unit"}),
    ("kpca", 8, {"landmarks": 200}),
    ("kpca", 8, {"landmarks": 200, "reconstruct": True}),
    ("monitor", 8, {}),
]


def write(path: str, frame: Any) -> None:  # noqa: ANN401
    table = pa.Table.from_pandas(frame, preserve_index=False)
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table)


def measure(package: Any, rows: int, method: str, features: int, settings: dict[str, Any]) -> dict[str, float]:  # noqa: ANN401
    x, y = uniform(rows, rows, features)
    frame = pd.DataFrame(x).add_prefix("x")
    if "by" in settings:
        frame["unit"] = np.char.add("u", (np.arange(rows) % 5).astype(str))
    predicts = method in ("ols", "lwlr")
    write("queries.arrows", frame)
    write("samples.arrows", frame.assign(y=y) if predicts else frame)
    flags = " ".join(f"--{name}" if value is True else f"--{name} {value}" for name, value in settings.items())
    estimator = getattr(package, "Monitor" if method == "monitor" else method.upper())(**settings)
    seconds = {
        "fit: command": run(f"fit {method} --samples samples.arrows {'--target y' * predicts} {flags} --out m.kfm"),
        "Python ": timed(lambda: estimator.fit(frame, y)),
        "answers: command": run("apply m.kfm --queries queries.arrows --out results.arrow"),
        "Python": timed(lambda: estimator.results(frame)),
    }
    if method != "monitor" and "lags" not in settings:  # the package answers only rows that need no earlier ones
        seconds["Go"] = float(subprocess.check_output(["./answer", "m.kfm", "queries.arrows"]))
    run("model push m m.kfm")
    seconds["bus"] = time_job("job", "queries.arrows")
    run("model rm m")
    return seconds


if __name__ == "__main__":
    with workspace(), broker(), background("worker"):
        subprocess.run(["go", "build", "-o", Path("answer").resolve(), "./bench/answer"], cwd=ROOT, check=True)
        package = python_package()
        for rows in SIZES:
            jobs = {f"{job[0]} {job[1]} {' '.join(job[2])}": job for job in JOBS}
            wanted = [name for name in jobs if all(word in name for word in sys.argv[1:])]
            table = pd.DataFrame({name: measure(package, rows, *jobs[name]) for name in wanted}).T
            print(f"Milliseconds for {rows:,} rows", (1000 * table).to_string(float_format="{:.1f}".format), sep="\n")
