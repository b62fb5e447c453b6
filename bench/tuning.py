"""Times the choice of a width: beside statsmodels on 2,000 rows, and on a million."""

import time

from common import run, uniform, workspace, write_table
from statsmodels.nonparametric.kernel_regression import KernelReg

FIT = "lwlr --samples samples.arrow --target y"


def beside_statsmodels() -> None:
    x, y = uniform(1, 2000, 3)
    write_table("samples.arrow", x, y)
    ours = min(run(f"fit {FIT} --out m.kfm") for _ in range(3))
    start = time.perf_counter()
    KernelReg(y, x, var_type="ccc", reg_type="ll", bw="cv_ls")
    theirs = time.perf_counter() - start
    print(f"tuning, 2,000 rows: {ours:.2f} s, {theirs / ours:.0f}x statsmodels ({theirs:.0f} s)")


def long_table(features: int) -> None:
    write_table("samples.arrow", *uniform(1, 1_000_000, features))
    write_table("queries.arrow", uniform(2, 10_000, features)[0])
    tuned = run(f"fit {FIT} --out m.kfm")
    answers = run("apply m.kfm --queries queries.arrow --out out.arrow")
    print(f"tuning, a million rows of {features}: {tuned:.1f} s, and {answers:.1f} s for 10,000 queries")


if __name__ == "__main__":
    with workspace():
        for count in (1, 3, 8):
            long_table(count)
        beside_statsmodels()
