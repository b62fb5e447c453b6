"""The estimators that predict a target."""

import contextlib
import json
import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from . import _tables
from ._base import Model, names_of, unused
from ._child import KernflowWarning, Reply, call
from ._parameters import Local, Prediction, Shares, parameters
from ._tables import Data


def _numbers(values: Data, *, several: bool = False) -> Data:
    if _tables.is_floats(values, 1):
        return values
    array = check_array(values, ensure_2d=False, dtype=_tables.FLOATS, ensure_all_finite=False)
    return array if several and array.ndim == 2 and array.shape[1] > 1 else column_or_1d(array, warn=True)


class _Supervised(Model):
    def _fit_to(self, X: Data, y: Data, sample_weight: Data, **more: Any) -> Self:  # noqa: ANN401
        _tables.check_order(X=X, y=y, sample_weight=sample_weight)
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        rows, given = self._rows(X, reset=True), list(getattr(y, "columns", [getattr(y, "name", None)]))
        for name in given:
            if name is not None and name in rows.names and self.features is None:
                warnings.warn(
                    f"X has a column {name!r}, like the target; drop it if it is that", KernflowWarning, stacklevel=3
                )
        y, settings = self._targets(y)
        if not np.isfinite(y).all() and (np.isinf(y).any() or np.isnan(y).all(axis=0).any()):
            raise ValueError("Input y contains NaN only, or infinity")
        columns, names = [y] if y.ndim == 1 else list(y.T), list[str]()
        for j in range(len(columns)):
            name = given[j] if j < len(given) else None
            usual = f"y{j}" if len(columns) > 1 else "y"
            names.append(unused(name if isinstance(name, str) and name else usual, rows.names + names))
        target = ",".join(name.replace(",", "\\,") for name in names) if len(names) > 1 else names[0]
        added, weight = dict(zip(names, columns, strict=True)), None
        if sample_weight is not None:
            weight = unused(f"{names[0]}_weight", rows.names + names)
            added[weight] = _numbers(sample_weight)
            if not added[weight].any():
                raise ValueError("every sample_weight is zero")
        return self._fit(rows, added, target=target, weight=weight, **settings, **more)

    def _targets(self, y: Data) -> tuple[Data, dict[str, Any]]:
        """Returns y as numbers, and what else the fit must know of it."""
        return _numbers(y, several=True), {}

    def _reports(self) -> list[dict[str, Any]]:
        """Returns one for each target."""
        report = self.summary_["model"]
        return list(report.get("by_target", [report]))

    def _for_each_target(self, values: list[Any]) -> Data:
        return values[0] if len(values) == 1 else np.array(values, dtype=float)

    def _adopt(self, key: str, file: Data, reply: Reply) -> Self:
        super()._adopt(key, file, reply)
        # An estimator learns no further labels, so the error of a model that does is not its own.
        self.rmse_ = self._for_each_target([r.get("frozen_rmse") or r.get("promised_rmse") for r in self._reports()])
        return self

    def _prefixes(self) -> list[str]:
        self._check_fitted()
        return [f"{name}_" for name in self.summary_["model"].get("targets", ())] or [""]

    def _predictions(self, X: Data) -> Data:
        predictions = self._numbers(X, [f"{prefix}prediction" for prefix in self._prefixes()], "predictions")
        return predictions if predictions.shape[1] > 1 else predictions.reshape(-1)

    @property
    def feature_importances_(self) -> Data:
        """Has each feature's share in a learned metric, and for several targets a row for each."""
        rows = []
        for report in self._reports():
            shares = {feature["name"]: feature["share"] for feature in report.get("importance", ())}
            if not shares:
                raise AttributeError("only a model that has learned a metric has importances")
            rows.append(np.array([shares.get(n, 0.0) + shares.get(f"{n}=missing", 0.0) for n in self._columns]))
        return self._for_each_target(rows)


class _Regression(RegressorMixin, _Supervised):  # type: ignore[misc]
    def __sklearn_tags__(self) -> Any:  # noqa: ANN401
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Leaves out the rows with a gap in y, and with impute=False or in a series, those with one in X.

        y may have a column for each of several targets, each with its own gaps.
        """
        return self._fit_to(X, y, sample_weight)

    def predict(self, X: Data) -> Data:
        """Returns NaN for a row with no answer. results() has the reason, and any intervals and slopes."""
        return self._predictions(X)

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """Returns R², without the rows that have a gap in y, or one in X that the model does not fill.

        Any other row with no answer counts as if it got y's mean, so that a search does not favour answering few.
        For several targets it is the mean of theirs.
        """
        _tables.check_order(X=X, y=y, sample_weight=sample_weight)
        y, results = _numbers(y, several=True), self._column(self._queries(X), "predictions")
        check_consistent_length(y, range(len(results)), sample_weight)
        scores = []
        for report, prefix, actual in zip(self._reports(), self._prefixes(), y.reshape(len(y), -1).T, strict=True):
            rules = report.get("rules", {})
            codes = [
                *rules.get("missing", ()),
                *rules.get("columns", {}).get(report["target"], {}).get("missing", ()),
                *",".join(names_of(self.missing)).split(","),
            ]
            statuses = results[f"{prefix}status"].fill_null("invalid_input").to_numpy()
            known = ~np.isnan(actual) & (statuses != "invalid_input")
            for code in codes:
                with contextlib.suppress(ValueError):  # a word is in no column of numbers
                    known &= actual != actual.dtype.type(code)
            weight = None if sample_weight is None else np.asarray(sample_weight)[known]
            if not known.any():
                raise ValueError("every row has a gap, so there is nothing to score")
            predictions = _tables.numbers(results, f"{prefix}prediction")[known]
            predictions[np.isnan(predictions)] = np.average(actual[known], weights=weight)
            scores.append(r2_score(actual[known], predictions, sample_weight=weight))
        return float(np.mean(scores))


@parameters
class LWLR(_Regression, Local):
    """Locally weighted regression. Without a bandwidth, neighbors or a span, it tunes itself.

    Fitted attributes: settings_, with all that was chosen; rmse_, the held-out error if it tuned;
    feature_importances_, if it learned a metric; and summary_.
    """

    _method = "lwlr"

    family: str | None = None
    robust: int = 0
    quantiles: Shares = None


@parameters
class LWLRClassifier(ClassifierMixin, _Supervised, Local):  # type: ignore[misc]
    """Local logistic regression, for two classes. Without a bandwidth, neighbors or a span, it tunes itself.

    Fitted attributes: classes_, settings_, feature_importances_ if it learned a metric, and summary_.
    In results(), the prediction and its bounds are the probability of classes_[1], or of two words, that of the event.
    """

    _method = "lwlr"

    def __sklearn_tags__(self) -> Any:  # noqa: ANN401
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Leaves out the rows with a gap in y."""
        return self._fit_to(X, y, sample_weight, family="binomial")

    def _targets(self, y: Data) -> tuple[Data, dict[str, Any]]:
        y = column_or_1d(y, warn=True)
        known = ~_tables.to_column(y, "y").is_null().to_numpy(zero_copy_only=False)
        labels = np.array(y[known].tolist()) if y.dtype == object else y[known]
        if not known.any() or labels.dtype.kind == "f" and np.isinf(labels).any():
            raise ValueError("Input y contains NaN only, or infinity")
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        if len(self.classes_) != 2:
            count = f"{len(self.classes_)} class{'es' * (len(self.classes_) > 1)}"
            raise ValueError(f"Only binary classification is supported, and y has {count}")
        numbers = np.full(len(y), np.nan)
        if labels.dtype.kind != "U":
            numbers[known] = labels == self.classes_[1]
            return numbers, {
                "blobs": {"classes": "\0".join(json.dumps(c, default=str) for c in self.classes_.tolist()).encode()}
            }
        words = call("order", {}, {"words": "\0".join(self.classes_).encode()})["summary"]
        numbers[known] = labels == words[1]
        return numbers, {"blobs": {"words": "\0".join(words).encode()}}

    def _adopt(self, key: str, file: Data, reply: Reply) -> Self:
        report = reply["summary"]["model"]
        words = report.get("rules", {}).get("columns", {}).get(report["target"], {}).get("words")
        if not hasattr(self, "classes_"):
            self.classes_ = np.unique(words or [json.loads(value) for value in report["classes"]])
        self._event_first = words is not None and words[1] == self.classes_[0]
        return super()._adopt(key, file, reply)

    def predict_proba(self, X: Data) -> Data:
        """Returns a column for each of classes_, with NaN for a row that has no answer."""
        event = self._predictions(X)
        return np.column_stack([event, 1 - event] if self._event_first else [1 - event, event])

    def predict(self, X: Data) -> Data:
        """Returns the likelier class. No class can stand for a row without an answer, so that is an error."""
        second = self.predict_proba(X)[:, 1]
        if unanswered := int(np.isnan(second).sum()):
            raise ValueError(f"{unanswered} rows have no answer; predict_proba gives them NaN, and results() says why")
        return self.classes_[(second > 0.5).astype(int)]


@parameters
class OLS(_Regression, Prediction):
    """Ordinary least squares. Fitted attributes: coef_, intercept_, settings_ and summary_.

    summary_["model"]["coefficients"] has each term's name, value, std_error, t and p.
    """

    _method = "ols"

    quantiles: Shares = None

    def _adopt(self, key: str, file: Data, reply: Reply) -> Self:
        super()._adopt(key, file, reply)
        terms = [[term["value"] for term in report.get("coefficients", ())] for report in self._reports()]
        if terms[0] and len(set(map(len, terms))) == 1:  # groups have their own
            self.intercept_ = self._for_each_target([own[0] for own in terms])
            self.coef_ = self._for_each_target([np.array(own[1:], dtype=float) for own in terms])
        return self
