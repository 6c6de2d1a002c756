"""python -m benchmarks.workers: bridge under torchrun, on several workers against one.

It trains with the settings of data/bridge/train.yaml, and counts steps a second of wall-clock time
from the end of the first update. So it needs a quiet machine, with a core for each worker.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time


def work(updates: int, tables: int | None) -> None:
    """One worker's part. The writer prints the speed of all, and its own peak memory in MB."""
    import yaml

    import mrl
    from benchmarks.measuring import peak_megabytes
    from mrl.distributed import is_writer
    from mrl.shipped import data_folder

    settings = yaml.safe_load((data_folder() / "bridge" / "train.yaml").read_text())
    settings |= {"num_envs": tables or settings["num_envs"]}
    marks = []

    def mark(run: mrl.Run) -> None:
        marks.append((run.steps, time.perf_counter()))
        if len(marks) > updates:
            run.stop()

    mrl.train(**settings, callbacks=mark, progress=False)
    (first, began), (last, ended) = marks[0], marks[-1]
    if is_writer():
        print(json.dumps([(last - first) / (ended - began), peak_megabytes()]))


def launch(workers: int) -> list[float]:
    """What `work` prints with this many workers, which talk over loopback."""
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    torchrun += ["--nproc-per-node", str(workers)]
    own = ["-m", "benchmarks.workers", "--as-worker", *sys.argv[1:]]
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    printed = subprocess.check_output(
        [sys.executable, *(torchrun if workers > 1 else []), *own],
        env=os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": loopback},
    )
    return json.loads(printed.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--updates", type=int, default=10, help="to time, after one to warm up")
    parser.add_argument("--tables", type=int, help="in all; by default the config's")
    parser.add_argument("--as-worker", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.workers < 2 or min(arguments.repeats, arguments.updates) < 1:
        parser.error("give at least two workers, one repeat and one update")
    if arguments.as_worker:
        work(arguments.updates, arguments.tables)
        return

    results: dict[int, list[list[float]]] = {1: [], arguments.workers: []}
    for _ in range(arguments.repeats):
        for workers, runs in results.items():
            runs.append(launch(workers))
    baseline = statistics.median(speed for speed, _ in results[1])
    print("| Workers | Steps a second | Range | Ratio | Peak MB a worker |\n|---|---|---|---|---|")
    for workers, runs in results.items():
        speeds, peaks = zip(*runs, strict=True)
        speed = statistics.median(speeds)
        print(
            f"| {workers} | {speed:,.0f} | {min(speeds):,.0f} to {max(speeds):,.0f} "
            f"| {speed / baseline:.2f} | {statistics.median(peaks):.0f} |"
        )


if __name__ == "__main__":
    main()
