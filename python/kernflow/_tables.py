"""Users' arrays and data frames as Arrow, and results in their own kind."""

import re
import sys
from collections import defaultdict
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ._child import Reply

# An array, a data frame, or whatever else scikit-learn takes for one.
Data = Any

# Arrays keep either type, as a missing code such as -999.9 has another value in each.
FLOATS = (np.float64, np.float32)


class Rows(NamedTuple):
    """A table that is turned into Arrow only if that is needed."""

    names: list[str]
    length: int
    # All cells, if they are just numbers.
    numbers: Data | None
    table: Callable[[], pa.Table]


def _is(data: Data, library: str, kind: str) -> bool:
    return library in sys.modules and isinstance(data, getattr(sys.modules[library], kind))


def is_frame(data: Data) -> bool:
    return type(data) is not np.ndarray and (
        _is(data, "pandas", "DataFrame")
        or _is(data, "polars", "DataFrame")
        or isinstance(data, pa.Table | pa.RecordBatch)
    )


def to_column(values: Data, name: str) -> pa.Array:
    try:
        return pa.array(values, from_pandas=True)
    except pa.ArrowException as error:
        raise TypeError(f"column {name!r} must hold values of one kind: {error}") from None


def _pandas_names(frame: Data) -> list[str]:
    """pandas numbers the columns that have no names, and those are called as an array's are."""
    labels = frame.columns.tolist()
    prefix = "x" if 0 in labels and set(labels) == set(range(len(labels))) else ""
    return [f"{prefix}{label}" for label in labels]


def from_frame(frame: Data) -> pa.Table:
    if _is(frame, "pandas", "DataFrame"):
        names = _pandas_names(frame)
        return pa.table([to_column(c, name) for (_, c), name in zip(frame.items(), names, strict=True)], names=names)
    return pa.table(frame)


def of_table(table: pa.Table) -> Rows:
    return Rows(table.column_names, len(table), None, lambda: table)


def of_numbers(frame: Data) -> Rows | None:
    """Returns None unless a frame has cells, and all are plain numbers."""
    if isinstance(frame, pa.Table | pa.RecordBatch) or 0 in frame.shape:
        return None
    if _is(frame, "pandas", "DataFrame"):
        if not all(isinstance(kind, np.dtype) and kind.kind in "fiu" for kind in set(frame.dtypes.tolist())):
            return None
        return Rows(_pandas_names(frame), len(frame), frame.to_numpy(float), lambda: from_frame(frame))
    polars = sys.modules["polars"]
    if not set(map(type, frame.dtypes)) <= {polars.Float64, polars.Float32, polars.Int64, polars.Int32}:
        return None
    return Rows(frame.columns, len(frame), frame.to_numpy(order="c"), lambda: from_frame(frame))


def is_floats(data: Data, dimensions: int) -> bool:
    """Returns whether scikit-learn's checks, which take longer than a small fit, would leave the data as it is."""
    return type(data) is np.ndarray and data.ndim == dimensions and data.size > 0 and data.dtype in FLOATS


def as_matrix(values: Data) -> Data:
    return np.ascontiguousarray(values, dtype=float)


@lru_cache(maxsize=4)
def _array_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(count))


def array_names(count: int) -> list[str]:
    return list(_array_names(count))


def _name_key(name: str) -> Decimal | str:
    number = re.fullmatch(r"x?(-?\d+(\.\d+)?)", name)
    return Decimal(number[1]) if number else name


def named_as(table: pa.Table, wanted: list[str]) -> pa.Table:
    """Gives columns the wanted names that are the same numbers, as with 1100, "1100" and "1100.0"."""
    names, taken, spare = table.column_names, set(wanted), defaultdict(list)
    absent = taken.difference(names)
    if not absent:
        return table
    for j, name in enumerate(names):
        if name not in taken:
            spare[_name_key(name)].append(j)
    for name in filter(absent.__contains__, wanted):
        if len(places := spare.pop(_name_key(name), [])) == 1:
            names[places[0]] = name
    return table.rename_columns(names)


def check_order(**given: Data) -> None:
    """Refuses pandas objects whose rows pair up in one way by place, and in another by index."""
    kinds = (sys.modules["pandas"].DataFrame, sys.modules["pandas"].Series) if "pandas" in sys.modules else ()
    indexed = [(name, d.index) for name, d in given.items() if isinstance(d, kinds)]
    for (first, a), (second, b) in combinations(indexed, 2):
        if len(a) == len(b) and a.nlevels == b.nlevels and not a.equals(b) and a.isin(b).all() and b.isin(a).all():
            raise ValueError(
                f"{first} and {second} have the same index in different orders; pair their rows by index with "
                f"{second}.loc[{first}.index], or by place with {second}.to_numpy()"
            )


def is_text(kind: pa.DataType) -> bool:
    tests = (pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view, pa.types.is_dictionary)
    return any(test(kind) for test in tests)


def from_array(array: Data, names: list[str]) -> pa.Table:
    return pa.table([np.ascontiguousarray(column) for column in array.T], names=names)


def encode(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table, max_chunksize=1 << 18)
    return sink.getvalue()


def results_of(reply: Reply) -> pa.Table:
    content = pa.py_buffer(reply["blobs"]["results"])
    return (pa.ipc.open_file if content[:6].to_pybytes() == b"ARROW1" else pa.ipc.open_stream)(content).read_all()


def numbers(table: pa.Table, name: str) -> Data:
    """Returns an array that can be written to, with NaN for a null."""
    return np.require(table[name].to_numpy(), dtype=float, requirements="W")


def like(data: Data, results: pa.Table, *, aligned: bool = True) -> Data:
    """Returns the results as a frame of the same library. An array gets pandas' if that is installed."""
    if isinstance(data, pa.Table | pa.RecordBatch):
        return results
    if _is(data, "polars", "DataFrame"):
        return sys.modules["polars"].from_arrow(results)
    try:
        frame = results.to_pandas()
    except ImportError:
        return results
    if aligned and _is(data, "pandas", "DataFrame") and len(frame) == len(data):
        frame.index = data.index
    return frame
