#!/usr/bin/env bash
# Usage: deploy/smoke.sh [cluster]
# Builds the image, runs the demo and a plant's file, then runs a job on three workers through faults and compares
# it with `kernflow apply`. The faults are a killed worker and a broker restart or, with
# `cluster`, the loss and return of the node that leads the model's log.
set -euo pipefail
mode=${1:-}
[[ $# -le 1 && $mode =~ ^(cluster)?$ ]] || { echo "usage: $0 [cluster]" >&2; exit 2; }
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
third=10000

# Its own project, passwords and ports, so that a deployment on this engine is left alone.
unset "${!KERNFLOW_@}"
export COMPOSE_PROJECT_NAME=kernflow-smoke-$$ KERNFLOW_IMAGE=kernflow:smoke-$$
export KERNFLOW_ENV_FILE=$work/env KERNFLOW_OUT=$work KERNFLOW_PAGE_PORT='' KERNFLOW_PORT='' KERNFLOW_PORT_2='' KERNFLOW_PORT_3=''

compose() { bash "$here/compose.sh" ${mode:+"$mode"} --progress quiet "$@"; }
once() { compose run --rm --no-deps -T "$@"; }
say() { echo "smoke: ${SECONDS}s: $*"; }
fail() { say "FAILED: $*" >&2; exit 1; }

clean_up() {
  local status=$?
  touch "$work/send-2" "$work/send-3"
  [ $status = 0 ] || compose --profile '*' logs --tail 20 >&2 || true
  compose --profile '*' down --volumes --remove-orphans --timeout 1 || true
  docker rmi --no-prune "$KERNFLOW_IMAGE" >/dev/null || true
  rm -rf "$work"
  exit $status
}
trap clean_up EXIT

await() {
  local deadline=$((SECONDS + 120))
  until "$@"; do
    [ $SECONDS -lt $deadline ] || fail "timed out waiting for: $*"
    sleep 0.1
  done
}
has_results() { [ -e "$work/result.csv" ] && [ "$(wc -l <"$work/result.csv")" -gt "$1" ]; }
has_stopped() { [ "$(docker inspect -f '{{.State.Running}}' "$1")" = false ]; }
is_current() { docker exec "$1" wget -qO /dev/null http://127.0.0.1:8222/healthz 2>/dev/null; }

random_table() { # seed, rows, the last column's name
  awk -v seed="$1" -v rows="$2" -v last="$3" 'BEGIN {
    srand(seed); print "a,b,c,d,e,f,g,h," last
    for (i = 1; i <= rows; i++) {
      y = 0
      for (j = 1; j <= 8; j++) { x = rand(); y += sin(j * x); printf "%.6f,", x }
      print (last == "y" ? y : i)
    }
  }'
}

# Holding rows back keeps the job open during the faults, however fast the machine is.
send_in_thirds() {
  sed -n "1,$((third + 1))p" "$work/queries.csv"
  await test -e "$work/send-2"
  sed -n "$((third + 2)),$((2 * third + 1))p" "$work/queries.csv"
  await test -e "$work/send-3"
  sed -n "$((2 * third + 2)),\$p" "$work/queries.csv"
}

# Batches of other sizes can differ in the last digits.
compare() {
  [ "$(wc -l <"$1")" = "$(wc -l <"$2")" ] || fail "$1 and $2 differ in length"
  paste -d, "$1" "$2" | awk -F, '{
    for (i = 1; i <= NF / 2; i++) {
      a = $i; b = $(i + NF / 2)
      if (a != b && !(a b ~ /^[-+.e0-9]+$/ && a != "" && b != "" && (a - b) ^ 2 < 1e-18)) { print "line " NR ": " $0; exit 1 }
    }
  }' || fail "$1 differs from kernflow apply"
}

kill_worker_and_restart_broker() {
  docker kill "$(compose ps -q worker | sed -n 1p)" >/dev/null
  say "killed a worker"
  touch "$work/send-2"
  docker restart -t 0 "$(compose ps -q nats)" >/dev/null
  say "killed and restarted the broker"
  touch "$work/send-3"
}

cut_and_rejoin_leader() {
  local leader node network=${COMPOSE_PROJECT_NAME}_default
  leader=$(compose exec -T nats wget -qO- 'http://127.0.0.1:8222/jsz?streams=true' | tr -d ' \n' |
    grep -o '"name":"KERNFLOW_IN_smoke.*' | grep -o '"leader":"[^"]*' | sed -n '1s/.*"//p')
  node=$(compose ps -q "$leader")
  docker network disconnect "$network" "$node"
  say "cut off $leader, the log's leader"
  touch "$work/send-2"
  await has_results $((third * 3 / 2))
  docker network connect --alias "$leader" "$network" "$node"
  say "the job went on without it; rejoined it"
  touch "$work/send-3"
  await is_current "$node"
}

say "building"
compose build worker
compose up -d --scale worker=3 --wait

say "running the demo"
compose --profile demo up -d --scale worker=3
await has_stopped "$(compose ps -aq sink)"
once kernflow apply /out/demo.kfm --queries tutorial.csv --out /out/demo-expected.csv -q
compare "$work/demo-first.csv" "$work/demo-expected.csv"
[ -O "$work/demo-first.csv" ] || fail "the result belongs to another user"
password=$(sed -n 's/^KERNFLOW_PAGE_PASSWORD=//p' "$KERNFLOW_ENV_FILE")
page_shows_demo() { compose exec -T nats wget -qO- "http://smoke:$password@page:4280/api/models" | grep -q '"ok":200'; }
await page_shows_demo

say "running a plant's file"
has_lines() { [ -e "$work/$1" ] && [ "$(wc -l <"$work/$1")" -ge "$2" ]; }
once kernflow run monitor --samples column-history.csv --queries column-later.csv --time time --tags tag,value --every 10m --hold 40m --out /out/column-expected.csv -q
compose --profile plant up -d --scale worker=3 plant worker
await has_lines column.csv 2
docker restart -t 0 "$(compose ps -q plant)" >/dev/null
say "killed and restarted it"
for model in column impurity; do await has_lines $model.csv "$(wc -l <"$work/column-expected.csv")"; done
compare "$work/column.csv" "$work/column-expected.csv"
once kernflow model history impurity >/dev/null || fail "the plant is not on the workers' broker"
compose stop plant
[ "$(wc -l <"$work/impurity.csv")" = "$(wc -l <"$work/column.csv")" ] || fail "the soft sensor has a row twice"

say "running a job of $((3 * third)) rows"
random_table 1 20000 y >"$work/samples.csv"
random_table 2 $((3 * third)) id >"$work/queries.csv"
once kernflow fit lwlr --samples /out/samples.csv --target y --bandwidth 3 --out /out/smoke.kfm -q
once kernflow model push smoke /out/smoke.kfm --ack-wait 3s -q
sink=$(compose run -d --no-deps sink sink --model smoke --job faults --out /out/result.csv)
send_in_thirds | once ingest ingest --model smoke --job faults --batch-rows 250 - &
ingest=$!
await has_results 1
if [ "$mode" = cluster ]; then cut_and_rejoin_leader; else kill_worker_and_restart_broker; fi
await has_stopped "$sink"
[ "$(docker wait "$sink")" = 0 ] || fail "sink: $(docker logs "$sink" 2>&1)"
wait $ingest || fail "ingest"

once kernflow apply /out/smoke.kfm --queries /out/queries.csv --out /out/expected.csv -q
has_results $((3 * third)) || fail "rows are missing"
compare "$work/result.csv" "$work/expected.csv"
if compose logs | grep -E '(Publish|Subscription) Violation'; then fail "a role lacks a permission"; fi
say "passed"
