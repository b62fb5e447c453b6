"""Write the fixtures in this folder with pyarrow and Polars: python generate.py.

expected.json holds each column's text and numbers, worked out here from the
Python values and not by the code under test.
"""

import base64
import datetime as dt
import json
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

HERE = Path(__file__).parent
LONG = "a string too long to sit inside its view"
WORDS = ["", None, LONG, 'é,"q"', "twelve bytes"]
LISTS = [[1, 2], None, [], [3, None], [4]]

columns: dict[str, pa.Array] = {}
expected: dict[str, dict[str, Any]] = {}


def add(name: str, array: pa.Array, kind: str, text: list[Any], numbers: list[Any] | None = None) -> None:
    columns[name] = array
    expected[name] = {"kind": kind, "text": text, "numbers": numbers}


def add_numbers(name: str, array: pa.Array, kind: str, text: list[Any] | None = None) -> None:
    values = array.to_pylist()
    text = text or [None if x is None else format(x, "f" if isinstance(x, Decimal) else "d") for x in values]
    add(name, array, kind, text, [None if x is None else float(x) for x in values])


def add_nested(name: str, array: pa.Array, values: list[Any] | None = None) -> None:
    text = [
        None if x is None else json.dumps(x, separators=(",", ":"), ensure_ascii=False)
        for x in values or array.to_pylist()
    ]
    add(name, array, "other", text)


def add_flat_columns() -> None:
    for name in ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]:
        info = np.iinfo(name)
        add_numbers(name, pa.array([int(info.min), None, int(info.max), 0, 7], name), "int")
    add_numbers(
        "float64",
        pa.array([0.1, None, 1e21, 1e-7, -123456789.25]),
        "float",
        ["0.1", None, "1e+21", "1e-7", "-123456789.25"],
    )
    add_numbers(
        "float32",
        pa.array([0.1, None, 1e20, 1e-6, -2], "float32"),
        "float",
        ["0.1", None, "1" + "0" * 20, "0.000001", "-2"],
    )
    halves = pa.array(np.array([0.5, 0, 65504, 2.0**-24, -2], "float16"), mask=np.arange(5) == 1)
    add_numbers("float16", halves, "float", ["0.5", None, "65504", "5.9604645e-8", "-2"])
    for bits, large in [(32, 9), (64, 18), (128, 38), (256, 76)]:
        values = [Decimal("-0.05"), None, Decimal("-" + "9" * (large - 2) + ".99"), Decimal("0.00"), Decimal("12.30")]
        add_numbers(f"decimal{bits}", pa.array(values, getattr(pa, f"decimal{bits}")(large, 2)), "float")
    add_numbers(
        "hundreds",
        pa.array([Decimal("12e2"), None, Decimal("0e2"), Decimal("-1e2"), None], pa.decimal128(5, -2)),
        "float",
    )
    add_numbers("bool", pa.array([True, None, False, True, True]), "bool", ["true", None, "false", "true", "true"])
    add("null", pa.nulls(5), "other", [None] * 5, [None] * 5)
    for name in ["string", "large_string", "string_view"]:
        add(name, pa.array(WORDS, getattr(pa, name)()), "text", WORDS)
    raw = [b"\x00\xff" * 8, None, b"a" * 16, b"b" * 16, b"c" * 16]
    encoded = [x and base64.b64encode(x).decode() for x in raw]
    for name, typ in [
        ("binary", pa.binary()),
        ("binary_view", pa.binary_view()),
        ("fixed", pa.binary(16)),
        ("uuid", pa.uuid()),
    ]:
        add(name, pa.array(raw, typ), "other", encoded)


def add_time_columns() -> None:
    days = [dt.date(1970, 1, 2), None, dt.date(1969, 12, 31), dt.date(2024, 2, 29), dt.date(9999, 12, 31)]
    seconds = [d and (d - dt.date(1970, 1, 1)).total_seconds() for d in days]
    for name in ["date32", "date64"]:
        add(name, pa.array(days, name), "time", [d and d.isoformat() for d in days], seconds)
    millis = [0, None, -500, 1_700_000_000_250, 1000]
    text = ["1970-01-01T00:00:00", None, "1969-12-31T23:59:59.5", "2023-11-14T22:13:20.25", "1970-01-01T00:00:01"]
    numbers = [x and x / 1000 for x in millis]
    naive = pa.array(millis, pa.timestamp("ms"))
    add("naive", naive, "time", text, numbers)
    add("zoned", naive.cast(pa.timestamp("ns", "Europe/Paris")), "time", [t and t + "Z" for t in text], numbers)
    add("duration", pa.array(millis, pa.duration("ms")), "other", ["PT0S", None, "PT-0.5S", "PT1700000000.25S", "PT1S"])
    add(
        "clock",
        pa.array([0, None, 3661, 60, 86399], pa.time32("s")),
        "other",
        ["00:00:00", None, "01:01:01", "00:01:00", "23:59:59"],
    )
    add(
        "interval",
        pa.array([(1, 2, 3)] + [None] * 4, pa.month_day_nano_interval()),
        "other",
        ["P1M2DT0.000000003S"] + [None] * 4,
    )


def add_structured_columns() -> None:
    labels = ["b", None, "a", "b", LONG]
    add("dictionary", pa.array(labels).dictionary_encode(), "text", labels)
    add_numbers("coded_numbers", pa.array([5, None, 7, 5, 5]).dictionary_encode(), "int")
    add_numbers("runs", pa.RunEndEncodedArray.from_arrays([2, 3, 5], [4, None, 6]), "int")
    for name in ["list_", "large_list", "list_view", "large_list_view"]:
        add_nested(name, pa.array(LISTS, getattr(pa, name)(pa.int16())))
    add_nested("fixed_list", pa.array([[1, 2], None, [3, 4], [None, 6], [7, 8]], pa.list_(pa.int8(), 2)))
    records = pa.array([{"n": 1, "s": 'q"'}, None, {"n": None, "s": LONG}, {"n": 4, "s": None}, {"n": 5, "s": ""}])
    add_nested("struct", records)
    maps = [[("k", 1)], None, [], [("a", None), ("b", 3)], [("z", 9)]]
    add_nested(
        "map",
        pa.array(maps, pa.map_(pa.string(), pa.int8())),
        [m and [{"key": k, "value": v} for k, v in m] for m in maps],
    )
    add_nested("coded_items", pa.ListArray.from_arrays([0, 2, 2, 3, 4, 5], columns["dictionary"]))
    codes = pa.array([0, 1, 1, 0, 1], "int8")
    members = [pa.array([1, 2, 3, None, 5]), pa.array(list("vwxyz"))]
    add("sparse", pa.UnionArray.from_sparse(codes, members), "other", ["1", "w", "x", None, "z"])
    add(
        "dense",
        pa.UnionArray.from_dense(codes, pa.array([1, 0, 2, 3, 4], "int32"), members),
        "other",
        ["2", "v", "x", None, "z"],
    )
    indices = pa.array([2, None, 0, 4, 2], "uint8")
    for name in ["struct", "list_", "list_view", "fixed_list", "coded_items", "dense", "sparse"]:
        text = expected[name]["text"]
        picked = [None if i is None else text[i] for i in indices.to_pylist()]
        add(f"coded_{name}", pa.DictionaryArray.from_arrays(indices, columns[name]), "other", picked)


def write(name: str, batches: list[pa.RecordBatch], **options: object) -> None:
    new = pa.ipc.new_file if name.endswith(".feather") else pa.ipc.new_stream
    with new(HERE / name, batches[0].schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        for batch in batches:
            writer.write_batch(batch)


def coded(indices: list[int], values: list[str]) -> pa.RecordBatch:
    return pa.record_batch({"label": pa.DictionaryArray.from_arrays(pa.array(indices, "int8"), values)})


def main() -> None:
    add_flat_columns()
    add_time_columns()
    add_structured_columns()
    (HERE / "expected.json").write_text(
        "{\n" + ",\n".join(f'"{k}": {json.dumps(v)}' for k, v in expected.items()) + "\n}\n"
    )
    everything = pa.record_batch(columns)
    halves = [everything.slice(0, 2), everything.slice(2)]
    write("types.arrows", [everything])
    write("types_zstd.arrows", halves, compression="zstd")
    write("types_lz4.feather", halves, compression="lz4")
    small = everything.select(["float64", "string", "dictionary"])
    write("small_zstd.arrows", [small], compression="zstd")
    write("small_lz4.feather", [small], compression="lz4")
    growing = [coded([0, 1], ["a", "b"]), coded([2, 0], ["a", "b", "c"]), coded([0], ["z"])]
    write("deltas.arrows", growing, emit_dictionary_deltas=True)
    write("full_dictionaries.arrows", [coded(list(range(100)), [f"{p}{i}" for i in range(100)]) for p in "ab"])
    frame = pl.DataFrame({"x": [1.5, None], "s": [LONG, "b"]})
    frame.write_ipc(HERE / "polars.feather")
    frame.cast({"s": pl.Categorical}).write_ipc(HERE / "polars_categories.feather")
    pl.DataFrame(
        {"a": ["x", None, "y", "x", "z"], "e": ["hi", "lo", "lo", None, "hi"]},
        schema={"a": pl.Categorical, "e": pl.Enum(["lo", "hi"])},
    ).write_ipc(HERE / "polars_batches.feather", compression="zstd", record_batch_size=2)
    # Longer than one lz4 block, so that later blocks refer to earlier ones.
    write("long_lz4.feather", [pa.record_batch({"x": np.arange(40_000.0) % 7})], compression="lz4")
    write(
        "null_bomb.arrows", [pa.record_batch({"x": pa.Array.from_buffers(pa.null(), 2**40, [None])})], allow_64bit=True
    )
    write("zstd_bomb.arrows", [pa.record_batch({"x": np.zeros(2**24)})], compression="zstd")
    deep = pa.int8()
    for _ in range(40):
        deep = pa.list_(deep)
    write("deep.arrows", [pa.record_batch({"x": pa.array([], deep)})])
    shared = pa.array([1] * 16, "int8")
    for _ in range(8):
        shared = pa.ListViewArray.from_arrays([0] * 16, [16] * 16, shared)
    write("list_bomb.arrows", [pa.record_batch({"x": shared})])


if __name__ == "__main__":
    main()
