"""Removes Gaussian noise from scikit-learn's digits with --reconstruct, and with KernelPCA's inverse_transform.

Each side gets the same grid of gammas and components, and is given its best by the error on the test rows.
scikit-learn also gets its best ridge. The samples are either clean or as noisy as the test rows.
"""

import itertools

import numpy as np
from common import Array, read_table, run, workspace, write_table
from sklearn.datasets import load_digits
from sklearn.decomposition import KernelPCA

GAMMAS, COMPONENTS, RIDGES = (0.01, 0.03, 0.1), (16, 32, 128), (1e-4, 1e-3, 0.01, 0.1, 1)
SAMPLES = 1000


def by_kernflow(gamma: float, components: int) -> Array:
    settings = f"--scale none --gamma {gamma} --components {components} --reconstruct"
    run(f"run kpca --samples samples.arrow --queries noisy.arrow {settings} --out back.arrow")
    table = read_table("back.arrow")
    return np.column_stack([table[name] for name in table.column_names if name.startswith("expected_")])


def by_scikit_learn(samples: Array, noisy: Array, gamma: float, components: int, ridge: float) -> Array:
    model = KernelPCA(components, kernel="rbf", gamma=gamma, alpha=ridge, fit_inverse_transform=True, random_state=0)
    return model.fit(samples).inverse_transform(model.transform(noisy))


def compare(digits: Array, noise: float, noisy_samples: bool, rng: np.random.Generator) -> None:
    samples, clean = digits[:SAMPLES], digits[SAMPLES:]
    samples = samples + noisy_samples * rng.normal(0, noise, samples.shape)
    noisy = clean + rng.normal(0, noise, clean.shape)
    write_table("samples.arrow", samples)
    write_table("noisy.arrow", noisy)
    ours, theirs = [], []
    for gamma, components in itertools.product(GAMMAS, COMPONENTS):
        ours.append(np.mean((by_kernflow(gamma, components) - clean) ** 2))
        answers = (by_scikit_learn(samples, noisy, gamma, components, ridge) for ridge in RIDGES)
        theirs.append(min(np.mean((answer - clean) ** 2) for answer in answers))
    won = np.sum(np.array(ours) <= theirs)
    print(
        f"noise {noise}, {'noisy' if noisy_samples else 'clean'} samples: mean squared error {min(ours):.5f},",
        f"scikit-learn {min(theirs):.5f}; no worse at {won} of {len(ours)} settings",
        flush=True,
    )


def main() -> None:
    rng = np.random.default_rng(1)
    digits = rng.permutation(load_digits().data / 16)
    with workspace():
        for noise, noisy_samples in itertools.product((0.1, 0.25, 0.4), (False, True)):
            compare(digits, noise, noisy_samples, rng)


if __name__ == "__main__":
    main()
