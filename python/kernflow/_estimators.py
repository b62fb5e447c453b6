"""Kernel PCA, the fault monitor, and reading any estimator from a file."""

import os
from dataclasses import field
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted

from . import _tables
from ._base import Model, new_key
from ._child import Reply, call
from ._parameters import Columns, Sampling, Series, parameters
from ._regression import LWLR, OLS, LWLRClassifier
from ._tables import Data


@parameters
class KPCA(TransformerMixin, Model, Sampling):  # type: ignore[misc]
    """Kernel PCA. By default it keeps two components. Fitted attributes: eigenvalues_, settings_ and summary_."""

    _method = "kpca"

    n_components: int | None = field(default=None, kw_only=False)
    variance: float | None = None
    kernel: str | None = None
    gamma: float | None = None
    power: float | None = None
    degree: int | None = None
    coef0: float | None = None
    landmarks: int | None = None
    reconstruct: bool = False
    impute: bool = False

    def fit(self, X: Data, y: Data = None) -> Self:
        return self._fit(self._rows(X, reset=True), {})

    def _adopt(self, key: str, file: Data, reply: Reply) -> Self:
        report = reply["summary"]["model"]
        self.eigenvalues_ = np.array([component["eigenvalue"] for component in report.get("components", ())])
        return super()._adopt(key, file, reply)

    def get_feature_names_out(self, input_features: Data = None) -> Data:
        """Returns the names of the scores. input_features, if given, must be the columns of the fit."""
        check_is_fitted(self)
        if input_features is not None:
            if hasattr(self, "feature_names_in_") and list(input_features) != list(self.feature_names_in_):
                raise ValueError("input_features is not equal to feature_names_in_")
            if len(input_features) != self.n_features_in_:
                raise ValueError(
                    f"input_features should have length equal to number of features ({self.n_features_in_}), "
                    f"got {len(input_features)}"
                )
        return np.array(self._scores(), dtype=object)

    def _scores(self) -> list[str]:
        self._check_fitted()
        return [name for name in self.summary_["model"]["results"] if name.startswith("pc")]

    def transform(self, X: Data) -> Data:
        """Returns the scores. With reconstruct, results() has each row mapped back from them."""
        return self._numbers(X, self._scores(), "scores")

    def inverse_transform(self, X: Data) -> Data:
        """Returns the rows that have the given scores, in the features' own units."""
        self._check_fitted()
        scores = _tables.as_matrix(check_array(X, ensure_all_finite="allow-nan"))
        if scores.shape[1] != len(self._scores()):
            raise ValueError(f"X has {scores.shape[1]} columns, and the model has {len(self._scores())} components")
        reply = call("reconstruct", {}, {"matrix": scores}, model=self._whole_file, name=self._key)
        return reply["blobs"]["matrix"].view(float).reshape(len(scores), -1)


@parameters
class Monitor(Model, Columns, Series):
    """A fault monitor. Fit it on normal operation, and give it rows in the order of time."""

    _method = "monitor"
    _least_rows = 10

    confidence: float | None = None
    smoothing: float | None = None
    clear_after: int | None = None

    def __sklearn_tags__(self) -> Any:  # noqa: ANN401
        tags = super().__sklearn_tags__()
        tags.non_deterministic = True  # scikit-learn's only way to say that a row's answer depends on those before it
        return tags

    def fit(self, X: Data, y: Data = None, calibrate: Data = None) -> Self:
        """calibrate is another normal period, to set the limits."""
        rows = self._rows(X, reset=True)
        if calibrate is None:
            return self._fit(rows, {})
        self._columns = rows.names
        blobs = {"calibrate": _tables.encode(self._rows(calibrate, reset=False).table())}
        return self._fit(rows, {}, blobs, calibrate="calibrate")

    def predict(self, X: Data) -> Data:
        """Returns whether each row is in alarm. One that could not be judged is not; results() tells them apart."""
        return np.array(self._column(self._queries(X), "alarms")["alarm"].fill_null(False))

    def decision_function(self, X: Data) -> Data:
        """Returns how far each row's larger statistic is above its limit, in limits. It is negative for a normal row.

        An alarm also outlasts its cause, and a frozen sensor raises one by itself.
        """
        results = self._column(self._queries(X), "scores")
        return np.maximum(_tables.numbers(results, "t2"), _tables.numbers(results, "spe")) - 1

    def episodes(self, X: Data, alarm_after: int | None = None) -> Data:
        """Returns a row for each alarm, with its start, end, peak and suspects. Rows count from 1."""
        results = self._answer(self._queries(X), episodes=True, alarm_after=alarm_after)
        return _tables.like(X, results, aligned=False)


def load(path: str | os.PathLike[str]) -> LWLR | LWLRClassifier | OLS | KPCA | Monitor:
    """Reads a .kfm file. Its settings become the estimator's parameters. Two words as the target give a classifier."""
    file, key = Path(path).read_bytes(), new_key()
    reply = call("show", {}, {"model": file}, name=key)
    report = reply["summary"]["model"]
    kinds: list[type[LWLR | LWLRClassifier | OLS | KPCA | Monitor]] = [LWLR, OLS, KPCA, Monitor]
    if ("class" in report["results"] or "classes" in report) and report["method"] == "lwlr":
        kinds = [LWLRClassifier]
    model = next(kind for kind in kinds if kind._method == report["method"])()
    series = report.get("series", {})
    chosen = {name.replace("-", "_"): value for name, value in report["settings"].items()}
    stored = {"impute": False} | report | series | report.get("rules", {}) | chosen
    stored["n_components"] = report["settings"].get("components")
    durations = ("delay", "lateness", "settle")
    stored |= {name: f"{series[f'{name}_ns']}ns" for name in durations if f"{name}_ns" in series}
    if "time_of_day" in series:
        stored["time"] = f"{series['time']},{series['time_of_day']}"
    model.set_params(**{name: stored[name] for name in model.get_params() if name in stored})
    keys = [series.get("time"), series.get("time_of_day"), report.get("by"), *report.get("when_columns", ())]
    inputs = [*stored["features"], *report.get("near", ()), *filter(None, keys)]
    model._columns = list(dict.fromkeys(inputs))
    model.n_features_in_ = len(model._columns)
    if model._columns != _tables.array_names(model.n_features_in_):
        model.feature_names_in_ = np.array(model._columns, dtype=object)
    return model._adopt(key, file, reply)
