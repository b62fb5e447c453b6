"""The estimators' parameters. They are the command line's flags, and None leaves one to kernflow."""

import inspect
import json
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from importlib.resources import files
from typing import Any, TypeVar, dataclass_transform

Names = Sequence[str] | str | None
Codes = Sequence[float | str] | float | str | None
Shares = Sequence[float] | float | str | None
Lags = Sequence[int] | str | None
Periods = Mapping[str, float] | str | None

_Class = TypeVar("_Class", bound=type[Any])
_HELP: dict[str, dict[str, str]] = json.loads(files(__package__).joinpath("_help.json").read_text("utf-8"))


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def parameters(kind: _Class) -> _Class:
    """Makes a class's fields the parameters of its constructor, and if it is an estimator, lists them in its help."""
    dataclass(kw_only=True, eq=False, repr=False)(kind)
    if texts := _HELP.get(getattr(kind, "_method", "")):
        entries = [
            f"{f.name} : default={f.default!r}\n{textwrap.indent(textwrap.fill(texts[f.name], 100), '    ')}"
            for f in reversed(fields(kind))
        ]
        kind.__doc__ = "\n".join([inspect.cleandoc(kind.__doc__ or ""), "", "Parameters", "----------", *entries])
    return kind


@parameters
class Series:
    time: str | None = None
    by: str | None = None
    lags: Lags = None
    timezone: str | None = None
    quality: str | None = None
    lateness: str | None = None
    when: str | None = None
    settle: str | None = None


@parameters
class Columns:
    features: Names = None
    periodic: Periods = None
    missing: Codes = None


@parameters
class Sampling(Columns):
    categories: Names = None
    not_missing: Names = None
    scale: str = "z"


@parameters
class Prediction(Sampling, Series):
    impute: bool | None = None
    window: int | None = None
    delay: int | str | None = None
    interval: float | None = None
    band: float | None = None
    slopes: bool = False
    explain: bool = False


@parameters
class Local(Prediction):
    bandwidth: float | None = None
    neighbors: int | None = None
    span: float | None = None
    cv: str | None = None
    kernel: str | None = None
    degree: int | None = None
    metric: str | None = None
    ridge: float | None = None
    exact: bool = False
    tolerance: float | None = None
    near: Names = None
    diagnostics: bool = False
