"""Measures the rows a second that one broker carries when the model costs next to nothing. Needs Linux."""

import os
from pathlib import Path

from common import background, broker, run, time_job, uniform, workspace, write_table

ROWS = 10_000_000


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    with workspace():
        write_table("samples.arrow", *uniform(1, 1000, 8))
        write_table("queries.arrow", uniform(2, ROWS, 8)[0])
        run("fit ols --samples samples.arrow --target y --out m.kfm")
        for name, flags in {"always": "", "relaxed": "--sync-every 2m"}.items():
            with broker(flags) as server, background("worker"):
                run("model push m m.kfm")
                seconds = time_job(name, "queries.arrow")
                busy = cpu_seconds(server.pid) / seconds
            print(f"ceiling, sync {name}: {ROWS / seconds:,.0f} rows/s; the broker used {busy:.2f} cores", flush=True)


if __name__ == "__main__":
    main()
