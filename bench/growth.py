"""Usage: growth.py [WORD]. Times each method with each of its main flags at n and 10 n rows, on one core, best of two.

The samples are also the queries. It fails if a job that should be linear grows more than 15 times.
With a word, only the jobs that have it run.
"""

import os
import sys

os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

from common import run, uniform, workspace, write_table  # noqa: E402

LIMIT = 15

# Features, n and flags. Each n is large enough that starting the process counts for little.
LINEAR = [
    (1, 100_000, "lwlr"),
    (2, 100_000, "lwlr"),
    (3, 30_000, "lwlr"),
    (1, 100_000, "lwlr --cv time --interval 0.95"),
    (1, 100_000, "lwlr --span 0.3"),
    (1, 100_000, "lwlr --span 0.3 --degree 2 --slopes"),
    (1, 100_000, "lwlr --span 0.3 --robust 3"),
    (1, 100_000, "lwlr --span 0.3 --weight w"),
    (1, 100_000, "lwlr --span 0.3 --interval 0.95 --diagnostics"),
    (1, 100_000, "lwlr --span 0.3 --kernel epanechnikov"),
    (1, 30_000, "lwlr --span 0.3 --kernel gaussian"),
    (1, 30_000, "lwlr --bandwidth 0.2 --kernel exponential"),
    (1, 100_000, "lwlr --bandwidth 0.2 --kernel tricube --ridge 0.01"),
    (1, 100_000, "lwlr --bandwidth 0.2"),
    (2, 100_000, "lwlr --bandwidth 0.2 --degree 2 --slopes"),
    (2, 50_000, "lwlr --bandwidth 0.2 --interval 0.95 --diagnostics"),
    (2, 50_000, "lwlr --bandwidth 0.2 --robust 3"),
    (3, 20_000, "lwlr --bandwidth 0.3"),
    (3, 10_000, "lwlr --bandwidth 0.3 --interval 0.95"),
    (1, 100_000, "lwlr --neighbors 100"),
    (3, 30_000, "lwlr --neighbors 100 --interval 0.95"),
    (2, 30_000, "lwlr --span 0.3 --window 2000"),
    (2, 50_000, "lwlr --span 0.3 --tolerance 0.001"),
    (2, 50_000, "lwlr --span 0.3 --tolerance 0.001 --robust 3"),
    (3, 30_000, "lwlr --span 0.3 --tolerance 0.01"),
    (3, 300_000, "ols"),
    (3, 300_000, "ols --interval 0.95 --slopes --weight w --window 100000"),
    (3, 20_000, "kpca --landmarks 500"),
    (3, 10_000, "kpca --landmarks 500 --monitor"),
]
FASTER = [
    (2, 4000, "lwlr --span 0.3"),
    (2, 4000, "lwlr --bandwidth 0.5 --kernel tricube"),
    (3, 3000, "lwlr --near x0,x1 --bandwidth 0.2"),
    (8, 3000, "lwlr --bandwidth 1"),
    (3, 1000, "kpca"),
]


def seconds(features: int, rows: int, flags: str) -> float:
    x, y = uniform(1, rows, features)
    write_table("samples.arrow", x, y, w=1 + x[:, 0])
    names = ",".join(f"x{j}" for j in range(2 if "--near" in flags else 0, features))
    target = "" if flags.startswith("kpca") else "--target y"
    return min(
        run(f"run {flags} {target} --features {names} --samples samples.arrow --out out.arrow") for _ in range(2)
    )


if __name__ == "__main__":
    failed = False
    with workspace():
        for job in LINEAR + FASTER:
            features, n, flags = job
            if all(word in flags for word in sys.argv[1:]):
                small, large = seconds(features, n, flags), seconds(features, 10 * n, flags)
                note = "  (not linear)" if job in FASTER else "  TOO MUCH" if large > LIMIT * small else ""
                failed |= "TOO" in note
                print(
                    f"{n:,} x {features}, {flags}: {small:.2f} s, {large:.2f} s, {large / small:.1f}x{note}", flush=True
                )
    sys.exit(failed)
