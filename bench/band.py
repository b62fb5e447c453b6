"""Simulates how often the 95% band holds the true curve."""

from collections.abc import Callable
from typing import Any

import numpy as np
from common import Array, python_package, workspace


def band(kernflow: Any, rng: np.random.Generator) -> None:  # noqa: ANN401
    truths: dict[str, tuple[int, Callable[[Array], Array]]] = {
        "sine": (1, lambda x: np.sin(6 * x[:, 0])),
        "bump": (1, lambda x: x[:, 0] + np.exp(-80 * (x[:, 0] - 0.5) ** 2)),
        "waves": (1, lambda x: np.sin(20 * x[:, 0])),
        "gentle": (1, lambda x: 0.3 * np.sin(3 * x[:, 0]) ** 2),
        "line": (1, lambda x: 2 * x[:, 0]),
        "surface": (2, lambda x: np.sin(4 * x[:, 0]) * np.cos(3 * x[:, 1])),
    }
    for name, (features, truth) in truths.items():
        for rows, runs in ((100, 300), (400, 200), (2000, 100)):
            held = []
            for _ in range(runs):
                x, along = rng.random((rows, features)), rng.random((200, features))
                # The band does not depend on the span, which only spares a second tuning.
                model = kernflow.LWLR(band=0.95, span=0.5).fit(x, truth(x) + rng.normal(0, 0.3, rows))
                results = model.results(along)
                held.append(np.mean((results.band_lower <= truth(along)) & (truth(along) <= results.band_upper)))
            print(f"band, {name}, {rows} rows: {np.mean(held):.1%}", flush=True)


if __name__ == "__main__":
    with workspace():
        band(python_package(), np.random.default_rng(1))
