"""Times a binomial fit beside locfit, and a tuned one beside the Gaussian, on one core."""

import os
import subprocess
import sys
from pathlib import Path

os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import numpy as np  # noqa: E402
from common import Array, read_table, run, uniform, workspace, write_table  # noqa: E402

ROWS, SPAN = 20_000, 0.1


def outcomes(seed: int, features: int) -> tuple[Array, Array]:
    x, link = uniform(seed, ROWS, features)
    return x, np.random.default_rng(seed + 100).binomial(1, 1 / (1 + np.exp(-2 * link))).astype(float)


def beside_locfit() -> None:
    x, y = outcomes(1, 1)
    write_table("samples.arrow", x, y)
    np.column_stack([x, y]).tofile("table.bin")
    line = f"run lwlr --family binomial --span {SPAN} --target y --samples samples.arrow --out out.arrow"
    own = min(run(line) for _ in range(3))
    code = f"""
        suppressMessages(library(locfit))
        table <- matrix(readBin("table.bin", "double", {2 * ROWS}), {ROWS}, byrow = TRUE)
        x <- table[, 1]; y <- table[, 2]
        cat(system.time(fit <- locfit(y ~ lp(x, nn = {SPAN}, deg = 1), family = "binomial", ev = dat()))[["elapsed"]])
        writeBin(as.vector(predict(fit)), "fit.bin")
    """
    theirs = float(subprocess.check_output([Path(sys.executable).with_name("Rscript"), "-e", code], text=True))
    gap = abs(read_table("out.arrow")["prediction"].to_numpy() - np.fromfile("fit.bin")).max()
    print(f"span {SPAN}: kernflow {own:.2f} s, locfit {theirs:.2f} s, {theirs / own:.1f} times; apart by {gap:.0e}")


def beside_gaussian(features: int) -> None:
    write_table("samples.arrow", *outcomes(2, features))
    write_table("queries.arrow", uniform(3, 5 * ROWS, features)[0])
    seconds = []
    for family in ("binomial", "gaussian"):
        run(f"fit lwlr --family {family} --target y --samples samples.arrow --out m.kfm")
        seconds.append(min(run("apply m.kfm --queries queries.arrow --out out.arrow") for _ in range(3)))
    print(f"tuned, {features} features: binomial {seconds[0]:.2f} s, Gaussian {seconds[1]:.2f} s", flush=True)


if __name__ == "__main__":
    with workspace():
        beside_locfit()
        for count in (1, 2, 8):
            beside_gaussian(count)
