"""The estimators. Their parameters are the command line's flags, and None leaves one to kernflow."""

import contextlib
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
from sklearn.base import RegressorMixin, TransformerMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d

from . import _tables
from ._base import Model, names_of, new_key, unused
from ._child import KernflowWarning, Reply, call
from ._tables import Data

Names = Sequence[str] | str | None
Codes = Sequence[float | str] | float | str | None
Shares = Sequence[float] | float | str | None
Lags = Sequence[int] | str | None


def _numbers(values: Data) -> Data:
    if _tables.is_floats(values, 1):
        return values
    return column_or_1d(check_array(values, ensure_2d=False, dtype=_tables.FLOATS, ensure_all_finite=False), warn=True)


class _Regression(RegressorMixin, Model):  # type: ignore[misc]
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Leaves out the rows with a gap in y, and with impute=False or in a series, those with one in X."""
        _tables.check_order(X=X, y=y, sample_weight=sample_weight)
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        rows, name = self._rows(X, reset=True), getattr(y, "name", None)
        if name is not None and name in rows.names and self.features is None:
            warnings.warn(
                f"X has a column {name!r}, like the target; drop it if it is that", KernflowWarning, stacklevel=2
            )
        target, weight = unused(name if isinstance(name, str) and name else "y", rows.names), None
        added = {"target": _numbers(y)}
        if not np.isfinite(y := added["target"]).all() and (np.isinf(y).any() or np.isnan(y).all()):
            raise ValueError("Input y contains NaN only, or infinity")
        if sample_weight is not None:
            weight = unused(f"{target}_weight", rows.names)
            added["weight"] = _numbers(sample_weight)
            if not added["weight"].any():
                raise ValueError("every sample_weight is zero")
        return self._fit(rows, added, target=target, weight=weight)

    def _adopt(self, key: str, file: Data, reply: Reply) -> Self:
        report = reply["summary"]["model"]
        # An estimator learns no further labels, so the error of a model that does is not its own.
        self.rmse_ = report.get("frozen_rmse") or report.get("promised_rmse")
        return super()._adopt(key, file, reply)

    def predict(self, X: Data) -> Data:
        """Returns NaN for a row with no answer. results() has the reason, and any intervals and slopes."""
        return self._numbers(X, ["prediction"], "predictions").reshape(-1)

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """Returns R², without the rows that have a gap in y, or one in X that the model does not fill.

        Any other row with no answer counts as if it got y's mean, so that a search does not favour answering few.
        """
        _tables.check_order(X=X, y=y, sample_weight=sample_weight)
        y, results = _numbers(y), self._column(self._queries(X), "predictions")
        check_consistent_length(y, range(len(results)), sample_weight)
        report = self.summary_["model"]
        rules = report.get("rules", {})
        codes = [
            *rules.get("missing", ()),
            *rules.get("columns", {}).get(report["target"], {}).get("missing", ()),
            *",".join(names_of(self.missing)).split(","),
        ]
        known = ~np.isnan(y) & (results["status"].fill_null("invalid_input").to_numpy() != "invalid_input")
        for code in codes:
            with contextlib.suppress(ValueError):  # a word is in no column of numbers
                known &= y != y.dtype.type(code)
        weight = None if sample_weight is None else np.asarray(sample_weight)[known]
        if not known.any():
            raise ValueError("every row has a gap, so there is nothing to score")
        y, predictions = y[known], _tables.numbers(results, "prediction")[known]
        predictions[np.isnan(predictions)] = np.average(y, weights=weight)
        return float(r2_score(y, predictions, sample_weight=weight))


class LWLR(_Regression):
    """Locally weighted regression. Without a bandwidth, neighbors or a span, it tunes itself.

    Fitted attributes: settings_, with all that was chosen; rmse_, the held-out error if it tuned;
    feature_importances_, if it learned a metric; and summary_.
    """

    _method = "lwlr"

    def __init__(
        self,
        *,
        bandwidth: float | None = None,
        neighbors: int | None = None,
        span: float | None = None,
        cv: str | None = None,
        kernel: str | None = None,
        degree: int | None = None,
        metric: str | None = None,
        ridge: float | None = None,
        robust: int = 0,
        exact: bool = False,
        tolerance: float | None = None,
        near: Names = None,
        interval: float | None = None,
        band: float | None = None,
        quantiles: Shares = None,
        slopes: bool = False,
        diagnostics: bool = False,
        features: Names = None,
        categories: Names = None,
        impute: bool | None = None,
        missing: Codes = None,
        not_missing: Names = None,
        scale: str = "z",
        window: int | None = None,
        time: str | None = None,
        by: str | None = None,
        lags: Lags = None,
        timezone: str | None = None,
        quality: str | None = None,
        lateness: str | None = None,
        when: str | None = None,
        settle: str | None = None,
        delay: int | str | None = None,
    ) -> None:
        self.bandwidth, self.neighbors, self.span, self.cv, self.kernel = bandwidth, neighbors, span, cv, kernel
        self.degree, self.metric, self.ridge, self.robust, self.exact = degree, metric, ridge, robust, exact
        self.tolerance, self.near, self.interval, self.band, self.slopes = tolerance, near, interval, band, slopes
        self.diagnostics, self.features, self.categories, self.impute = diagnostics, features, categories, impute
        self.scale, self.window, self.time, self.by, self.lags = scale, window, time, by, lags
        self.timezone, self.quality, self.lateness, self.delay = timezone, quality, lateness, delay
        self.when, self.settle = when, settle
        self.missing, self.not_missing = missing, not_missing
        self.quantiles = quantiles

    @property
    def feature_importances_(self) -> Data:
        shares = {feature["name"]: feature["share"] for feature in self.summary_["model"].get("importance", ())}
        if not shares:
            raise AttributeError("only a model that has learned a metric has importances")
        return np.array([shares.get(name, 0.0) + shares.get(f"{name}=missing", 0.0) for name in self._columns])


class OLS(_Regression):
    """Ordinary least squares. Fitted attributes: coef_, intercept_, settings_, and summary_ with the terms' names."""

    _method = "ols"

    def __init__(
        self,
        *,
        interval: float | None = None,
        band: float | None = None,
        quantiles: Shares = None,
        slopes: bool = False,
        features: Names = None,
        categories: Names = None,
        impute: bool | None = None,
        missing: Codes = None,
        not_missing: Names = None,
        scale: str = "z",
        window: int | None = None,
        time: str | None = None,
        by: str | None = None,
        lags: Lags = None,
        timezone: str | None = None,
        quality: str | None = None,
        lateness: str | None = None,
        when: str | None = None,
        settle: str | None = None,
        delay: int | str | None = None,
    ) -> None:
        self.interval, self.band, self.slopes, self.features, self.categories = (
            interval,
            band,
            slopes,
            features,
            categories,
        )
        self.impute, self.scale, self.window, self.time, self.by, self.lags = impute, scale, window, time, by, lags
        self.timezone, self.quality, self.lateness, self.delay = timezone, quality, lateness, delay
        self.when, self.settle = when, settle
        self.missing, self.not_missing = missing, not_missing
        self.quantiles = quantiles

    def _adopt(self, key: str, file: Data, reply: Reply) -> Self:
        report = reply["summary"]["model"]
        if terms := [term["value"] for term in report.get("coefficients", ())]:  # groups have their own
            self.intercept_, self.coef_ = terms[0], np.array(terms[1:], dtype=float)
        return super()._adopt(key, file, reply)


class KPCA(TransformerMixin, Model):  # type: ignore[misc]
    """Kernel PCA. By default it keeps two components. Fitted attributes: eigenvalues_, settings_ and summary_."""

    _method = "kpca"

    def __init__(
        self,
        n_components: int | None = None,
        *,
        variance: float | None = None,
        kernel: str | None = None,
        gamma: float | None = None,
        power: float | None = None,
        degree: int | None = None,
        coef0: float | None = None,
        landmarks: int | None = None,
        reconstruct: bool = False,
        features: Names = None,
        categories: Names = None,
        impute: bool = False,
        missing: Codes = None,
        not_missing: Names = None,
        scale: str = "z",
    ) -> None:
        self.n_components, self.variance, self.kernel, self.gamma, self.power = (
            n_components,
            variance,
            kernel,
            gamma,
            power,
        )
        self.degree, self.coef0, self.landmarks, self.reconstruct = degree, coef0, landmarks, reconstruct
        self.features, self.categories, self.impute, self.scale = features, categories, impute, scale
        self.missing, self.not_missing = missing, not_missing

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


class Monitor(Model):
    """A fault monitor. Fit it on normal operation, and give it rows in the order of time."""

    _method = "monitor"
    _least_rows = 10

    def __init__(
        self,
        *,
        confidence: float | None = None,
        smoothing: float | None = None,
        clear_after: int | None = None,
        features: Names = None,
        missing: Codes = None,
        time: str | None = None,
        by: str | None = None,
        lags: Lags = None,
        timezone: str | None = None,
        quality: str | None = None,
        lateness: str | None = None,
        when: str | None = None,
        settle: str | None = None,
    ) -> None:
        self.confidence, self.smoothing, self.clear_after = confidence, smoothing, clear_after
        self.features, self.missing, self.time, self.by, self.lags = features, missing, time, by, lags
        self.timezone, self.quality, self.lateness = timezone, quality, lateness
        self.when, self.settle = when, settle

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

    def episodes(self, X: Data, alarm_after: int | None = None) -> Data:
        """Returns a row for each alarm, with its start, end, peak and suspects. Rows count from 1."""
        results = self._answer(self._queries(X), episodes=True, alarm_after=alarm_after)
        return _tables.like(X, results, aligned=False)


def load(path: str | os.PathLike[str]) -> LWLR | OLS | KPCA | Monitor:
    """Reads a .kfm file. Its settings become the estimator's parameters."""
    file, key = Path(path).read_bytes(), new_key()
    reply = call("show", {}, {"model": file}, name=key)
    report = reply["summary"]["model"]
    kinds: list[type[LWLR | OLS | KPCA | Monitor]] = [LWLR, OLS, KPCA, Monitor]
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
