"""Runs the Go benchmarks whose figures the manual gives."""

import subprocess

from common import ROOT

BENCHMARKS = [
    "./numerics -cpu 1 -bench LWLR$|KPCAProject",
    "./numerics -cpu 1 -bench ManySamples -benchtime 10x",
    "./numerics -cpu 1 -bench LiveWindow -benchtime 1x",
    "./numerics -cpu 1 -bench LoneQuery -benchtime 5x",
    "./numerics -cpu 1 -bench OLSWindow",
    "./e2e -bench Join -benchtime 1x",
    "./e2e -bench TwoWorkers -benchtime 2x",
    "./e2e -bench Ask -benchtime 3000x",
    "./e2e -bench Feed -benchtime 1x",
]

if __name__ == "__main__":
    for arguments in BENCHMARKS:
        output = subprocess.check_output(["go", "test", "-run", "^$", *arguments.split()], cwd=ROOT, text=True)
        print(*(line for line in output.splitlines() if line.startswith("Benchmark")), sep="\n", flush=True)
