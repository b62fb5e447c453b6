"""Times a default study beside the same nested search in scikit-learn, both on all cores.

The table is generated in the shape of a gene table. scikit-learn runs one of the three repeats, and its time is
tripled. Its default gammas are worked out once, where kernflow's are learned in each fold.
"""

import time
from typing import Any

import numpy as np
import pandas as pd
from common import Array, run, workspace
from scipy.spatial.distance import pdist
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import KernelPCA
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

REPEATS = 3
ROWS, GENES, CLASSES = 250, 1000, 6


class DistanceKernel(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The two kernels that scikit-learn lacks, for KernelPCA(kernel="precomputed")."""

    def __init__(self, cauchy: bool, gamma: float = 1) -> None:
        self.cauchy, self.gamma = cauchy, gamma

    def fit(self, x: Array, _: Array = None) -> "DistanceKernel":
        self.samples_ = x
        return self

    def transform(self, x: Array) -> Array:
        scaled = self.gamma * euclidean_distances(x, self.samples_)
        return 1 / (1 + scaled) if self.cauchy else np.exp(-scaled)


def searches(median: float) -> list[tuple[list[Any], dict[str, Any]]]:
    widths = np.array([1, 0.25, 4])
    precomputed = KernelPCA(kernel="precomputed")
    return [
        ([KernelPCA(kernel="linear")], {}),
        ([KernelPCA(kernel="rbf")], {"kernelpca__gamma": widths / (2 * median**2)}),
        ([DistanceKernel(False), precomputed], {"distancekernel__gamma": widths / median}),
        ([DistanceKernel(True), precomputed], {"distancekernel__gamma": [*widths / median, 1]}),
        ([KernelPCA(kernel="poly")], {"kernelpca__degree": [2, 3]}),
        ([KernelPCA(kernel="sigmoid")], {"kernelpca__coef0": [1, -0.1]}),
    ]


def time_scikit_learn(x: Array, y: Array) -> float:
    folds = StratifiedKFold(5, shuffle=True, random_state=1)
    start = time.perf_counter()
    for classifier in (SVC(gamma="auto"), KNeighborsClassifier(), GaussianNB()):
        cross_val_score(make_pipeline(StandardScaler(), classifier), x, y, cv=folds)
        for steps, grid in searches(np.median(pdist(StandardScaler().fit_transform(x)))):
            pipeline = make_pipeline(StandardScaler(), *steps, StandardScaler(), classifier)
            grid["kernelpca__n_components"] = [2, 3, 5, 7, 10, 15, 20, 30]
            cross_val_score(GridSearchCV(pipeline, grid, cv=folds, n_jobs=-1), x, y, cv=folds)
    return REPEATS * (time.perf_counter() - start)


def main() -> None:
    rng, y = np.random.default_rng(1), np.arange(ROWS) % CLASSES
    x = rng.standard_normal((ROWS, GENES)) + rng.normal(0, 0.15, (CLASSES, GENES))[y]
    with workspace():
        pd.DataFrame(x).add_prefix("gene").assign(label=y).to_csv("genes.csv", index=False)
        ours = run("study --samples genes.csv --label label")
    theirs = time_scikit_learn(x, y)
    print(f"study: {ours:.1f} s, {theirs / ours:.0f}x scikit-learn ({theirs:.0f} s)")


if __name__ == "__main__":
    main()
