#!/usr/bin/env bash
# Usage: deploy/compose.sh [cluster] ARGUMENT...
# Runs `docker compose` on this deployment. The first run writes random passwords to deploy/.env.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
settings=${KERNFLOW_ENV_FILE:-$here/.env}

if [ ! -e "$settings" ]; then
  (
    umask 077
    for role in ADMIN WORKER INGEST SINK ROUTE; do
      echo "KERNFLOW_${role}_PASSWORD=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')"
    done >"$settings"
  )
fi

# Docker would create a missing folder as root.
mkdir -p "$here/out"
export KERNFLOW_USER=${KERNFLOW_USER:-$(id -u):$(id -g)}

files=(-f "$here/compose.yaml")
if [ "${1:-}" = cluster ]; then
  files+=(-f "$here/compose.cluster.yaml")
  shift
fi
compose=(docker compose --env-file "$settings" "${files[@]}")
[ "${*: -1}" = sink ] || exec "${compose[@]}" "$@"

# Compose names a step that failed before the sink, but not its reason.
"${compose[@]}" "$@" || {
  status=$?
  "${compose[@]}" --profile demo logs --tail 3 fit push ingest >&2
  exit "$status"
}
