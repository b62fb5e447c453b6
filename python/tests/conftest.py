import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

COMMAND = str(Path(sys.executable).parent / "kernflow")


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs the command that the wheel installed, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda line: (
        subprocess.run([COMMAND, "-q", *line.split()], check=True, capture_output=True, text=True).stdout
    )


@pytest.fixture
def houses():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {"area": rng.uniform(40, 200, 300), "age": rng.integers(0, 90, 300), "zone": rng.choice([7, 3, 5], 300)}
    )
    frame["heating"] = rng.choice(["gas", "oil", "wood"], 300)
    frame["price"] = np.sqrt(frame.area) * 30 - frame.age + 40 * (frame.zone == 5) + rng.normal(0, 3, 300)
    frame.loc[::25, "area"] = np.nan
    return frame.astype({"zone": "category"}).set_index(np.arange(300) * 2)
