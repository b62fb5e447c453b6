#!/usr/bin/env bash
# Usage: bench/run.sh [PART [ARGUMENT ...]]
# Prints the figures of docs/reference/performance.md, or one part's. Needs Linux, Go and micromamba, and Docker for scaleout.
# The peers are installed from conda-forge into $PEERS, by default bench/.peers.
set -euo pipefail
cd "$(dirname "$0")"

peers=${PEERS:-$PWD/.peers}
if [[ ! -x $peers/bin/Rscript ]]; then
	micromamba create --quiet --yes --prefix "$peers" --channel conda-forge \
		python=3.12 numpy scipy scikit-learn statsmodels pandas polars pyarrow lightgbm r-base r-locfit
fi

export PYTHONWARNINGS=ignore::FutureWarning
if (($# > 0)); then
	exec "$peers/bin/python" "$1.py" "${@:2}"
fi
for part in compare loess likelihood calls doors live growth library tuning landmarks study files series denoise ceiling scaleout; do
	echo "== $part"
	"$peers/bin/python" "$part.py"
done
