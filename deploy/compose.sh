#!/usr/bin/env bash
# Usage: deploy/compose.sh [cluster] ARGUMENT...
# Runs `docker compose` on this deployment. It adds to deploy/.env a random password for each that is missing.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
settings=${KERNFLOW_ENV_FILE:-$here/.env}

# Each password starts a new line, as the file's last may lack its end.
for role in ADMIN WORKER INGEST SINK ROUTE MQTT POSTGRES PAGE; do
  grep -qs "KERNFLOW_${role}_PASSWORD=" "$settings" || (
    umask 077
    printf '\nKERNFLOW_%s_PASSWORD=%s\n' "$role" "$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')" >>"$settings"
  )
done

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
