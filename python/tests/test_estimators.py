import json
import pickle
import re
import socket
import subprocess
from pathlib import Path

import kernflow
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import COMMAND
from kernflow import KPCA, LWLR, OLS, KernflowError, KernflowWarning, LWLRClassifier, Monitor
from sklearn.decomposition import KernelPCA
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

pytestmark = pytest.mark.filterwarnings("ignore::kernflow.KernflowWarning")

# docs/reference/python.md lists these too.
WEIGHTS = {
    "check_sample_weight_equivalence_on_dense_data": "a weight is not a count of copies: it leaves the scaling as it is"
}
EXCEPTIONS = {LWLR: WEIGHTS, LWLRClassifier: WEIGHTS, OLS: WEIGHTS, KPCA: {}, Monitor: {}}


@parametrize_with_checks(
    [LWLR(), LWLRClassifier(), OLS(), KPCA(), Monitor()], expected_failed_checks=lambda model: EXCEPTIONS[type(model)]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_answers_equal_scikit_learns():
    rng = np.random.default_rng(1)
    x, y, w = rng.normal(size=(80, 3)), rng.normal(size=80), rng.uniform(1, 2, 80)
    ours, theirs = OLS().fit(x, y, w), LinearRegression().fit(x, y, w)
    np.testing.assert_allclose([ours.intercept_, *ours.coef_], [theirs.intercept_, *theirs.coef_], atol=1e-10)
    want = KernelPCA(3, kernel="rbf", gamma=0.2).fit(x).transform(x + 0.1)
    np.testing.assert_allclose(KPCA(3, gamma=0.2, scale="none").fit(x).transform(x + 0.1), want, atol=1e-9)


def test_lowess_is_the_definition():
    rng = np.random.default_rng(2)
    x = rng.uniform(0, 10, 500)
    y = np.sin(x) + rng.normal(0, 0.2, 500)
    want = []
    for at in x:
        distance = np.abs(x - at)
        weights = np.clip(1 - (distance / np.sort(distance)[149]) ** 3, 0, 1) ** 3
        want.append(np.polyfit(x - at, y, 1, w=np.sqrt(weights))[1])
    np.testing.assert_allclose(kernflow.lowess(x, y, span=0.3, robust=0), want, atol=1e-8)
    y[0] = 1000
    assert np.abs(kernflow.lowess(x, y, span=0.3) - want).max() < 0.15


@pytest.mark.parametrize(
    "convert", [lambda frame: frame, pl.from_pandas, lambda frame: pa.table(frame.reset_index(drop=True))]
)
def test_results_equal_the_command_lines(houses, command, convert):
    houses.to_csv("houses.csv", index=False)
    flags = "--target price --categories zone,heating --impute --interval 0.9 --slopes --band 0.9"
    flags += " --quantiles 0.1,0.5"
    command(f"run lwlr --samples houses.csv {flags} --keep none --out want.parquet --summary summary.json")
    X = convert(houses.drop(columns="price").astype({"zone": str}).astype({"zone": "category"}))
    model = LWLR(interval=0.9, slopes=True, band=0.9, quantiles=np.array([0.1, 0.5])).fit(X, houses.price)
    results, summary = model.results(X), json.loads(Path("summary.json").read_text())
    assert type(results) is type(X)
    got = results.reset_index(drop=True) if isinstance(results, pd.DataFrame) else results.to_pandas()
    pd.testing.assert_frame_equal(got, pd.read_parquet("want.parquet"), rtol=1e-9)
    assert model.settings_ == summary["model"]["settings"] and model.rmse_ == summary["tuning"]["rmse"]
    assert (
        list(model.feature_names_in_) == ["area", "age", "zone", "heating"] and model.feature_importances_.argmax() == 0
    )


def test_files_and_pickles_keep_a_model(houses, command):
    X = houses.drop(columns="price")
    model = LWLR(span=0.3).fit(X, houses.price)
    assert model.summary_["model"]["categories"] == ["zone", "heating"] and model.results(X).index.equals(X.index)
    model.save("m.kfm")
    X.to_csv("x.csv", index=False)
    command("apply m.kfm --queries x.csv --out want.csv")
    others = [OLS().fit(X, houses.price) for _ in range(5)]  # so that the child forgets the first
    loaded = kernflow.load("m.kfm")
    for copy in (loaded, pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(copy.predict(X[X.columns[::-1]]), pd.read_csv("want.csv").prediction, rtol=1e-9)
    assert loaded.span == 0.3 and len(others) == 5


def test_a_monitor_keeps_the_order_of_rows_with_times(command):
    rng = np.random.default_rng(3)
    load = rng.normal(size=900)
    plant = pd.DataFrame({"at": pd.date_range("2026-03-01", periods=900, freq="min")})
    plant = plant.assign(**{name: load + rng.normal(0, 0.05, 900) for name in "abc"})
    plant.loc[800:849, "b"] += 1
    model, today = Monitor(time="at").fit(plant[:400], calibrate=plant[400:700]), plant[700:]
    alarms, episodes = model.predict(today), model.episodes(today)
    assert alarms[101:150].all() and not alarms[:100].any()
    assert (model.predict(today[::-1]) == alarms[::-1]).all()
    assert len(episodes) == 1 and episodes.suspects[0].startswith("b") and episodes.start_row[0] == 101


def test_pipelines_and_parallel_searches():
    x = np.random.default_rng(4).uniform(0, 6, (200, 1))
    pipeline = make_pipeline(KPCA(1, kernel="linear"), LWLR())
    search = GridSearchCV(pipeline, {"lwlr__span": [0.1, 0.9]}, n_jobs=2, cv=3).fit(x, np.sin(2 * x[:, 0]))
    assert search.best_params_ == {"lwlr__span": 0.1} and search.best_score_ > 0.99


def test_errors_and_notices_name_their_cause(houses, command):
    X, y = houses[["area", "age"]], houses.price
    with pytest.raises(KernflowError, match="^span is 7"):
        LWLR(span=7).fit(X, y)
    with pytest.raises(KernflowError, match='"age"'):
        OLS().fit(X, y).predict(X[["area"]])
    with pytest.raises(KernflowError, match="not a kernflow model"):
        kernflow.load(__file__)
    with pytest.warns(KernflowWarning, match=r"left out \(1\); impute=True"):
        line = OLS(impute=False).fit([[0], [1], [np.nan], [3]], [0, 1, 2, 3])
    with pytest.warns(KernflowWarning, match=r"invalid_input \(1\)"):
        line.predict([[np.nan], [1]])
    with pytest.warns(KernflowWarning, match="keeping 2 components of the 5"):
        KPCA(5, kernel="linear").fit(X)


def test_codes_for_gaps_count_in_the_fit_and_in_the_queries(tmp_path):
    X = pd.DataFrame({"x": [0.0, 1, 2, 3, 4, 5, -999], "region": ["NA", "EU"] * 3 + ["NA"]})
    y = 2 * X.x.clip(lower=0)
    with pytest.warns(KernflowWarning):
        model = OLS(impute=False, missing={-999}, not_missing="NA").fit(X, y)
        got = model.predict(X)
    np.testing.assert_allclose(got, [0, 2, 4, 6, 8, 10, np.nan], atol=1e-9)
    assert model.score(X[:6], [0, 2, -999, np.nan, 8, 10]) == pytest.approx(1)
    model.save(tmp_path / "m.kfm")
    loaded = kernflow.load(tmp_path / "m.kfm")
    assert (loaded.missing, loaded.not_missing) == (["-999"], ["NA"])
    with pytest.warns(KernflowWarning, match="invalid_input"):
        np.testing.assert_array_equal(loaded.predict(X), got)


@pytest.mark.filterwarnings("ignore::kernflow.KernflowWarning")
def test_a_missing_code_matches_in_float32():
    X = np.array([[0], [1], [2], [3], [4], [-999.9]], dtype="float32")
    y = np.array([0, 2, -999.9, 6, 8, 10], dtype="float32")
    model = OLS(impute=False, missing=-999.9).fit(X, y)
    np.testing.assert_allclose(model.predict(X), [0, 2, 4, 6, 8, np.nan], atol=1e-9)
    assert model.score(X[:5], y[:5]) == pytest.approx(1)


@pytest.fixture
def spectra():
    X = pd.DataFrame(np.random.default_rng(5).normal(size=(40, 3)), columns=[1100, 1120, 1140])
    return X, X @ np.array([1.0, 2, 3])


@pytest.mark.parametrize("fitted", [int, float, str])
@pytest.mark.parametrize("asked", [int, float, str])
def test_names_that_are_numbers_match_by_value(spectra, fitted, asked):
    X, y = spectra
    model = OLS().fit(X.rename(columns=fitted), y)
    np.testing.assert_allclose(model.predict(X.rename(columns=asked).iloc[:, ::-1]), y, atol=1e-9)
    with pytest.raises(KernflowError, match="1100"):
        model.predict(X.rename(columns=lambda name: asked(name + 20)))


def test_a_fit_on_an_array_takes_columns_by_place(spectra):
    X, y = spectra
    model = OLS().fit(X.to_numpy(), y)
    for names in (["x2", "x1", "x0"], [2, 1, 0], ["a", "b", "c"]):
        np.testing.assert_allclose(model.predict(X.set_axis(names, axis=1)), y, atol=1e-9)
    numbered = X.set_axis(range(3), axis=1)
    got = model.fit(numbered, y).predict(numbered.rename(columns=str).iloc[:, ::-1])
    np.testing.assert_allclose(got, y, atol=1e-9)


def test_one_index_in_two_orders_is_refused(spectra):
    X, y = spectra
    model = OLS().fit(X, y.set_axis(y.index + 100))
    for use in (model.score, OLS().fit, lambda X, y: kernflow.lowess(X[1100], y)):
        with pytest.raises(ValueError, match="same index in different orders"):
            use(X, y[::-1])
    with pytest.raises(ValueError, match="X and sample_weight have"):
        model.fit(X, y, y.abs()[::-1])


def test_a_refit_leaves_nothing_of_the_last(spectra):
    X, y = spectra
    X = X.rename(columns=str).assign(line=["a", "b"] * 20)
    model = OLS().fit(X, y).set_params(by="line").fit(X, y)
    assert not hasattr(model, "coef_") and not hasattr(model, "intercept_")


def test_a_score_leaves_out_gaps_but_not_far_rows(spectra):
    X, y = spectra
    assert OLS(impute=False).fit(X, y).score(X.mask(X > 1.5), y) == pytest.approx(1)
    line = np.linspace(0, 1, 50) ** 2
    model = LWLR(bandwidth=0.5, kernel="tricube").fit(line[:, None], line)
    assert model.score([[0], [1], [50]], [0, 1, 2]) == pytest.approx(0.5)


def test_regressions_take_categories_and_gaps_unless_told_not_to(houses, tmp_path):
    X, y = houses.drop(columns="price"), houses.price
    model = OLS().fit(X, y)
    assert model.summary_["model"]["categories"] == ["zone", "heating"] and np.isfinite(model.predict(X)).all()
    OLS(impute=False, categories="none").fit(X, y).save(tmp_path / "m.kfm")
    plain = kernflow.load(tmp_path / "m.kfm")
    assert plain.features == ["area", "age"] and plain.impute is False
    np.testing.assert_array_equal(np.isnan(plain.predict(X)), X.area.isna())


def test_names_out_check_the_names_in(spectra):
    model = KPCA().fit(spectra[0].rename(columns=str))
    assert list(model.get_feature_names_out(["1100", "1120", "1140"])) == ["pc1", "pc2"]
    with pytest.raises(ValueError, match="not equal"):
        model.get_feature_names_out(["a", "b", "c"])
    with pytest.raises(ValueError, match="length"):
        model.fit(spectra[0].to_numpy()).get_feature_names_out(["a"])


def test_workers_answer_a_frame(houses, command):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    with subprocess.Popen([COMMAND, "-q", "serve", "--listen", address]) as broker:
        try:
            X = houses.drop(columns="price")
            model = OLS().fit(X, houses.price)
            assert model.push("houses", server=address).startswith("sha256:")
            pd.testing.assert_frame_equal(kernflow.ask("houses", X, server=address), model.results(X))
        finally:
            broker.terminate()


@pytest.mark.parametrize("page", ["README.md", "docs/guides/python.md"])
def test_the_manuals_examples(page, monkeypatch, tmp_path, capsys):
    repository = Path(__file__).parents[2]
    (tmp_path / "testdata").symlink_to(repository / "testdata")
    monkeypatch.chdir(tmp_path)
    block, names = r"```python\n(.*?)```\n(?:\n```text output\n(.*?)```)?", {}
    for code, shown in re.findall(block, (repository / page).read_text(), re.S):
        exec(code, names)
        # The examples round their numbers, so that every CPU prints the same.
        assert capsys.readouterr().out.split() == shown.split()
    assert 0 < names["model"].rmse_ < 0.2 * names["houses"].price.std()


def test_rows_that_do_not_count_are_left_out_also_after_loading(tmp_path: Path) -> None:
    rows = pd.DataFrame({"x": [0.0, 1, 2, 3], "feed": [9, 9, 0, 9]})
    model = kernflow.OLS(features=["x"], when="feed > 5").fit(rows, [1, 3, 99, 7])
    model.save(tmp_path / "m.kfm")
    for each in (model, kernflow.load(tmp_path / "m.kfm")):
        np.testing.assert_allclose(each.predict(rows), [1, 3, np.nan, 7])
