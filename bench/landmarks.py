"""Fits KPCA with 1,000 landmarks on 100,000 and a million rows, and compares with an exact fit on 5,000."""

import numpy as np
from common import Array, measure, read_table, run, workspace, write_table

SETTINGS = "--scale none --components 8"


def scores(flags: str) -> Array:
    run(f"run kpca --samples 5000.arrow {SETTINGS} {flags} --out scores.arrow")
    return np.array([read_table("scores.arrow")[f"pc{k}"].to_numpy() for k in range(1, 9)])


def main() -> None:
    with workspace():
        x = np.random.default_rng(1).standard_normal((1_000_000, 32)) * np.linspace(1.5, 0.3, 32)
        for rows in (5000, 100_000, 1_000_000):
            write_table(f"{rows}.arrow", x[:rows])
        for rows in (100_000, 1_000_000):
            seconds, megabytes = measure(f"fit kpca --samples {rows}.arrow {SETTINGS} --landmarks 1000 --out m.kfm")
            print(f"landmarks, {rows:,} rows: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)
        pairs = zip(scores(""), scores("--landmarks 1000"), strict=True)
        least = min(abs(np.corrcoef(exact, approximate)[0, 1]) for exact, approximate in pairs)
        print(f"landmarks, 5,000 rows: the least correlation of 8 components with the exact ones is {least:.5f}")


if __name__ == "__main__":
    main()
