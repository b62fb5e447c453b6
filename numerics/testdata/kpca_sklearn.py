"""Prints kpca_sklearn.json: scikit-learn's kernel PCA of a few random rows."""

import json
from typing import Any

import numpy as np
import sklearn
from scipy.spatial.distance import cdist, pdist
from sklearn.decomposition import KernelPCA

rng = np.random.default_rng(0)
raw, raw_queries = ((rng.standard_normal((n, 3)) * [2, 1, 0.5] + [1, -2, 0]).round(2) for n in (12, 3))
cases = []
for scale in ("z", "none"):
    centre, spread = (raw.mean(0), raw.std(0, ddof=1)) if scale == "z" else (0, 1)
    x, q = (raw - centre) / spread, (raw_queries - centre) / spread
    m = np.median(pdist(x))
    kernels: list[tuple[dict[str, Any], dict[str, Any], Any]] = [
        ({"kernel": "gaussian"}, {"kernel": "rbf", "gamma": 1 / (2 * m * m)}, None),
        ({"kernel": "exponential"}, {"kernel": "precomputed"}, lambda r, m=m: np.exp(-r / m)),
        ({"kernel": "pseudo-cauchy", "power": 1.5}, {"kernel": "precomputed"}, lambda r, m=m: 1 / (1 + (r / m) ** 1.5)),
        ({"kernel": "polynomial"}, {"kernel": "poly", "degree": 2}, None),
        ({"kernel": "tanh", "gamma": 0.05, "coef0": -0.1}, {"kernel": "sigmoid", "gamma": 0.05, "coef0": -0.1}, None),
        ({"kernel": "linear"}, {"kernel": "linear"}, None),
    ]
    for config, settings, of_distance in kernels:
        fit, new = (of_distance(cdist(x, x)), of_distance(cdist(q, x))) if of_distance else (x, q)
        model = KernelPCA(2, eigen_solver="dense", **settings).fit(fit)
        cases.append(
            {
                "config": {**config, "scale": scale},
                "eigenvalues": model.eigenvalues_.tolist(),
                "scores": model.transform(new).ravel().tolist(),
            }
        )
print(
    json.dumps(
        {
            "version": sklearn.__version__,
            "samples": raw.ravel().tolist(),
            "queries": raw_queries.ravel().tolist(),
            "cases": cases,
        }
    )
)
