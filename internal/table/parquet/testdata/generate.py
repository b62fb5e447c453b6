"""Write the fixtures in this folder with pyarrow, pandas and Polars: python generate.py.

Beside each table is an Arrow stream of what it must read as, also from pyarrow.
"""

import datetime as dt
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

HERE = Path(__file__).parent
TICKS = [1_700_000_000_123_456_789, None, -1, 0]


def expect(name: str, table: pa.Table) -> None:
    with pa.ipc.new_stream(HERE / f"{name}.arrows", table.schema) as writer:
        writer.write_table(table)


def write(name: str, table: pa.Table, **options: object) -> None:
    pq.write_table(table, HERE / f"{name}.parquet", **options)


def every_type() -> pa.Table:
    columns = {"text": pa.array(["", None, 'é,"q"', "z" * 300]), "bool": pa.array([True, None, False, True])}
    for name in (f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)):
        columns[name] = pa.array([np.iinfo(name).min, None, np.iinfo(name).max, 1], name)
    for name in ("float16", "float32", "float64"):
        columns[name] = pa.array(np.array([0.1, 0, np.nan, -np.inf], name), mask=np.array([0, 1, 0, 0], bool))
    for digits in (5, 18, 38, 60):
        kind = pa.decimal128 if digits <= 38 else pa.decimal256
        largest = "9" * (digits - 2) + ".99"
        values = [Decimal(largest), None, Decimal("-" + largest), Decimal("-0.01")]
        columns[f"decimal{digits}"] = pa.array(values, kind(digits, 2))
    for unit, scale in (("ms", 10**6), ("us", 10**3), ("ns", 1)):
        ticks = [t and t // scale for t in TICKS]
        columns[f"local_{unit}"] = pa.array(ticks, pa.timestamp(unit))
        columns[f"zoned_{unit}"] = pa.array(ticks, pa.timestamp(unit, "Europe/Oslo"))
        columns[f"duration_{unit}"] = pa.array(ticks, pa.duration(unit))
        columns[f"time_{unit}"] = pa.array([1, None, 0, 86_399_999], (pa.time32 if unit == "ms" else pa.time64)(unit))
    columns["date"] = pa.array([dt.date(2024, 2, 29), None, dt.date(1, 1, 1), dt.date(9999, 12, 31)])
    columns["binary"] = pa.array([b"\xff\x00", None, b"", b"a"])
    columns["null"] = pa.nulls(4)
    columns["no_floats"] = pa.nulls(4, pa.float64())
    return pa.table(columns)


def write_types() -> None:
    table = every_type()
    expect("types", table)
    write("types", table)
    write("types_v2", table, data_page_version="2.0", use_dictionary=False, store_decimal_as_integer=True)
    times = pa.table({"t": pa.array(TICKS, pa.timestamp("ns"))})
    expect("int96", times)
    write("int96", times, use_deprecated_int96_timestamps=True)
    far = pa.table({"t": [dt.datetime(9999, 12, 31)]})  # noqa: DTZ001
    write("far_int96", far, use_deprecated_int96_timestamps=True)
    key = uuid.UUID(int=2**127 + 5)
    expect("uuid", pa.table({"id": [str(key)]}))
    write("uuid", pa.table({"id": pa.array([key.bytes], pa.uuid())}))


def write_pages() -> None:
    rows = range(300)
    table = pa.table(
        {
            "i": [None if i % 7 == 0 else (i * 3**38) % 2**64 - 2**63 for i in rows],
            "x": [i / 8 for i in rows],
            "s": [None if 50 < i < 90 else f"key{i // 9}" for i in rows],
            "t": ["ab" * (i % 3) for i in rows],
            "b": [i % 5 == 0 for i in rows],
        }
    )
    table = table.cast(table.schema.set(1, pa.field("x", pa.float64(), nullable=False)))
    expect("pages", table)
    small = {"row_group_size": 200, "data_page_size": 64, "write_batch_size": 150, "write_statistics": False}
    for method in ("none", "snappy", "gzip", "brotli", "zstd", "lz4"):
        write(f"pages_{method}", table, compression=method, store_schema=False, **small)
    encodings = {
        "i": "DELTA_BINARY_PACKED",
        "x": "BYTE_STREAM_SPLIT",
        "s": "DELTA_BYTE_ARRAY",
        "t": "DELTA_LENGTH_BYTE_ARRAY",
        "b": "RLE",
    }
    write("pages_delta", table, compression="none", use_dictionary=False, column_encoding=encodings, **small)
    write("pages_v2", table, data_page_version="2.0", write_page_checksum=True, **small)
    pl.DataFrame(table).write_parquet(HERE / "pages_polars.parquet", row_group_size=200)
    expect("empty", table.slice(0, 0))
    write("empty", table.slice(0, 0))


def write_frames() -> None:
    table = pa.table(
        {
            "site": ["b", None, "a", "b"],
            "n": pa.array([2**64 - 1, None, 0, 1], pa.uint64()),
            "at": pa.array(TICKS, pa.timestamp("ns", "Asia/Tokyo")),
            "none": pa.nulls(4),
        }
    )
    expect("frame", table)
    frame = table.to_pandas(types_mapper={pa.uint64(): pd.UInt64Dtype()}.get)
    frame.astype({"site": "category"}).to_parquet(HERE / "frame_pandas.parquet")
    pl.DataFrame(table).cast({"site": pl.Categorical}).write_parquet(HERE / "frame_polars.parquet")


def write_nested() -> None:
    point = pa.struct([("a", pa.int8()), ("b", pa.list_(pa.string())), ("c", pa.struct([("d", pa.bool_())]))])
    points: list[object] = [{"a": 1, "b": ["x", None], "c": {"d": True}}, None, {}, {"b": [], "c": {}}]
    table = pa.table(
        {
            "x": [1, 2, 3, 4],
            "tags": [[1, 2], None, [], [None, 3]],
            "grid": [[[0.5], [], None], [None], None, [[1.5, 2.5]]],
            "point": pa.array(points, point),
            "path": pa.array([points, [], None, points[:1]], pa.list_(point)),
            "prices": pa.array(
                [{"k": Decimal("1.25"), "l": None}, {}, None, {"m": 0}], pa.map_(pa.string(), pa.decimal128(5, 2))
            ),
            "s": ["a", None, "", "d"],
        }
    )
    table = pa.concat_tables([table] * 3).combine_chunks()
    expect("nested", table)
    small: dict[str, object] = {"row_group_size": 7, "data_page_size": 1, "write_batch_size": 2, "compression": "none"}
    small |= {"write_statistics": False, "use_compliant_nested_type": False, "store_schema": False}
    write("nested", table, **small)
    write("nested_v2", table, data_page_version="2.0", use_dictionary=False, **small)
    lists = pa.ListArray.from_arrays(np.arange(301) * 5000, np.repeat(np.arange(300), 5000))
    write("long_lists", pa.table({"n": range(300), "l": lists}), compression="zstd")
    write("huge_list", pa.table({"l": pa.ListArray.from_arrays([0, 6_000_000], pa.nulls(6_000_000, pa.int8()))}))


def main() -> None:
    write_types()
    write_pages()
    write_frames()
    write_nested()
    write("duplicate", pa.table([[1], [2]], names=["x", "x"]))
    repeated = pa.DictionaryArray.from_arrays(np.zeros(1000, "int32"), ["x" * 100_000])
    write("long_text", pa.table({"n": range(1000), "s": repeated}), compression="zstd")
    zeros = pa.table({"x": np.zeros(25_000_000)})
    huge = {"row_group_size": 2**25, "data_page_size": 2**30, "max_rows_per_page": 2**25}
    write("bomb", zeros, compression="zstd", use_dictionary=False, **huge)


if __name__ == "__main__":
    main()
