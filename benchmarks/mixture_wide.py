"""Wide mixtures: how the time grows with levels and with responses, and how soon Ctrl-C answers.

python benchmarks/mixture_wide.py [levels] [tied] [interrupt]
"""

import signal
import subprocess
import sys
import time
import warnings

from everything import fit, regressions, responses
from peers import timed

INTERRUPTED = """
import signal, threading, numpy as np, pandas as pd
from mixreg import mixreg
signal.signal(signal.SIGINT, signal.default_int_handler)
rng = np.random.default_rng(0)
data = pd.DataFrame(rng.normal(size=(6000, 301))).add_prefix("x")
mixreg("x0 ~ x1", data[:100], K=1)
print(flush=True)
for _ in range({count}):
    try:
        mixreg("x0 ~ .", data, weights="~ .", K=9)
    except KeyboardInterrupt:
        print(threading.active_count() - 1, flush=True)
"""
MOMENTS = (0.2, 0.7, 1.5, 3.0, 4.5, 6.0, 8.0)


def compare(calls, repeats):
    seconds = {name: timed(call, repeats)[0] for name, call in calls.items()}
    first, second = seconds.values()
    print(*(f"{name}: {value:.3f} s," for name, value in seconds.items()), end=" ")
    print(f"{second / first:.1f} times as long", flush=True)


def levels():
    frames = {f"{count} levels": regressions(5000, levels=count) for count in (10, 100)}
    compare({name: lambda d=data: fit("y0 ~ .", d) for name, data in frames.items()}, 3)


def tied():
    data, formula = regressions(3000, p=120), f"{responses(120)} ~ 1"
    calls = {
        name: lambda c=name: fit(formula, data, weights="~ 1", covariance=c)
        for name in ("diag", "tied")
    }
    compare(calls, 1)


def interrupt():
    command = [sys.executable, "-c", INTERRUPTED.format(count=len(MOMENTS))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        child.stdout.readline()
        for moment in MOMENTS:
            time.sleep(moment)
            child.send_signal(signal.SIGINT)
            start, threads = time.perf_counter(), child.stdout.readline().strip()
            waited = time.perf_counter() - start
            print(f"Ctrl-C after {moment} s: {waited:.2f} s, {threads} threads left", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in (levels, tied, interrupt):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
