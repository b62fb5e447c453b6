"""Times the making of rows from a long export, beside pandas' pivot and as-of join. Best of three, on all cores.

kernflow is timed as a whole process that also answers and writes the rows, and pandas only from reading to the rows.
"""

import time

import numpy as np
import pandas as pd
from common import measure, read_table, run, workspace

TAGS = [f"tag{i}" for i in range(10)]
RECIPE = "--time ts --tags tag,value --every 1m --hold 5m --lags 2"


def write_export(name: str, readings: int) -> None:
    rng = np.random.default_rng(1)
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.cumsum(rng.integers(1, 4, readings)), "s")
    values = rng.standard_normal(readings).round(4)
    pd.DataFrame({"ts": times, "tag": rng.choice(TAGS, readings), "value": values}).to_csv(name, index=False)


def with_pandas(name: str) -> tuple[float, pd.DataFrame]:
    start = time.perf_counter()
    long = pd.read_csv(name, parse_dates=["ts"], engine="pyarrow")
    wide = long.pivot(index="ts", columns="tag", values="value")
    steps = pd.date_range(wide.index[0].ceil("min"), wide.index[-1].floor("min"), freq="min").astype(wide.index.dtype)
    rows = pd.DataFrame({"ts": steps})
    for tag in TAGS:
        rows = pd.merge_asof(rows, wide[tag].dropna().reset_index(), on="ts", tolerance=pd.Timedelta("5min"))
    rows = rows.set_index("ts")
    rows = rows.join(rows.shift(2), rsuffix="_lag2")
    return time.perf_counter() - start, rows


if __name__ == "__main__":
    with workspace():
        write_export("history.csv", 10_000)
        run(f"fit ols --samples history.csv --target tag9 --features {','.join(TAGS[:9])} {RECIPE} --out m.kfm")
        for readings in (1_000_000, 10_000_000):
            write_export("long.csv", readings)
            line = "apply m.kfm --queries long.csv --keep all --out rows.arrow"
            seconds, megabytes = min(measure(line) for _ in range(3))
            peer, want = min((with_pandas("long.csv") for _ in range(3)), key=lambda timed: timed[0])
            got = read_table("rows.arrow").to_pandas().set_index("ts").tz_localize(None)
            shared = got.index.intersection(want.index)
            assert len(shared) >= len(want) - 2
            assert np.allclose(got.loc[shared[2:], "tag3_lag2"], want.loc[shared[2:], "tag3_lag2"], equal_nan=True)
            print(f"{readings:>10,} readings: {seconds:.2f} s and {megabytes:.0f} MB; pandas {peer:.2f} s")
