"""Usage: live.py [WORD] [FOLDER]. Measures what live models and a study cost, in CPU time and memory. Needs Linux.

With a word, only the jobs that have it run. A folder holds another build's kernflow, which then does each job too.
A live job's CPU time is that of the broker, a worker and a sink together. The broker syncs every write.
"""

import contextlib
import json
import os
import re
import resource
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import background, broker, run, time_job, uniform, workspace, write_table

START = 1_700_000_040
FEATURES = "x0,x1,x2,x3"


def cpu(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(pid: int, field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


def await_results(rows: int) -> None:
    deadline, out = time.monotonic() + 600, Path("out.csv")
    while not out.exists() or out.read_bytes().count(b"\n") <= rows:
        if time.monotonic() > deadline:
            raise RuntimeError("results are missing")
        time.sleep(0.1)


@contextlib.contextmanager
def pipeline() -> Iterator[Callable[[int], str]]:
    """Serves m.kfm, and gives a function that divides the CPU time since then by a count."""
    with broker() as server, background("worker") as worker, contextlib.ExitStack() as stack:
        run("model push m m.kfm")
        sink = stack.enter_context(background("sink --model m --out out.csv"))
        time.sleep(3)
        pids = {"broker": server.pid, "worker": worker.pid, "sink": sink.pid}
        before = {name: cpu(pid) for name, pid in pids.items()}

        def each(count: int) -> str:
            spent = {name: (cpu(pid) - before[name]) * 1000 / count for name, pid in pids.items()}
            return f"{sum(spent.values()):.3f} ms ({', '.join(f'{name} {ms:.3f}' for name, ms in spent.items())})"

        yield each


def publish(subject: str, messages: list[dict[str, object]], pause: float) -> None:
    """Sends a message after each pause, as many gateways would, and checks that all are acknowledged."""
    host, port = os.environ["NATS_URL"].removeprefix("nats://").split(":")
    with socket.create_connection((host, int(port))) as conn, conn.makefile("rb") as replies:
        conn.sendall(b'CONNECT {"verbose":false}\r\nSUB acks 1\r\n')
        start = time.monotonic()
        for i, payload in enumerate(map(json.dumps, messages)):
            time.sleep(max(start + i * pause - time.monotonic(), 0))
            conn.sendall(f"PUB {subject} acks {len(payload)}\r\n{payload}\r\n".encode())
        for _ in messages:
            while not (line := replies.readline()).startswith(b"MSG"):
                if line.startswith(b"PING"):
                    conn.sendall(b"PONG\r\n")
                elif not line:
                    raise RuntimeError("the broker has gone")
            if b'"error"' in (reply := replies.readline()):
                raise RuntimeError(reply)


def series(seed: int, first: int, steps: int, groups: int) -> pd.DataFrame:
    x, y = uniform(seed, steps * groups, 4)
    step, group = np.divmod(np.arange(steps * groups), groups)
    table = pd.DataFrame(x.round(4), columns=FEATURES.split(","))
    return table.assign(y=y, ts=START + 60 * (first + step), unit=[f"u{g}" for g in group])


def memory(flags: str) -> str:
    """Two million samples of eight features, which are 144 MB."""
    write_table("first.arrow", *uniform(1, 1000, 8))
    write_table("samples.arrow", *uniform(2, 2_000_000, 8))
    run(f"fit {flags} --samples first.arrow --target y --out m.kfm")
    write_table("queries.arrow", uniform(3, 100, 8)[0])
    with broker(), background("worker") as worker:
        run("model push m m.kfm")
        run("ingest --model m --learn samples.arrow")
        time_job("j", "queries.arrow")
        time.sleep(20)
        return f"holds {megabytes(worker.pid, 'VmRSS'):.0f} MB, at most {megabytes(worker.pid, 'VmHWM'):.0f} MB"


def backfill(labels_first: bool, rows: int = 3000) -> str:
    series(1, 0, 500, 1).to_csv("history.csv", index=False)
    run(f"fit ols --samples history.csv --target y --features {FEATURES} --time ts --every 1m --lags 1 --out m.kfm")
    table = series(2, 500, rows + 1, 1).drop(columns="unit")
    table[["ts", "y"]][:rows].to_csv("labels.csv", index=False)
    table.drop(columns="y")[:rows].to_csv("readings.csv", index=False)
    table.drop(columns="y")[rows:].to_csv("last.csv", index=False)
    with pipeline() as each:
        for file in ["--learn labels.csv", "readings.csv"][:: 1 if labels_first else -1] + ["last.csv"]:
            run(f"ingest --model m {file}")
        await_results(rows + 1)
        return f"{each(rows)} a row"


def readings(groups: int, pause: float, count: int = 5000) -> str:
    """Each message has one tag's value, and four make a row."""
    series(1, 0, 12, groups).to_csv("history.csv", index=False)
    recipe = f"--features {FEATURES} --time ts --every 1m --tags tag,value --by unit"
    run(f"fit ols --samples history.csv --target y {recipe} --out m.kfm")
    table = series(2, 12, 1 + max(count // 4 // groups, 1), groups)
    table[:groups].drop(columns="y").to_csv("first.csv", index=False)
    lines = table[groups:][: count // 4].to_dict("records")
    messages = [{"ts": r["ts"], "unit": r["unit"], "tag": t, "value": r[t]} for r in lines for t in FEATURES.split(",")]
    with pipeline() as each:
        run("ingest --model m first.csv")
        await_results(groups)
        publish("kernflow.m.readings", messages, pause)
        await_results(groups + len(lines))
        return f"{each(len(messages))} a reading"


def storing(pause: float, count: int = 3000) -> str:
    """The floor of a reading: the broker stores and acknowledges it, and nothing reads it."""
    series(1, 0, 12, 1).to_csv("history.csv", index=False)
    run(f"fit ols --samples history.csv --target y --features {FEATURES} --time ts --every 1m --out m.kfm")
    with broker() as server:
        run("model push m m.kfm")
        before = cpu(server.pid)
        publish("kernflow.m.readings", [{"ts": START + i, "x0": 0.5} for i in range(count)], pause)
        return f"{(cpu(server.pid) - before) * 1000 / count:.3f} ms a reading"


def study(rows: int) -> str:
    rng, y = np.random.default_rng(1), np.arange(rows) % 3
    x = rng.standard_normal((rows, 10)) + rng.normal(0, 0.6, (3, 10))[y]
    pd.DataFrame(x).add_prefix("x").assign(label=y).to_csv("rows.csv", index=False)
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    run("study --samples rows.csv --label label")
    return f"{sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before:.1f} s"


JOBS: dict[str, Callable[[], str]] = {
    "memory of lwlr with a bandwidth": partial(memory, "lwlr --bandwidth 1"),
    "memory of lwlr with neighbours": partial(memory, "lwlr --neighbors 100"),
    "backfill, labels first": partial(backfill, True),
    "backfill, labels last": partial(backfill, False),
    "readings of 1 group, 500 a second": partial(readings, 1, 0.002),
    "readings of 5,000 groups, 500 a second": partial(readings, 5000, 0.002),
    "readings that are only stored, 500 a second": partial(storing, 0.002),
    "study of 100 rows": partial(study, 100),
    "study of 1,000 rows": partial(study, 1000),
}

if __name__ == "__main__":
    others = [Path(arg, "kernflow").resolve() for arg in sys.argv[1:] if Path(arg).is_dir()]
    words = [arg for arg in sys.argv[1:] if not Path(arg).is_dir()]
    with workspace():
        builds = {"this build": Path("kernflow").resolve()} | {str(other.parent): other for other in others}
        for name, job in JOBS.items():
            for build, program in builds.items() if all(word in name for word in words) else ():
                with tempfile.TemporaryDirectory(dir=".") as folder, contextlib.chdir(folder):
                    Path("kernflow").symlink_to(program)
                    print(f"{name}, {build}: {job()}", flush=True)
