"""Each test runs a script, and then looks for what it left. They need Linux."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

START = """
import multiprocessing, os, sys, numpy as np, kernflow
from kernflow import OLS, KPCA
x = np.random.default_rng(1).normal(size=(20000, 20))
def slope(k): return round(OLS().fit(x[:50, :1], k * x[:50, 0]).coef_[0])
assert slope(2) == 2
"""


def start(script, folder):
    environment = os.environ | {"TMPDIR": str(folder), "MARK": str(folder)}
    command = [sys.executable, "-c", START + script]
    return subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True, start_new_session=True
    )


def left(folder):
    def is_marked(process):
        try:
            return f"MARK={folder}\0".encode() in (process / "environ").read_bytes()
        except OSError:
            return False

    for _ in range(300):
        if not (processes := list(filter(is_marked, Path("/proc").glob("[0-9]*")))):
            break
        time.sleep(0.1)
    return processes + list(folder.iterdir())


@pytest.mark.parametrize(
    "script",
    [
        "with multiprocessing.get_context('fork').Pool(2) as pool: assert pool.map(slope, range(9)) == [*range(9)]",
        "import joblib; assert joblib.Parallel(2)(map(joblib.delayed(slope), range(9))) == list(range(9))",
        "import joblib; assert joblib.Parallel(4, 'threading')(map(joblib.delayed(slope), range(40))) == [*range(40)]",
        "kernflow._child._child.process.kill(); kernflow._child._child.process.wait()",
    ],
)
def test_nothing_is_left(script, tmp_path):
    assert start(script + "\nassert slope(3) == 3", tmp_path).wait() == 0
    assert left(tmp_path) == []


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_a_long_fit_can_be_stopped(blow, tmp_path):
    script = """
try:
    print("fitting", flush=True)
    while True: KPCA(200).fit(x[:8000])
except KeyboardInterrupt:
    print(slope(5))
"""
    with start(script, tmp_path) as process:
        assert process.stdout.readline() == "fitting\n"
        time.sleep(0.5)
        os.killpg(process.pid, blow)
        assert process.stdout.read() == ("5\n" if blow == signal.SIGINT else "")
    assert left(tmp_path) == []
