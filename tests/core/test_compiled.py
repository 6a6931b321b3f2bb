"""The cache of kernels, on a package with one tiny kernel and two implementations."""

import importlib
import shutil
import sys
from pathlib import Path

import numba
import pytest

import mixreg
from mixreg.core import cache, simd
from mixreg.core.compiled import entry

FAMILY = """
from typing import NamedTuple
from mixreg.core.compiled import implements
from toy.engine import score

class {0}(NamedTuple):
    value: float

@implements(score, {0})
def _score(family):
    return {1} * family.value
"""
FILES = {
    "__init__": "",
    "constants": "BASE = 100\n",
    "layout": "from toy.constants import BASE\nSIZE = BASE\n",
    "engine": """
from mixreg.core.compiled import entry
from toy import (
    layout,
)

def score(family): ...

@entry
def run(family):
    return layout.SIZE + score(family)
""",
    "poisson": FAMILY.format("Poisson", 2),
    "binomial": FAMILY.format("Binomial", 3),
    "search": "from toy.engine import run\n",
}


class Toy:
    """A package on disk. Each `start` imports it afresh, as a new process would."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, text):
        (self.folder / f"{name}.py").write_text(text)

    def start(self):
        self.forget()
        self.run = importlib.import_module("toy.engine").run

    def forget(self):
        cache._texts.cache_clear()
        for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
            del sys.modules[name]

    def answer(self, family="poisson"):
        """Return the kernel's value, and whether it came from the disk."""
        hits = sum(self.run.stats.cache_hits.values())
        value = self.run(getattr(importlib.import_module(f"toy.{family}"), family.title())(1.0))
        return value, sum(self.run.stats.cache_hits.values()) > hits

    @property
    def files(self):
        return sorted(Path(self.run.stats.cache_path).glob("*.kernel"))


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    toy = Toy(tmp_path / "toy")
    toy.folder.mkdir()
    for name, text in FILES.items():
        toy.write(name, text)
    toy.start()
    assert toy.answer() == (102, False)
    yield toy
    toy.forget()


def test_runs_that_know_nothing_of_each_other_keep_their_own_kernels(toy):
    [poisson] = toy.files
    content = poisson.read_bytes()
    poisson.unlink()
    toy.start()
    assert toy.answer("binomial") == (103, False)
    poisson.write_bytes(content)  # the other run finishes last
    toy.start()
    assert (toy.answer("binomial"), toy.answer("poisson")) == ((103, True), (102, True))


def test_a_file_with_another_kernel_or_a_flipped_bit_is_not_loaded(toy):
    [poisson] = toy.files
    toy.answer("binomial")
    shutil.copy(poisson, *(set(toy.files) - {poisson}))
    content = bytearray(poisson.read_bytes())
    content[len(content) // 2] ^= 1
    poisson.write_bytes(content)
    toy.start()
    assert (toy.answer("binomial"), toy.answer("poisson")) == ((103, False), (102, False))


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("layout", "SIZE = 200\n", (202, False)),
        ("constants", "BASE = 300\n", (302, False)),
        ("poisson", FAMILY.format("Poisson", 5), (105, False)),
        ("search", "from toy.engine import run  # edited\n", (102, True)),
    ],
    ids=["imported", "imported by that", "an implementation", "a caller"],
)
def test_an_edit_recompiles_what_depends_on_it(toy, name, text, expected):
    toy.write(name, text)
    toy.start()
    assert toy.answer() == expected


def test_an_edit_during_a_run_does_not_reach_the_cache(toy):
    toy.write("binomial", FAMILY.format("Binomial", 7))
    assert toy.answer("binomial") == (107, False)
    toy.write("binomial", FILES["binomial"])
    toy.start()
    assert toy.answer("binomial") == (103, False)


def test_a_kernel_for_other_lanes_is_not_loaded(toy, monkeypatch):
    monkeypatch.setattr(simd, "NARROW", 12 - simd.NARROW)
    toy.start()
    assert toy.answer() == (102, False)
    assert len(toy.files) == 2


def test_the_engine_depends_on_its_layout_and_families_but_not_on_the_search():
    root = Path(mixreg.__file__).parent
    sources = cache.kernel_sources(
        "mixreg.mixture.engine.newton_em", root / "mixture/engine/newton_em.py"
    )
    names = {path.relative_to(root).with_suffix("").as_posix() for path in sources}
    assert {"mixture/engine/layout", "mixture/engine/state", "core/simd", "core/special"} <= names
    assert {"mixture/families/poisson", "mixture/gates/field"} <= names
    assert not [name for name in names if name.startswith(("mixture/fit/", "regression/"))]


def test_numba_still_lets_kernels_be_compiled_for_size(toy):
    assert "optsize" in toy.run.inspect_llvm(toy.run.signatures[0])


def test_a_kernel_runs_where_no_folder_can_be_written(monkeypatch):
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])
    assert entry(lambda x: x + 1)(1) == 2
