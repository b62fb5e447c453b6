from typing import Any

import numpy as np
import pyarrow as pa

from . import _tables
from ._child import call
from ._tables import Data


def lowess(x: Data, y: Data, span: float = 2 / 3, robust: int = 3, *, xvals: Data = None) -> Data:
    """Returns Cleveland's smooth of y at each x, or at each of xvals, in their own order, with no interpolation.

    The defaults are R's. A row without a y is predicted, and one without an x gives NaN.
    """
    _tables.check_order(x=x, y=y)
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    if x.ndim != 1 or x.shape != y.shape:
        raise ValueError(f"x and y must be vectors of one length, and have the shapes {x.shape} and {y.shape}")
    settings = {"samples": "the data", "target": "y", "span": span, "robust": robust, "keep": "none"}
    tables = {"the data": pa.table({"x": x, "y": y})}
    if xvals is not None:
        if (xvals := np.atleast_1d(np.asarray(xvals, dtype=float))).ndim != 1:
            raise ValueError(f"xvals must be a vector, and has the shape {xvals.shape}")
        tables["X"] = pa.table({"x": xvals})
    reply = call("smooth", settings, {name: _tables.encode(t) for name, t in tables.items()}, method="lwlr")
    return _tables.numbers(_tables.results_of(reply), "prediction")


def ask(model: str, X: Data, **connection: Any) -> Data:  # noqa: ANN401
    """Has the workers of a broker answer a data frame. Nothing is stored.

    The connection takes the flags' names, such as server and token, and defaults to NATS_URL and the like.
    """
    if _tables.is_frame(X):
        table = _tables.from_frame(X)
    else:
        array = np.asarray(X, dtype=float)
        table = _tables.from_array(array, _tables.array_names(array.shape[1]))
    reply = call("ask", connection | {"model": model}, {"X": _tables.encode(table)})
    return _tables.like(X, _tables.results_of(reply))
