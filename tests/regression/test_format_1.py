"""Files that release 0.1.0 saved, with the answers that it gave for every model in them."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mixreg import load

FOLDER = Path(__file__).parents[1] / "fixtures/format_1"
EXPECTED = json.loads((FOLDER / "regression/expected.json").read_text())
FUNCTIONS = {"bend": lambda x: np.maximum(x, 0)}


def answers(fit, new, has_errors):
    found = {
        "figures": [fit.llf, fit.n_params, fit.nobs, fit.aic, fit.bic, fit.icl],
        "predict": fit.predict(new),
        "logpdf": fit.logpdf(new),
        "posterior": fit.posterior(new),
        "quantile": fit.quantile(new, [0.1, 0.8], response=fit.responses[-1]),
    }
    if has_errors:
        found |= {"params": fit.params, "bse": fit.bse}
    return {name: np.asarray(values, float) for name, values in found.items()}


@pytest.mark.parametrize("name", EXPECTED)
def test_every_model_answers_as_it_did_and_again_in_format_2(name, tmp_path):
    old, expected = load(FOLDER / f"regression/{name}.mixreg", FUNCTIONS), EXPECTED[name]
    for fit in (old, load(old.save(tmp_path / "again"), FUNCTIONS)):
        selection = fit.selection
        assert selection.table["selected"].argmax() == expected["selected"]
        assert selection.criterion == expected["criterion"]
        assert_allclose([selection.kappa, *selection.table["penalised"]], expected["scores"])
        assert str(fit.summary())
        for model in expected["models"]:
            found = answers(fit.select(**model["which"]), expected["newdata"], "bse" in model)
            for what, values in found.items():
                assert_allclose(
                    values, model[what], rtol=1e-5 if what == "bse" else 1e-8, atol=1e-12
                )


@pytest.mark.parametrize("path", sorted(FOLDER.rglob("*.mixreg")), ids=lambda path: path.stem)
def test_format_2_names_no_class(path, tmp_path):
    with zipfile.ZipFile(load(path, FUNCTIONS).save(tmp_path / "again")) as archive:
        kinds = set()
        json.loads(archive.read("result.json"), object_hook=lambda node: kinds.add(node.get("is")))
    assert all(kind.islower() for kind in kinds - {None})
