"""The time of segment() beside scikit-learn, on a large file, and on its first run.

python benchmarks/segment_speed.py [pines | large | first | interrupt] [SIDE]
"""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
from peers import timed
from segment_scenes import patches, scattered

from mixreg import datasets, segment

# The peak is read from /proc: getrusage would count the memory of the parent too.
LARGE = """
from mixreg import segment
segment("cube.hdr", {}).write("map.tif")
print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")), end="")
"""
FIRST = """
from mixreg import datasets, segment
segment(datasets.load("indian_pines"), K=16)
"""


def seconds_of(code, **options):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], check=True, **options)
    return time.perf_counter() - start


def pines():
    from segment_accuracy import svm
    from sklearn.decomposition import PCA
    from sklearn.mixture import GaussianMixture

    scene = datasets.load("indian_pines")
    cube, few, many = scene.values, patches(scene.labels, 0), scattered(scene.labels, 0, 100)

    def mixture():
        components = PCA(10, random_state=0).fit_transform(cube.reshape(-1, 200))
        return GaussianMixture(16, n_init=3, random_state=0).fit_predict(components)

    for name, ours, peer in (
        ("K = 16", lambda: segment(cube, K=16), mixture),
        ("10 labels a class", lambda: segment(cube, labels=few), lambda: svm(cube, few)),
        ("100 labels a class", lambda: segment(cube, labels=many), lambda: svm(cube, many)),
    ):
        own, other = timed(ours, 3)[0], timed(peer, 1)[0]
        print(f"{name}: {own:.2f} s; the peer {other:.2f} s; {other / own:.1f} times")
    print(f"K = 2..19: {timed(lambda: segment(cube), 1)[0]:.2f} s")


def large(side=1000):
    """Mirror Indian Pines out to `side` pixels, add noise, and segment it in new processes."""
    side, rng, scene = int(side), np.random.default_rng(0), datasets.load("indian_pines")
    values, mirrored = (
        scene.values.astype("<i2"),
        np.pad(np.arange(145), (0, side - 145), "symmetric"),
    )
    truth = scene.labels[np.ix_(mirrored, mirrored)]
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "cube.img").open("wb") as file:
            for row in mirrored:
                file.write(values[row, mirrored] + rng.integers(-20, 20, (side, 200), "i2"))
        fields = f"samples = {side}\nlines = {side}\nbands = 200\ndata type = 2\ninterleave = bip"
        Path(folder, "cube.hdr").write_text(f"ENVI\n{fields}\nbyte order = 0\n")
        np.save(Path(folder, "patches.npy"), patches(truth, 0))
        np.save(Path(folder, "many.npy"), scattered(truth, 0, 100))
        for arguments in ("K=16", "labels='patches.npy'", "labels='many.npy'"):
            seconds = seconds_of(LARGE.format(arguments), cwd=folder)
            print(f"{side} × {side} × 200, {arguments}: {seconds:.1f} s", flush=True)


def first():
    """Time a new process with an empty cache of kernels, and then another."""
    with tempfile.TemporaryDirectory() as folder:
        for name in ("first", "second"):
            seconds = seconds_of(FIRST, env=os.environ | {"NUMBA_CACHE_DIR": folder})
            print(f"The {name} run: {seconds:.1f} s")


def interrupt(side=1000):
    """Time Ctrl-C at several moments of the largest fits: in the features, the starts and EM."""
    scene = datasets.load("indian_pines").values[:, :, ::10]
    cube = np.pad(scene, [(0, int(side) - len(scene))] * 2 + [(0, 0)], "symmetric")
    for spatial, moments in {"smooth": (0.5, 1.2, 2, 4), "quadratic": (3, 5)}.items():
        segment(scene, K=2, spatial=spatial, starts=1)
        for moment in moments:
            threading.Timer(moment, os.kill, [os.getpid(), signal.SIGINT]).start()
            due = time.perf_counter() + moment
            try:
                segment(cube, K=range(55, 61), spatial=spatial, denoise=False, starts=1)
            except KeyboardInterrupt:
                print(f"{spatial}, at {moment} s: stopped in {time.perf_counter() - due:.2f} s")


if __name__ == "__main__":
    study, *arguments = sys.argv[1:] or ["pines"]
    {"pines": pines, "large": large, "first": first, "interrupt": interrupt}[study](*arguments)
