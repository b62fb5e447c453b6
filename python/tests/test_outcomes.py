import pickle
import pydoc

import kernflow
import numpy as np
import pandas as pd
import pytest
from kernflow import KPCA, LWLR, OLS, KernflowError, LWLRClassifier, Monitor
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.utils import estimator_checks

pytestmark = pytest.mark.filterwarnings("ignore::kernflow.KernflowWarning")


def test_a_very_wide_kernel_gives_the_global_glm():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(300, 2))
    words = np.where(rng.random(300) < 1 / (1 + np.exp(-x[:, 0])), "pass", "fail")
    ours, theirs = LWLRClassifier(bandwidth=1e6).fit(x, words), LogisticRegression(C=1e12, tol=1e-10).fit(x, words)
    np.testing.assert_allclose(ours.predict_proba(x), theirs.predict_proba(x), atol=1e-6)
    assert ours.predict(x).tolist() == theirs.predict(x).tolist() == ours.results(x)["class"].tolist()
    counts = rng.poisson(np.exp(1 + x[:, 1] / 2))
    want = PoissonRegressor(alpha=0, tol=1e-10).fit(x, counts).predict(x)
    np.testing.assert_allclose(LWLR(bandwidth=1e6, family="poisson").fit(x, counts).predict(x), want, rtol=1e-6)


def test_a_classifier_keeps_its_classes_and_passes_over_gaps(tmp_path):
    x = pd.DataFrame({"a": np.arange(60.0)})
    y = pd.Series(np.where(x.a > 30, "worn", "sound"), name="state").mask(x.a % 7 == 0)
    model = LWLRClassifier().fit(x, y)
    model.save(tmp_path / "m.kfm")
    for again in (kernflow.load(tmp_path / "m.kfm"), pickle.loads(pickle.dumps(model))):
        assert again.predict(pd.DataFrame({"a": [3.0, 55.0]})).tolist() == ["sound", "worn"]
    for low, high in ((False, True), (2, 10), ("pass", "fail")):
        LWLRClassifier().fit(x, np.where(x.a > 30, high, low)).save(tmp_path / "m.kfm")
        again, ends = kernflow.load(tmp_path / "m.kfm"), pd.DataFrame({"a": [3.0, 55.0]})
        assert again.predict(ends).tolist() == [low, high]
        assert again.results(ends).prediction.round().tolist() == [0, 1]
    with pytest.raises(ValueError, match="3 classes"):
        LWLRClassifier().fit(x, np.arange(60) % 3)
    with pytest.raises(KernflowError, match="is a count"):
        LWLR(family="poisson").fit(x, x.a.to_numpy() - 1)


def test_each_of_several_targets_has_its_own_gaps():
    rng = np.random.default_rng(2)
    x = pd.DataFrame(rng.normal(size=(90, 2)), columns=["a", "b"])
    y = pd.DataFrame({"u": x.a + rng.normal(size=90), "v,w": (x.b + rng.normal(size=90)).mask(x.a > 0.5)})
    model = OLS(interval=0.9).fit(x, y)
    for j, name in enumerate(y):
        alone = LinearRegression().fit(x[y[name].notna()], y[name].dropna())
        np.testing.assert_allclose(model.predict(x)[:, j], alone.predict(x), atol=1e-10)
        np.testing.assert_allclose(model.coef_[j], alone.coef_, atol=1e-10)
    assert {"status", "u_lower", "v,w_upper"} < set(model.results(x))
    assert 0.2 < model.score(x, y) < 0.8


def test_least_squares_has_t_and_p():
    x = np.arange(20.0)
    y = np.sin(x) + x / 20
    slope, want = OLS().fit(x[:, None], y).summary_["model"]["coefficients"][1], stats.linregress(x, y)
    assert [slope["std_error"], slope["t"], slope["p"]] == pytest.approx(
        [want.stderr, want.slope / want.stderr, want.pvalue]
    )


def test_periods_and_explanations():
    rng = np.random.default_rng(3)
    x = pd.DataFrame({"hour": rng.uniform(0, 24, 200), "load": rng.normal(size=200)})
    y = 3 * np.cos(2 * np.pi * x.hour / 24) + 2 * x.load
    results = OLS(periodic={"hour": 24}, explain=True).fit(x, y).results(x)
    np.testing.assert_allclose(results.prediction, y, atol=1e-9)
    np.testing.assert_allclose(results.effect_load, 2 * (x.load - x.load.mean()), atol=1e-9)
    assert results.similar[4].split(";")[0] == "5"


def test_scores_lead_back_to_rows():
    rng = np.random.default_rng(4)
    x = rng.normal(size=(200, 4)) @ rng.normal(size=(4, 4))
    linear, pca = KPCA(2, kernel="linear", scale="none").fit(x), PCA(2).fit(x)
    np.testing.assert_allclose(linear.inverse_transform(linear.transform(x)), pca.inverse_transform(pca.transform(x)))
    angle = rng.uniform(0, 3, 300)
    arc = np.column_stack([np.cos(angle), np.sin(angle), angle]) * 10
    curved = KPCA(3, kernel="rbf").fit(arc)
    assert np.abs(curved.inverse_transform(curved.transform(arc)) - arc).mean() < 0.1
    assert curved.settings_["kernel"] == "gaussian"


def test_lowess_answers_at_other_points():
    x = np.arange(50.0)
    np.testing.assert_allclose(kernflow.lowess(x, 2 * x + 1, xvals=[7.5, 0.25]), [16, 1.5])


def test_a_monitors_score_is_positive_in_a_fault():
    rng = np.random.default_rng(5)
    normal, later = rng.normal(size=(1000, 4)), rng.normal(size=(200, 4))
    later[100:, 2] += 6
    model = Monitor().fit(normal)
    scores = model.decision_function(later)
    assert (scores[:100] < 0).mean() > 0.95
    assert (scores[105:] > 0).all()
    assert model.predict(later)[scores > 0].all()


@pytest.mark.parametrize("check", ["check_methods_sample_order_invariance", "check_methods_subset_invariance"])
def test_a_monitor_passes_the_checks_that_its_tag_skips_but_for_its_score(check, monkeypatch):
    monkeypatch.delattr(Monitor, "decision_function")
    getattr(estimator_checks, check)("Monitor", Monitor())


@pytest.mark.parametrize("kind", [LWLR, LWLRClassifier, OLS, KPCA, Monitor])
def test_help_explains_each_parameter(kind):
    text = pydoc.render_doc(kind)
    assert all(f"{name} : default" in text for name in kind().get_params())
    assert "Features that go round" in text
