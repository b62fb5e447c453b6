"""Times one compute-bound job on 1, 2, 4 and 8 workers. Needs Docker on Linux, which caps each worker's CPU."""

import contextlib
import json
import os
import subprocess
import time

from common import broker, kernflow, run, time_job, uniform, workspace, write_table

SHARE = 0.15
QUERIES = 36_000


def docker(*arguments: str) -> str:
    return subprocess.run(["docker", *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def start_worker(image: str) -> str:
    limits = ["--cpus", str(SHARE), "--network", "host", "--env", f"NATS_URL={os.environ['NATS_URL']}"]
    return docker("run", "--detach", *limits, image, "/kernflow", "worker", "--cores", "1")


def count_workers() -> int:
    return len(json.loads(subprocess.check_output(kernflow("status --json")))["workers"] or [])


def main() -> None:
    with workspace(), broker(), contextlib.ExitStack() as cleanup:
        write_table("samples.arrow", *uniform(1, 100_000, 8))
        write_table("queries.arrow", uniform(2, QUERIES, 8)[0])
        run("fit lwlr --samples samples.arrow --target y --bandwidth 1 --out m.kfm")
        run("model push m m.kfm")
        subprocess.run(["tar", "-cf", "image.tar", "kernflow"], check=True)
        image = docker("import", "image.tar")
        cleanup.callback(docker, "rmi", image)
        started, alone = 0, 0.0
        for workers in (1, 2, 4, 8):
            for _ in range(workers - started):
                cleanup.callback(docker, "rm", "--force", start_worker(image))
            started = workers
            while count_workers() < workers:
                time.sleep(0.2)
            seconds = time_job(f"on{workers}", "queries.arrow")
            alone = alone or seconds
            linear = alone / seconds / workers
            print(f"scale-out, {workers} x {SHARE} core: {seconds:.1f} s, {linear:.0%} of linear", flush=True)


if __name__ == "__main__":
    main()
