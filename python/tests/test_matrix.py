"""Plain numbers go to the child as a matrix, and an Arrow table never does. Both must give the very same."""

import copy
import pickle
import warnings

import kernflow
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from kernflow import KPCA, LWLR, OLS, _child
from sklearn.base import clone

KINDS = {
    "array": lambda x: x,
    "by columns": np.asfortranarray,
    "pandas": pd.DataFrame,
    "polars": lambda x: pl.DataFrame(x, schema=[f"x{j}" for j in range(x.shape[1])], orient="row"),
}


def arrow(x):
    return pa.table({f"x{j}": x[:, j].copy() for j in range(x.shape[1])})


@pytest.fixture
def sent(monkeypatch):
    """Lists the requests that were answered from a matrix."""
    done, exchange = [], _child._exchange

    def watch(request, blobs):
        reply = exchange(request, blobs)
        if "matrix" in blobs and "error" not in reply:
            done.append(request["do"])
        return reply

    monkeypatch.setattr(_child, "_exchange", watch)
    return done


def tables(dirt, dtype):
    rng = np.random.default_rng(1)
    x, queries = (rng.uniform(1, 50, (n, 4)) for n in (120, 30))
    y = np.sin(x[:, 0] / 9) + x[:, 1] / 20 + rng.normal(0, 0.1, len(x))
    queries[:6, 1] = [np.nan, np.inf, -999, -999.9, 9999, 1e30]
    queries[7] = np.nan
    if dirt == "gaps":
        x[::9, 2], x[5, 0], y[7] = np.nan, np.inf, np.nan
    elif dirt == "codes":
        x[::11, 1], x[3, 2], y[4] = -999.9, 9999, -9999
    elif dirt == "huge code":
        x[::11, 1] = 1e30
    elif dirt == "wild":
        x[17, 3] = 41234.5
    return x.astype(dtype), y, queries.astype(dtype)


def outcome(model, make, x, y, queries, **more):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = clone(model).fit(make(x), y, **more)
        answer = getattr(model, "predict", None) or model.transform
        numbers, results = answer(make(queries)), pa.table(model.results(make(queries)))
        assert numbers.flags.writeable
    columns = {name: [None if v != v else v for v in results[name].to_pylist()] for name in results.column_names}  # noqa: PLR0124
    return model._whole_file(), model.summary_, repr(numbers.tolist()), columns, [str(w.message) for w in caught]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("dirt", ["none", "gaps", "codes", "huge code", "wild"])
@pytest.mark.parametrize(
    "model",
    [OLS(interval=0.9, slopes=True), OLS(impute=False), LWLR(span=0.5, diagnostics=True), KPCA(3, reconstruct=True)],
    ids=repr,
)
def test_a_matrix_gives_what_a_table_does(model, dirt, dtype, sent):
    data = tables(dirt, dtype)
    want = outcome(model, arrow, *data)
    assert sent == []
    for make in KINDS.values():
        assert outcome(model, make, *data) == want
    needs_reader = dirt == "huge code" and dtype is np.float64  # which also knows that code in 32 bits
    assert sent == (["fit"] if needs_reader else ["fit", "apply", "apply"]) * len(KINDS)


@pytest.mark.parametrize(
    ("model", "matrices"),
    [
        (LWLR(), ["fit", "apply", "apply"]),
        (OLS(missing=[-999.9, 9999]), ["apply", "apply"]),
        (KPCA(2, landmarks=20), ["apply", "apply"]),
        (OLS(missing=1e30), []),
        (OLS(features=["x2", "x0"]), []),
        (OLS(when="x0 > 9"), []),
    ],
    ids=repr,
)
def test_settings_choose_the_route_and_not_the_result(model, matrices, sent):
    data = tables("codes", np.float32)
    assert outcome(model, np.asarray, *data) == outcome(model, arrow, *data)
    assert sent == matrices


def test_weights_and_whole_numbers(sent):
    x, y, _ = tables("none", float)
    x = x.astype(int)
    data, weights = (x, y, x[:9]), np.arange(len(x)) % 3
    want = outcome(OLS(), arrow, *data, sample_weight=weights)
    assert outcome(OLS(), pd.DataFrame, *data, sample_weight=weights) == want
    assert sent == ["fit", "apply", "apply"]


def test_errors_are_the_same():
    x, y, _ = tables("none", float)
    for model, data in [(OLS(), (x * np.nan, y)), (OLS(), (x, y, -np.ones(len(y)))), (KPCA(), (x * 0,))]:
        errors = []
        for make in (np.asarray, arrow):
            with pytest.raises(kernflow.KernflowError) as error:
                model.fit(make(data[0]), *data[1:])
            errors.append(str(error.value))
        assert errors[0] == errors[1]


def test_a_code_that_is_set_after_the_fit_counts():
    x, y, _ = tables("none", float)
    model = OLS(impute=False).fit(x, y).set_params(missing=x[0, 0])
    with pytest.warns(kernflow.KernflowWarning, match=r"invalid_input \(1\)"):
        assert np.isnan(model.predict(x[:2])).tolist() == [True, False]


def test_a_wide_model_outlives_the_child_and_its_samples(sent):
    x = np.random.default_rng(1).normal(size=(40, 20_000))
    queries, model = x[:3] + 0.1, KPCA(3).fit(x)
    want = KPCA(3).fit(arrow(x)).transform(arrow(queries))
    x[:] = 0
    assert (model.transform(queries) == want).all()
    _child._stop()
    assert (pickle.loads(pickle.dumps(model)).transform(queries) == want).all()
    assert sent == ["fit", "apply", "apply"]


def test_later_calls_leave_models_and_answers_as_they_are():
    x, y, _ = tables("none", float)
    models = [LWLR(span=0.5).fit(x, y), OLS(window=50).fit(x, y)]
    answers = [model.predict(x) for model in models]
    want, twin = np.array(answers), copy.copy(models[0])
    OLS().fit(-x, y).predict(-x)
    assert (np.array([model.predict(x) for model in models]) == want).all()
    models[0].fit(-x, y)
    assert (twin.predict(x) == want[0]).all()
    assert (np.array(answers) == want).all()
