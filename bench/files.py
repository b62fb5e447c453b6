"""Times the CSV reader beside pyarrow's on one thread, and a whole job on 1 and 10 million rows."""

import re
import subprocess
import time

import numpy as np
import pyarrow as pa
from common import ROOT, measure, workspace
from pyarrow import csv

COLUMNS = 10


def write_csv(name: str, rows: int, decimals: int | None) -> None:
    values = 100 * np.random.default_rng(1).random((COLUMNS, rows))
    values = values if decimals is None else values.round(decimals)
    csv.write_csv(pa.table({f"x{j}": column for j, column in enumerate(values)}), name)


def beside_pyarrow(digits: int) -> None:
    """The Go benchmark reads a table of the same shape and spelling."""
    write_csv("numbers.csv", 200_000, 4 if digits == 6 else None)
    benchmark = f"go test ./internal/table -run ^$ -bench ReadCSV/digits={digits} -cpu 1 -benchtime 3x -count 7"
    ours = max(
        map(float, re.findall(r"([\d.]+) MB/s", subprocess.check_output(benchmark.split(), cwd=ROOT, text=True)))
    )
    theirs = 0.0
    for _ in range(7):
        start = time.perf_counter()
        for _ in range(3):
            csv.read_csv("numbers.csv", csv.ReadOptions(use_threads=False))
        theirs = max(theirs, 3 * pa.OSFile("numbers.csv").size() / (time.perf_counter() - start) / 1e6)
    print(f"CSV, {digits} digits: {ours:.0f} MB/s, {ours / theirs:.2f}x pyarrow ({theirs:.0f} MB/s)")


def growth(rows: int) -> None:
    write_csv("numbers.csv", rows, 4)
    fit = measure("fit ols --samples numbers.csv --target x0 --out m.kfm")
    apply = measure("apply m.kfm --queries numbers.csv")
    print(f"{rows:,} rows: as samples {fit[0]:.1f} s, {fit[1]:.0f} MB; as queries {apply[0]:.1f} s, {apply[1]:.0f} MB")


if __name__ == "__main__":
    with workspace():
        beside_pyarrow(6)
        beside_pyarrow(17)
        growth(1_000_000)
        growth(10_000_000)
