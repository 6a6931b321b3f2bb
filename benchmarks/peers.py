"""Runs the R peers, and times things."""

import json
import os
import shutil
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import psutil

PACKAGES = ["r-base", "r-flexmix", "r-mclust", "r-capushe", "r-pscl", "r-glmnet", "r-jsonlite"]
LOCAL = Path(__file__).parent / ".peers"


def rscript():
    """Return the Rscript named by RSCRIPT, or else install one from conda-forge."""
    if "RSCRIPT" in os.environ:
        return os.environ["RSCRIPT"]
    if not (LOCAL / "bin/Rscript").exists():
        installer = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
        if installer is None:
            raise SystemExit(f"Install micromamba, or set RSCRIPT to an R that has {PACKAGES[1:]}.")
        subprocess.run(
            [installer, "create", "-y", "-p", LOCAL, "-c", "conda-forge", *PACKAGES], check=True
        )
    return LOCAL / "bin/Rscript"


def run_r(code, **frames):
    """Run R code with these data frames defined, and return its variable `answer`."""
    with tempfile.TemporaryDirectory() as folder:
        lines = []
        for name, frame in frames.items():
            frame.to_csv(Path(folder, f"{name}.csv"), index=False)
            lines.append(f'{name} <- read.csv("{name}.csv")')
        lines += [code, 'jsonlite::write_json(answer, "answer.json", digits=NA, auto_unbox=TRUE)']
        Path(folder, "peer.R").write_text("\n".join(lines))
        done = subprocess.run([rscript(), "peer.R"], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return json.loads(Path(folder, "answer.json").read_text())


def timed(call, repeats=7):
    """Return the median seconds of a call after one warm-up, and its result."""
    result, seconds = call(), []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return sorted(seconds)[len(seconds) // 2], result


def measured(call):
    """Return the seconds of one call, the process's peak and starting bytes, and the result."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    try:
        result = call()
    finally:
        done.set()
    return time.perf_counter() - start, max(sizes), sizes[0], result
