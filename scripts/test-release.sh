#!/usr/bin/env bash
# Usage: scripts/test-release.sh
# Builds the last commit's release for this Linux machine. Then it follows the README as a user would who has only
# the archive and the wheel: in another folder, and with no Go on the PATH.
# Needs what release.sh does, and that its Python has scikit-learn, pyarrow and pandas, but not kernflow.
set -euo pipefail
version=v0.0.1
python=$(command -v "${PYTHON:-python3}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

DIST=$scratch/dist "$(dirname "$0")/release.sh" "$version" "linux/$(go env GOHOSTARCH)"
cd "$scratch/dist"
sha256sum --check --quiet ./*_checksums.txt
mkdir ../archive ../tools
tar -xzf ./*.tar.gz -C ../archive --strip-components 1
"$python" -m venv --system-site-packages ../env
../env/bin/pip --quiet --disable-pip-version-check install --no-index ./*.whl
cd ../archive

# blocks LANGUAGE prints the README's code. A block that needs more says so after its language, and is passed over.
blocks() { awk -v fence="\`\`\`$1" '/^```/ { inside = $0 == fence; next } inside' README.md; }

fail() {
	echo "$1" >&2
	exit 1
}

# The broker gets a port of its own, so as not to meet one that is running.
address=$("$python" -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print("%s:%d" % s.getsockname())')
blocks sh | sed -E -e 's#go run \./cmd/##' -e '/(^| )(go|pip) /d' -e "s/kernflow serve/& --listen $address/" >../jobs.sh
blocks python >../jobs.py
if ! grep -q '^kernflow ' ../jobs.sh || ! grep -q 'import kernflow' ../jobs.py; then
	fail "The README has no jobs to run."
fi
for tool in cat head tail sleep; do
	ln -s "$(command -v "$tool")" ../tools
done

for program in kernflow ingest worker sink; do
	[[ $("./$program" --version) == *"$version"* ]] || fail "$program does not know its version."
done
# shellcheck disable=SC2016 # the inner shell expands it
prologue='trap '\''while kill $(jobs -pr) 2>/dev/null; do sleep 1; done; wait'\'' EXIT'
timeout 10m env -i HOME="$scratch" PATH="$PWD:$scratch/tools" NATS_URL="nats://$address" "$BASH" -euxo pipefail -c "$prologue; source ../jobs.sh"
while read -r file; do
	[[ -s $file ]] || fail "The README's commands did not write $file."
done < <(grep -oP -- '--(out|plot) \K\S+' ../jobs.sh && printf 'examples/plant/%s.csv\n' impurity column)

rm kernflow # the wheel must bring its own
timeout 10m env -i HOME="$scratch" PATH="$scratch/env/bin" python ../jobs.py
echo "The archive and the wheel do the README's jobs."
