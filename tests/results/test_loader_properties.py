"""A spoilt file gives the right result or a MixregError, for each kind of result and format."""

import copy
import functools
import io
import json
import pickle
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mixreg import MixregError, load, mixreg

FIXTURES = Path(__file__).parents[1] / "fixtures/format_1"
NAMES = ["regression/splines", "regression/groups", "oracle", "study", "imaging/spatial"]
NAMES += ["ratio/auto_terms", "ratio/terms", "ratio/kernel", "ratio/outliers"]
CASES = [(name, version) for name in NAMES for version in (1, 2)]
VIEWS = ["summary", "tidy", "glance", "posterior", "fittedvalues", "predict", "weights", "scores"]
VIEWS += ["labels", "probabilities", "table"]

pytestmark = pytest.mark.filterwarnings("ignore::mixreg.MixregWarning", "ignore::RuntimeWarning")
every_kind = pytest.mark.parametrize(("name", "version"), CASES)


def answers(result):
    """Return what a user would see first, as text or bytes that can be compared."""
    seen = {}
    for name in VIEWS:
        if hasattr(type(result), name):
            with suppress(MixregError):
                view = getattr(result, name)
                view = view() if callable(view) and not _needs_rows(view) else view
                is_table = isinstance(view, pd.DataFrame | pd.Series | np.ndarray)
                seen[name] = _content(view) if is_table else "" if callable(view) else str(view)
    return seen


def _needs_rows(method):
    return method.__code__.co_argcount - len(method.__defaults__ or ()) > 1


def _content(table):
    values = np.asarray(table)
    return str(values.tolist()) if values.dtype == object else pickle.dumps(values.tolist())


class Files:
    def __init__(self, folder):
        self.path = folder / "result.mixreg"

    @functools.cache  # noqa: B019
    def sound(self, name, version):
        """Return the bytes of a file, and its answers."""
        result = load(path := FIXTURES / f"{name}.mixreg")
        return (path if version == 1 else result.save(self.path)).read_bytes(), answers(result)

    def members(self, name, version):
        with zipfile.ZipFile(io.BytesIO(self.sound(name, version)[0])) as archive:
            return {member: archive.read(member) for member in archive.namelist()}

    def opened(self, content):
        """Return the answers of a file, given as bytes or as members, or None if it is refused."""
        if isinstance(content, bytes):
            self.path.write_bytes(content)
        else:
            with zipfile.ZipFile(self.path, "w") as archive:
                for member, data in content.items():
                    archive.writestr(member, data)
        try:
            result = load(self.path)
        except MixregError:
            return None
        return answers(result)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return Files(tmp_path_factory.mktemp("spoilt"))


SEEDS = st.integers(0, 2**32).map(np.random.default_rng)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


@every_kind
@settings(max_examples=5)
@given(rng=SEEDS)
def test_a_flipped_bit_or_a_cut_changes_nothing_or_is_refused(files, name, version, rng):
    content, expected = files.sound(name, version)
    assert len(expected) >= 1
    assert files.opened(content[: rng.integers(len(content))]) is None
    # Half of the flips go to the zip's directory, which no checksum covers.
    at = rng.integers(pick(rng, [0, content.index(b"PK\x01\x02")]), len(content))
    spoilt = bytearray(content)
    spoilt[at] ^= 1 << rng.integers(8)
    assert files.opened(bytes(spoilt)) in (None, expected)


RESHAPES = {
    "shorter": lambda values: values[:-1],
    "longer": lambda values: np.concatenate([values, values[:1]]),
    "narrower": lambda values: values[..., :-1],
    "nested": lambda values: values[None],
    "single": lambda values: values.ravel()[:1].reshape(values.shape[:0] if values.size else 0),
    "text": lambda values: np.full(values.shape, "a"),
}


def reshaped(members, member, change):
    stream = io.BytesIO()
    np.save(stream, RESHAPES[change](np.atleast_1d(np.load(io.BytesIO(members[member])))))
    return members | {member: stream.getvalue()}


@every_kind
@settings(max_examples=5)
@given(rng=SEEDS)
def test_an_array_of_the_wrong_shape_never_fails_after_the_load(files, name, version, rng):
    members = files.members(name, version)
    member = pick(rng, [member for member in members if member.endswith(".npy")])
    found = files.opened(reshaped(members, member, pick(rng, list(RESHAPES))))
    assert found is None or found.keys() == files.sound(name, version)[1].keys()


WRONG = [None, "text", -1, 0, 10**9, 1e308, True, [], {}, [None], {"is": "float", "text": "nan"}]


def places(node, path=()):
    """Yield the path of each entry of a manifest. Of a list, the first item stands for all."""
    items = node.items() if isinstance(node, dict) else ()
    for key, child in [*enumerate(node[:1])] if isinstance(node, list) else items:
        yield (*path, key)
        yield from places(child, (*path, key))


def edited(members, path, value):
    manifest = node = json.loads(members["result.json"])
    for key in path[:-1]:
        node = node[key]
    node[path[-1]] = copy.deepcopy(value)
    return members | {"result.json": json.dumps(manifest)}


@every_kind
@settings(max_examples=8)
@given(rng=SEEDS)
def test_a_wrong_type_or_size_never_fails_after_the_load(files, name, version, rng):
    members = files.members(name, version)
    path = pick(rng, list(places(json.loads(members["result.json"]))))
    found = files.opened(edited(members, path, pick(rng, WRONG)))
    assert found is None or "summary" in found


def test_a_flipped_header_length_of_a_long_array_is_refused(files, two_lines):
    # Such an array can be read without reaching its end, where the checksum is tested.
    content = mixreg("y ~ x", two_lines(3000), K=1).save(files.path).read_bytes()
    for bit in range(8):
        spoilt = bytearray(content)
        spoilt[content.index(b"\x93NUMPY") + 8] ^= 1 << bit
        assert files.opened(bytes(spoilt)) is None


@pytest.mark.parametrize(
    ("name", "version", "sound", "spoilt"),
    [
        ("regression/groups", 1, "col0x79_", "I(col0x79_ * 9**9**9**9)"),
        ("regression/groups", 2, "col0x79_", "I(col0x79_ * 9**9**9**9)"),
        ("regression/groups", 2, '"Ks": [', '"Ks": [1000000000, '),
    ],
)
def test_a_huge_number_in_a_file_is_refused(files, name, version, sound, spoilt):
    members = files.members(name, version)
    assert sound in (text := members["result.json"].decode())
    assert files.opened(members | {"result.json": text.replace(sound, spoilt)}) is None


def test_the_stored_size_of_a_field_never_reaches_a_kernel(files):
    members = files.members("imaging/spatial", 1)
    text = members["result.json"].decode().replace('"across": 4', '"across": 1000000000')
    assert text.encode() != members["result.json"]
    found = files.opened(members | {"result.json": text})
    assert found in (None, files.sound("imaging/spatial", 1)[1])
