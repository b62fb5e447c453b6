"""What the benchmarks share: the binary, generated tables, and a pipeline on loopback."""

import contextlib
import importlib
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

ROOT = Path(__file__).resolve().parent.parent

# NumPy is not installed where the types are checked.
Array = Any


@contextlib.contextmanager
def workspace() -> Iterator[None]:
    """Changes to a temporary folder that holds a fresh static build as ./kernflow."""
    with tempfile.TemporaryDirectory(prefix="kernflow-bench-") as folder, contextlib.chdir(folder):
        build = ["go", "build", "-o", f"{folder}/kernflow", "./cmd/kernflow"]
        subprocess.run(build, cwd=ROOT, env=os.environ | {"CGO_ENABLED": "0"}, check=True)
        yield


def python_package() -> Any:  # noqa: ANN401
    """Imports a copy of the Python package that holds the workspace's binary, and starts its process."""
    shutil.copytree(ROOT / "python/kernflow", "python/kernflow", ignore=shutil.ignore_patterns("bin"))
    Path("python/kernflow/bin").mkdir()
    Path("python/kernflow/bin/kernflow").symlink_to(Path("kernflow").resolve())
    sys.path.insert(0, str(Path("python").resolve()))
    package = importlib.import_module("kernflow")
    package.OLS().fit(*uniform(0, 10, 1))
    return package


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def kernflow(line: str) -> list[str]:
    return ["./kernflow", "--quiet", *line.split()]


def run(line: str) -> float:
    """Runs a command to its end, and returns the seconds it took."""
    start = time.perf_counter()
    subprocess.run(kernflow(line), check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def measure(line: str) -> tuple[float, float]:
    """Like run, but also returns the peak memory in MB. Needs Linux."""
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(kernflow(line), stdout=subprocess.DEVNULL) as process:
        # The figure that the kernel gives at exit would count this script's own memory.
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max([peak, *map(int, re.findall(r"VmHWM:\s*(\d+)", status))])
            time.sleep(0.01)
    if process.returncode != 0:
        raise RuntimeError(f"kernflow {line} failed")
    return time.perf_counter() - start, peak * 1024 / 1e6


def write_table(name: str, x: Array, y: Array | None = None, **others: Array) -> None:
    columns = {f"x{j}": np.ascontiguousarray(x[:, j]) for j in range(x.shape[1])} | others
    table = pa.table(columns if y is None else columns | {"y": y})
    with pa.ipc.new_file(name, table.schema) as writer:
        writer.write_table(table, max_chunksize=65_536)


def read_table(name: str) -> pa.Table:
    return (pa.ipc.open_stream if name.endswith(".arrows") else pa.ipc.open_file)(pa.memory_map(name)).read_all()


def uniform(seed: int, rows: int, features: int) -> tuple[Array, Array]:
    """Rows in the unit cube, and a smooth target with noise."""
    rng = np.random.default_rng(seed)
    x = rng.random((rows, features))
    return x, np.cos(5 * x[:, 0]) + np.square(x).mean(axis=1) + rng.normal(0, 0.1, rows)


@contextlib.contextmanager
def background(line: str) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen(kernflow(line))
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def broker(flags: str = "") -> Iterator[subprocess.Popen[bytes]]:
    """Runs a broker without workers, and points NATS_URL at it."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    os.environ["NATS_URL"] = f"nats://{address}"
    with background(f"serve --workers 0 --listen {address} --store {tempfile.mkdtemp(dir='.')} {flags}") as process:
        yield process


def time_job(job: str, queries: str) -> float:
    """Sends a file to the model m, and returns the seconds until the sink has written every result."""
    start = time.perf_counter()
    with background(f"sink --model m --job {job} --out {job}.arrow") as sink:
        run(f"ingest --model m --job {job} {queries}")
        if sink.wait() != 0:
            raise RuntimeError(f"the sink of job {job} failed")
    seconds = time.perf_counter() - start
    if read_table(f"{job}.arrow").num_rows != read_table(queries).num_rows:
        raise RuntimeError(f"job {job} lost rows")
    return seconds
