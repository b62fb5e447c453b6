#!/usr/bin/env bash
# Usage: scripts/test-python.sh [PYTEST_ARGUMENT ...]
# Builds the wheel, installs it in a new environment, and tests it in another folder with no Go on the PATH.
# Needs Go, and as $PYTHON or python3 one that has hatchling, pytest, scikit-learn, pyarrow, pandas and Polars, but not kernflow.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"${PYTHON:-python3}" -m venv --system-site-packages "$scratch/env"
pip=("$scratch/env/bin/pip" --quiet --disable-pip-version-check)
"${pip[@]}" wheel --no-index --no-deps --no-build-isolation --wheel-dir "$scratch" "$repository/python"
"${pip[@]}" install --no-index "$scratch"/kernflow-*.whl
cd "$scratch"
PATH=$scratch/env/bin PYTHONDONTWRITEBYTECODE=1 python -m pytest -q -p no:cacheprovider "$repository/python/tests" "$@"
