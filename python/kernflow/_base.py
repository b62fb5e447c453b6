"""What the estimators share: their model's file, and the way to the child process."""

import contextlib
import hashlib
import os
import warnings
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _tables
from ._child import KernflowError, KernflowWarning, NeedsTableError, Reply, call
from ._tables import Data, Rows

_ROW = "kernflow_row"
# The statuses that say a row was not what the model expects.
_DOUBTFUL = ("invalid_input", "unseen_level", "unknown_group")
# The names of each estimator's parameters, which scikit-learn would look up for every fit.
_PARAMETERS: dict[type, list[str]] = {}


def names_of(value: object) -> list[str]:
    if isinstance(value, set):
        value = list(value)
    return [] if value is None else list(np.atleast_1d(np.asarray(value, dtype=str)))


def unused(name: str, names: list[str]) -> str:
    while name in names:
        name += "_"
    return name


# The child keeps only a few models, so older keys no longer matter.
_ended_keys: deque[str] = deque(maxlen=16)


class Key(str):
    """A name under which the child keeps a model, for as long as any estimator has it."""

    __slots__ = ()

    def __del__(self, note: Callable[[str], None] = _ended_keys.append) -> None:
        note(str(self))

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


def new_key() -> Key:
    return Key(os.urandom(16).hex())


def _ended() -> list[str]:
    keys = []
    with contextlib.suppress(IndexError):
        while _ended_keys:
            keys.append(_ended_keys.pop())
    return keys


def _warn_of(counts: dict[str, int], stacklevel: int = 4) -> None:
    if odd := [f"{status} ({counts[status]})" for status in _DOUBTFUL if status in counts]:
        warnings.warn(f"rows are {', '.join(odd)}; results() shows which", KernflowWarning, stacklevel=stacklevel)


class Model(BaseEstimator):  # type: ignore[misc]
    _method: ClassVar[str]
    _least_rows: ClassVar[int] = 2
    _fitted_on_array = False
    _takes_matrix = False

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "summary_")

    def __sklearn_tags__(self) -> Any:  # noqa: ANN401
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _array(self, X: Data, *, reset: bool) -> Data:
        least = self._least_rows if reset else 1
        if _tables.is_floats(X, 2) and len(X) >= least and not hasattr(self, "feature_names_in_"):
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == self.n_features_in_:
                return X
        try:
            return validate_data(
                self, X, reset=reset, dtype=_tables.FLOATS, ensure_all_finite=False, ensure_min_samples=least
            )
        except ValueError as error:
            if "could not convert string" not in str(error):
                raise
            advice = "text needs a data frame, which a transformer gives after set_output(transform='pandas')"
            raise KernflowError(f"{error}; {advice}") from None

    def _rows(self, X: Data, *, reset: bool) -> Rows:
        """Columns go by their names, or by their places if X is an array or the fit was on one."""
        if reset:
            for name in [
                name for name in vars(self) if name[-1] == "_" or name in ("_key", "_file")
            ]:  # what an earlier fit left
                delattr(self, name)
            self._fitted_on_array = not _tables.is_frame(X)
        if not _tables.is_frame(X):
            array = self._array(X, reset=reset)
            names = _tables.array_names(array.shape[1]) if reset else self._columns
            return Rows(names, len(array), array, lambda: _tables.from_array(array, names))
        rows = _tables.of_numbers(X) if reset or self._takes_matrix else None
        if reset:
            rows = rows or _tables.of_table(_tables.from_frame(X))
            validate_data(self, X, skip_check_array=True)
            return rows
        if rows and rows.names == self._columns:
            return rows
        table = _tables.from_frame(X)
        named = _tables.named_as(table, self._columns)
        nameless = not hasattr(self, "feature_names_in_") and self._columns == _tables.array_names(table.num_columns)
        if nameless and (self._fitted_on_array or set(named.column_names).isdisjoint(self._columns)):
            named = table.rename_columns(self._columns)
        return _tables.of_table(named)

    def _send_samples(self, rows: Rows, added: dict[str, Data], own: dict[str, Any], blobs: Data, key: str) -> Reply:
        """Takes every column as a feature, unless a parameter gives it another use."""
        request: dict[str, Any] = {"name": key, "method": self._method, "forget": _ended(), "stacklevel": 5}
        others = {name for use in ("time", "by", "near") for name in names_of(own.get(use))}
        choose = own.get("features") is None and own.get("tags") is None
        uses = {use: added[own[use]] for use in ("target", "weight") if own.get(use) in added}
        if rows.numbers is not None and choose and not others and not blobs and len(uses) == len(added):
            matrix = {use: _tables.as_matrix(values) for use, values in (uses | {"matrix": rows.numbers}).items()}
            with contextlib.suppress(NeedsTableError):
                matrix["names"] = "\0".join(rows.names).encode()
                reply = call("fit", own, matrix, rows=rows.length, **request)
                report = reply["summary"]["model"]
                report["features"], report["recipe"]["settings"]["features"] = list(rows.names), list(rows.names)
                return reply
        table = rows.table()
        if choose:
            if names_of(own.get("categories")) == ["none"]:
                others |= {field.name for field in table.schema if _tables.is_text(field.type)}
            own["features"] = [name for name in rows.names if name not in others]
        if own.get("categories") is None and "categories" in own:
            features = set(names_of(own["features"]))
            own["categories"] = [f.name for f in table.schema if pa.types.is_dictionary(f.type) and f.name in features]
        for name, values in added.items():
            table = table.append_column(name, _tables.to_column(values, name))
        return call("fit", own, {"X": _tables.encode(table), **(blobs or {})}, **request)

    def _fit(self, rows: Rows, added: dict[str, Data], blobs: dict[str, Any] | None = None, **settings: object) -> Self:
        """added has further columns, by the names that the settings give them."""
        if type(self) not in _PARAMETERS:
            _PARAMETERS[type(self)] = list(self.get_params())
        own = {name: getattr(self, name) for name in _PARAMETERS[type(self)]} | settings | {"samples": "X"}
        self._columns = rows.names
        for name, values in added.items():
            if len(values) != rows.length:
                raise ValueError(
                    f"X has {rows.length} rows, and {name} has {len(values)}: inconsistent numbers of samples"
                )
        for name in ("band", "confidence", "interval"):
            if own.get(name) is True:
                raise KernflowError(f"{name} is a share, such as 0.95")
        if own.get("impute") is not None:  # a plain False would leave it to the default, which may be to fill
            own["impute"] = "true" if own["impute"] else "false"
        if isinstance(periods := own["periodic"], Mapping):
            own["periodic"] = [f"{name}={period}" for name, period in periods.items()]
        own["components"] = own.pop("n_components", None)
        key = new_key()
        reply = self._send_samples(rows, added, own, blobs, key)
        if dropped := reply["summary"]["dropped"]:
            report = reply["summary"]["model"]
            advice = "; impute=True keeps those with a gap in X" if "impute" in own and not report.get("impute") else ""
            if report.get("categories") and own.get("not_missing") is None:
                advice += "; a level such as NA counts as a gap, unless it is in not_missing"
            warnings.warn(f"rows with gaps are left out ({dropped}){advice}", KernflowWarning, stacklevel=3)
        return self._adopt(key, reply["blobs"]["model"], reply)

    def _adopt(self, key: str, file: Data, reply: Reply) -> Self:
        self._key, self._file, self.summary_ = key, file, reply["summary"]
        report = self.summary_["model"]
        self._takes_matrix = reply.get("takes_matrix", False) and report["features"] == self._columns
        self.settings_ = report["settings"]
        return self

    def _whole_file(self) -> bytes:
        """A fit leaves the file as an array without its checksum, which takes long and is seldom needed."""
        file = self._file
        return file if isinstance(file, bytes) else b"".join((file, hashlib.sha256(file).digest()))

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()
        return state | {"_file": self._whole_file()} if "_file" in state else state

    def _apply(self, blobs: dict[str, Any], settings: dict[str, object], wanted: list[str] | None = None) -> Reply:
        for name in ("missing", "not_missing"):  # the model has its own, and set_params may have added to them
            settings[name] = getattr(self, name, None)
        return call("apply", settings, blobs, model=self._whole_file, stacklevel=5, name=self._key, wanted=wanted)

    def _apply_to_matrix(self, rows: Rows, wanted: list[str] | None = None) -> Reply | None:
        if rows.numbers is None or not self._takes_matrix:
            return None
        try:
            return self._apply({"matrix": _tables.as_matrix(rows.numbers)}, {}, wanted)
        except NeedsTableError:
            return None

    def _queries(self, X: Data) -> Rows:
        self._check_fitted()
        return self._rows(X, reset=False)

    def _answer(self, rows: Rows, **settings: object) -> pa.Table:
        """Returns the model's results alone, and in the order of the rows if they are those."""
        if not settings and (reply := self._apply_to_matrix(rows)):
            return _tables.results_of(reply)
        table, report = rows.table(), self.summary_["model"]
        series = report.get("series", {})
        resampled = series.get("every_ns") or series.get("tags")
        numbered = series.get("time") and not resampled and not settings.get("episodes")
        if numbered:  # the rows come back in the order of time
            table = table.append_column(_ROW, pa.array(np.arange(len(table))))
        settings["keep"] = "other" if numbered else "none"
        results = _tables.results_of(self._apply({"X": _tables.encode(table)}, settings))
        if numbered:
            places = np.full(len(table), -1)
            places[results[_ROW].to_numpy()] = np.arange(len(results))
            results = results.take(pa.array(places, mask=places < 0))
        return results if resampled or settings.get("episodes") else results.select(report["results"])

    def _column(self, rows: Rows, name: str, stacklevel: int = 4) -> pa.Table:
        results = self._answer(rows)
        if results.num_columns != len(self.summary_["model"]["results"]):
            raise KernflowError(f"this model makes rows of its own from the readings, so call results for its {name}")
        _warn_of({c["values"]: c["counts"] for c in pc.value_counts(results["status"]).to_pylist()}, stacklevel)
        return results

    def _numbers(self, X: Data, wanted: list[str], name: str) -> Data:
        """Returns some of the results as the columns of an array."""
        rows = self._queries(X)
        if reply := self._apply_to_matrix(rows, wanted):
            _warn_of(reply["summary"])
            return reply["blobs"]["matrix"].view(float).reshape(-1, len(wanted))
        results = self._column(rows._replace(numbers=None), name, stacklevel=5)
        return np.column_stack([_tables.numbers(results, column) for column in wanted])

    def results(self, X: Data) -> Data:
        """Returns all that the command line would write, such as the status, as a data frame of X's own kind."""
        results = self._answer(self._queries(X))
        return _tables.like(X, results, aligned=results.num_columns == len(self.summary_["model"]["results"]))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a .kfm file, for kernflow.load and the command line."""
        check_is_fitted(self)
        Path(path).write_bytes(self._whole_file())

    def push(self, name: str, **settings: object) -> str:
        """Puts the model on a broker, and returns its digest. The settings are the flags of `kernflow model push`."""
        check_is_fitted(self)
        return str(call("push", settings, {"model": self._whole_file()}, name=name)["summary"])
