"""What the estimators share: their model's file, and the way to the child process."""

import os
import uuid
import warnings
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _tables
from ._child import KernflowError, KernflowWarning, call
from ._tables import Data

_ROW = "kernflow_row"
# The statuses that say a row was not what the model expects.
_DOUBTFUL = ("invalid_input", "unseen_level", "unknown_group")


def names_of(value: object) -> list[str]:
    if isinstance(value, set):
        value = list(value)
    return [] if value is None else list(np.atleast_1d(np.asarray(value, dtype=str)))


def unused(name: str, table: pa.Table) -> str:
    while name in table.column_names:
        name += "_"
    return name


class Model(BaseEstimator):  # type: ignore[misc]
    _method: ClassVar[str]
    _least_rows: ClassVar[int] = 2
    _fitted_on_array = False

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "summary_")

    def __sklearn_tags__(self) -> Any:  # noqa: ANN401
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _table(self, X: Data, *, reset: bool) -> pa.Table:
        """Columns go by their names, or by their places if X is an array or the fit was on one."""
        if reset:
            for name in [name for name in vars(self) if name.endswith("_")]:  # what an earlier fit left
                delattr(self, name)
            self._fitted_on_array = not _tables.is_frame(X)
        if not _tables.is_frame(X):
            least = self._least_rows if reset else 1
            try:
                X = validate_data(
                    self, X, reset=reset, dtype=_tables.FLOATS, ensure_all_finite=False, ensure_min_samples=least
                )
            except ValueError as error:
                if "could not convert string" not in str(error):
                    raise
                advice = "text needs a data frame, which a transformer gives after set_output(transform='pandas')"
                raise KernflowError(f"{error}; {advice}") from None
            return _tables.from_array(X, _tables.array_names(X.shape[1]) if reset else self._columns)
        table = _tables.from_frame(X)
        if reset:
            validate_data(self, X, skip_check_array=True)
            return table
        named = _tables.named_as(table, self._columns)
        nameless = not hasattr(self, "feature_names_in_") and self._columns == _tables.array_names(table.num_columns)
        if nameless and (self._fitted_on_array or set(named.column_names).isdisjoint(self._columns)):
            return table.rename_columns(self._columns)
        return named

    def _fit(
        self, table: pa.Table, added: dict[str, Data], blobs: dict[str, Any] | None = None, **settings: object
    ) -> Self:
        """Takes every column as a feature, unless a parameter gives it another use."""
        own = self.get_params() | settings
        self._columns = table.column_names
        if own.get("features") is None and own.get("tags") is None:
            others = [name for use in ("time", "by", "near") for name in names_of(own.get(use))]
            if names_of(own.get("categories")) == ["none"]:
                others += [field.name for field in table.schema if _tables.is_text(field.type)]
            own["features"] = [name for name in table.column_names if name not in others]
        if own.get("categories") is None and "categories" in own:
            coded = (field.name for field in table.schema if pa.types.is_dictionary(field.type))
            own["categories"] = [name for name in coded if name in names_of(own["features"])]
        for name, values in added.items():
            if len(values) != len(table):
                raise ValueError(
                    f"X has {len(table)} rows, and {name} has {len(values)}: inconsistent numbers of samples"
                )
            table = table.append_column(name, _tables.to_column(values, name))
        for name, value in own.items():
            if value is True and name in ("interval", "band", "confidence"):
                raise KernflowError(f"{name} is a share, such as 0.95")
        if own.get("impute") is not None:  # a plain False would leave it to the default, which may be to fill
            own["impute"] = "true" if own["impute"] else "false"
        own["components"] = own.pop("n_components", None)
        key = uuid.uuid4().hex
        blobs = {"X": _tables.encode(table), **(blobs or {})}
        reply = call("fit", own | {"samples": "X"}, blobs, name=key, method=self._method)
        if dropped := reply["summary"]["dropped"]:
            report = reply["summary"]["model"]
            advice = "; impute=True keeps those with a gap in X" if "impute" in own and not report.get("impute") else ""
            if report.get("categories") and own.get("not_missing") is None:
                advice += "; a level such as NA counts as a gap, unless it is in not_missing"
            warnings.warn(f"rows with gaps are left out ({dropped}){advice}", KernflowWarning, stacklevel=3)
        return self._adopt(key, bytes(reply["blobs"]["model"]), reply["summary"])

    def _adopt(self, key: str, file: bytes, summary: dict[str, Any]) -> Self:
        self._key, self._file, self.summary_ = key, file, summary
        self.settings_ = summary["model"]["settings"]
        return self

    def _answer(self, X: Data, **settings: object) -> pa.Table:
        """Returns the model's results alone, and in the order of X if they have its rows."""
        check_is_fitted(self)
        table, report = self._table(X, reset=False), self.summary_["model"]
        series = report.get("series", {})
        resampled = series.get("every_ns") or series.get("tags")
        numbered = series.get("time") and not resampled and not settings.get("episodes")
        if numbered:  # the rows come back in the order of time
            table = table.append_column(_ROW, pa.array(np.arange(len(table))))
        settings["keep"] = "other" if numbered else "none"
        for name in ("missing", "not_missing"):  # the model has its own, and set_params may have added to them
            settings[name] = getattr(self, name, None)
        reply = call("apply", settings, {"X": _tables.encode(table)}, name=self._key, model=self._file)
        results = _tables.results_of(reply)
        if numbered:
            places = np.full(len(table), -1)
            places[results[_ROW].to_numpy()] = np.arange(len(results))
            results = results.take(pa.array(places, mask=places < 0))
        return results if resampled or settings.get("episodes") else results.select(report["results"])

    def _column(self, X: Data, name: str) -> pa.Table:
        results = self._answer(X)
        if results.num_columns != len(self.summary_["model"]["results"]):
            raise KernflowError(f"this model makes rows of its own from the readings, so call results for its {name}")
        counts = {c["values"]: c["counts"] for c in pc.value_counts(results["status"]).to_pylist()}
        if odd := [f"{status} ({counts[status]})" for status in _DOUBTFUL if status in counts]:
            warnings.warn(f"rows are {', '.join(odd)}; results() shows which", KernflowWarning, stacklevel=3)
        return results

    def results(self, X: Data) -> Data:
        """Returns all that the command line would write, such as the status, as a data frame of X's own kind."""
        results = self._answer(X)
        return _tables.like(X, results, aligned=results.num_columns == len(self.summary_["model"]["results"]))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a .kfm file, for kernflow.load and the command line."""
        check_is_fitted(self)
        Path(path).write_bytes(self._file)

    def push(self, name: str, **settings: object) -> str:
        """Puts the model on a broker, and returns its digest. The settings are the flags of `kernflow model push`."""
        check_is_fitted(self)
        return str(call("push", settings, {"model": self._file}, name=name)["summary"])
