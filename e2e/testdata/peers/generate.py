"""Usage: generate.py KERNFLOW. Writes one table as each peer saves it, and checks that the peers read kernflow's files.

It needs pandas, polars, pyarrow and Rscript. The rows lie on y = 1 + 2a - b.
"""

import datetime
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
from pyarrow import csv, feather, json, parquet

NOTES = ["plain", 'say "hi"', "a, b; c", "Zürich", "two words", "x"]
ROWS = {
    "note": NOTES,
    "day": [datetime.date(2024, 3, day) for day in range(5, 11)],
    "a": [0.5, 1.25, 1000.125, None, -3.0, 2.0],
    "b": [1, 5, 2, 7, 3, 100000],
    "y": [1.0, -1.5, 1999.25, 4.0, -8.0, -99995.0],
}
PREDICTIONS = [1.0, -1.5, 1999.25, float("nan"), -8.0, -99995.0]


def rscript(code: str) -> str:
    return subprocess.check_output(["Rscript", "-e", code], text=True, env=os.environ | {"LC_ALL": "C.UTF-8"})


def write_fixtures() -> None:
    frame = pd.DataFrame(ROWS, index=[3, 1, 4, 15, 9, 2]).astype({"day": "datetime64[ns]", "note": "category"})
    frame.to_csv("pandas.csv")
    frame.to_csv("pandas-utf16.tsv", sep="\t", index=False, encoding="utf-16", na_rep="NaN")
    frame.to_csv("pandas-comma.csv.gz", sep=";", decimal=",", compression={"method": "gzip", "mtime": 0})
    frame.to_json("pandas.jsonl", orient="records", lines=True, date_format="iso")
    frame.to_parquet("pandas.parquet")
    frame.to_feather("pandas.feather")
    polars = pl.DataFrame(ROWS).cast({"note": pl.Categorical})
    polars.write_csv("polars.csv")
    polars.write_ndjson("polars.jsonl")
    polars.write_parquet("polars.parquet")
    polars.write_ipc("polars.feather")
    table = pa.table(ROWS)
    csv.write_csv(table, "pyarrow.csv")
    parquet.write_table(table, "pyarrow.parquet")
    feather.write_feather(table, "pyarrow.feather")
    rscript("""d <- read.csv("polars.csv"); d$day <- as.Date(d$day); d$b <- as.numeric(d$b)
        write.csv(d, "r-write.csv"); write.csv2(d, "r-write.csv2"); write.table(d, "r-write.table")
        write.table(d, "r-write-tabs.table", sep = "\\t", quote = FALSE)
        write.table(d, "r-write-comma.table", dec = ",", row.names = FALSE)""")


def check_results(kernflow: Path, folder: Path) -> None:
    readers = {
        "csv": [pd.read_csv, pl.read_csv, csv.read_csv],
        "tsv": [lambda path: pd.read_csv(path, sep="\t"), lambda path: pl.read_csv(path, separator="\t")],
        "jsonl": [lambda path: pd.read_json(path, lines=True), pl.read_ndjson, json.read_json],
        "arrow": [pd.read_feather, pl.read_ipc, feather.read_table],
        "parquet": [pd.read_parquet, pl.read_parquet, parquet.read_table],
    }
    expected = pd.DataFrame({"note": NOTES, "prediction": PREDICTIONS})
    for source in ("r-write.csv2", "pandas.parquet", "polars.feather", "polars.jsonl"):
        for extension, functions in readers.items():
            out = folder / f"out.{extension}"
            subprocess.run(
                [kernflow, "-q", "run", "ols", "--samples", source, "--target", "y", "--out", out], check=True
            )
            for read in functions:
                got = read(out)
                frame = got if isinstance(got, pd.DataFrame) else got.to_pandas()
                pd.testing.assert_frame_equal(frame[["note", "prediction"]].astype({"note": str}), expected, atol=1e-8)
        for function, name in (("read.csv", "out.csv"), ("read.delim", "out.tsv")):
            code = f'd <- {function}("{folder / name}"); cat(d$note, round(d$prediction, 6), sep = "\\n")'
            assert rscript(code).splitlines() == [*NOTES, "1", "-1.5", "1999.25", "NA", "-8", "-99995"]


if __name__ == "__main__":
    binary = Path(sys.argv[1]).resolve()
    os.chdir(Path(__file__).parent)
    write_fixtures()
    with tempfile.TemporaryDirectory() as scratch:
        check_results(binary, Path(scratch))
    print("The peers read every result.")
