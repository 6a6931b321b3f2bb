"""Files of format 1 against the answers that release 0.1.0 gave, and damaged states."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mixreg import MixregError, load
from mixreg.results import archive

FOLDER = Path(__file__).parents[1] / "fixtures/format_1/imaging"
EXPECTED = dict(np.load(FOLDER / "expected.npz"))


@pytest.mark.filterwarnings("ignore:The largest K")
@pytest.mark.parametrize("resaved", [False, True])
@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.mixreg")))
def test_format_1_gives_the_answers_that_it_gave(name, resaved, tmp_path):
    maps = load(FOLDER / f"{name}.mixreg")
    if resaved:
        maps = load(maps.save(tmp_path / "maps"))
    table = maps.selection.table
    models = [
        maps.select(K=row.K, spatial=row.spatial, covariance=row.covariance)
        for row in table.dropna(subset="llf").itertuples()
    ]
    answers = {
        "table": table[["K", "n_params", "llf", "penalised", "selected"]].to_numpy(float),
        "probabilities": maps.probabilities,
        "weights": maps.mixing_weights(),
        "areas": maps.areas.to_numpy(float),
        "bands": maps.spectra.columns,
        "bic": maps.select(criterion="bic").K,
        "labels": [model.labels for model in models],
        "spectra": np.concatenate([model.spectra for model in models]),
        "predicted": [model.predict(EXPECTED["other"]) for model in models],
    }
    for what, answer in answers.items():
        assert_allclose(answer, EXPECTED[f"{name}/{what}"], atol=1e-6, err_msg=what)


def test_format_2_names_no_class(maps, tmp_path):
    kinds = set()
    text = zipfile.ZipFile(maps.save(tmp_path / "maps")).read("result.json")
    json.loads(text, object_hook=lambda node: kinds.add(node.get("is")))
    assert kinds <= {None, "array", "float", "tuple"}


def leaves(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(value, dict | list):
            yield from leaves(value)
        else:
            yield node, key


def test_a_damaged_state_is_refused_at_load_or_does_no_harm(tmp_path):
    state = load(FOLDER / "placed.mixreg").to_state()
    for holder, key in list(leaves(state)):
        sound = holder[key]
        if isinstance(sound, np.ndarray):
            holder[key] = sound[..., :-1]
        elif type(sound) is int:
            holder[key] = 10**9
        else:
            continue
        archive.write(tmp_path / "maps", "segment", state)
        holder[key] = sound
        try:
            maps = load(tmp_path / "maps")
        except MixregError:
            continue
        assert key in ("bad", "unchosen", "empty", "constant", "shown_bands", "n_params")
        assert_array_equal(maps.predict(EXPECTED["cube"], mask=maps.labels), maps.labels)


def test_the_stored_size_of_a_field_is_never_used(tmp_path):
    with (
        zipfile.ZipFile(FOLDER / "gaps.mixreg") as old,
        zipfile.ZipFile(tmp_path / "a", "w") as new,
    ):
        assert b'"across": 4' in old.read("result.json")
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'"across": 4', b'"across": 1000000000'))
    assert_allclose(load(tmp_path / "a").probabilities, EXPECTED["gaps/probabilities"], atol=1e-6)
