#!/usr/bin/env bash
# Usage: bench/idle.sh KERNFLOW [MORE KEYS]
# Prints the share of a core that `kernflow up` takes for 200 idle models. Each follows a file and writes one, and half are series. Needs Linux.
set -euo pipefail
kernflow=$(realpath "$1")
cd "$(mktemp -d)"
printf 'time,x,y\n60,0,1\n120,1,3\n180,2,5\n' >history.csv
printf 'time,x\n240,1\n' >live.csv
{
  echo "sources: {live: {from: live.csv, follow: true}}"
  echo "models:"
  for i in $(seq 100); do
    echo "  plain$i: {method: ols, samples: history.csv, features: x, target: y, from: live, to: plain$i.csv, ${2:-}}"
    echo "  series$i: {method: ols, samples: history.csv, time: time, target: y, from: live, to: series$i.csv, ${2:-}}"
  done
} >kernflow.yaml
"$kernflow" up 2>log &
up=$!
trap 'kill $up; wait $up; rm -r "$PWD"' EXIT
await_lines() { until [ "$(cat plain*.csv series*.csv 2>/dev/null | wc -l)" -ge "$1" ]; do kill -0 $up; sleep 0.1; done; }
ticks() { awk '{print $14 + $15}' /proc/$up/stat; }

await_lines 400
echo "started in $SECONDS s"
sleep 90
before=$(ticks)
sleep 100
awk -v used=$(($(ticks) - before)) -v hertz="$(getconf CLK_TCK)" 'BEGIN { printf "idle: %.1f%% of a core\n", used / hertz }'
SECONDS=0
echo 300,2 >>live.csv
await_lines 600
echo "all answered a further row in $SECONDS s"
