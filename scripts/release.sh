#!/usr/bin/env bash
# Usage: scripts/release.sh VERSION [OS/ARCH ...]
# Builds static archives and Python wheels of the last commit, and their checksums, into $DIST or dist/.
# Needs Go, git, tar, Python with hatchling ($PYTHON or python3), and sha256sum or shasum.
set -euo pipefail
cd "$(dirname "$0")/.."

version=${1:-}
if [[ ! $version =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?$ ]]; then
	echo "Usage: $0 VERSION [OS/ARCH ...], with a version such as v1.0.0" >&2
	exit 2
fi
shift
(($# > 0)) || set -- {linux,darwin,windows}/{amd64,arm64}

module=$(go list -m)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "${DIST:=dist}"
dist=$(cd "$DIST" && pwd)
archives=()
# Beside the programs: the manual, and the files that its commands read.
contents=(LICENSE README.md CHANGELOG.md docs examples deploy/nats deploy/alerts.yaml ':(glob)testdata/*.csv' testdata/README.md 'testdata/LICENSE*')
mkdir "$scratch/source"
git archive HEAD | tar -xC "$scratch/source"

# The binaries link other people's code, whose licences must travel with them.
copy_licences() {
	local path folder
	go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/... | sort -u | while read -r path folder; do
		mkdir -p "$1/$path"
		find "$folder" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' \) -exec install -m 644 {} "$1/$path" \;
	done
	install -D -m 644 internal/watch/page/static/uplot/LICENSE "$1/uPlot/LICENSE"
}

for target in "$@"; do
	name=kernflow_${version#v}_${target/\//_}
	folder=$scratch/$name
	mkdir "$folder"
	(
		cd "$scratch/source"
		export CGO_ENABLED=0 GOOS=${target%/*} GOARCH=${target#*/}
		go build -trimpath -ldflags "-s -w -X $module/internal/cli/program.version=$version" -o "$folder/" ./cmd/...
		copy_licences "$folder/licences"
		cd python
		KERNFLOW_VERSION=$version KERNFLOW_LICENCES=$folder/licences "${PYTHON:-python3}" -m hatchling build --target wheel --directory "$scratch/wheel" >/dev/null
	)
	archives+=("$(basename "$scratch"/wheel/*.whl)")
	mv "$scratch"/wheel/*.whl "$dist"
	git archive HEAD "${contents[@]}" | tar -xC "$folder"
	if [[ $target == windows/* ]]; then
		archives+=("$name.zip")
		# git writes zip files, which spares a tool.
		(cd "$folder" && git init -q && git add -f . && git archive --prefix "$name/" -o "$dist/$name.zip" "$(git write-tree)")
	else
		archives+=("$name.tar.gz")
		tar -czf "$dist/$name.tar.gz" -C "$scratch" "$name"
	fi
	rm -rf "$folder"
	echo "$DIST/${archives[${#archives[@]} - 1]}"
done

checksum=(sha256sum)
command -v sha256sum >/dev/null || checksum=(shasum -a 256)
(cd "$dist" && "${checksum[@]}" "${archives[@]}" >"kernflow_${version#v}_checksums.txt")
