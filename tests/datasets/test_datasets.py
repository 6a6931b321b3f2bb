import numpy as np
import pytest

from mixreg import MixregError, datasets

ROWS = {
    "betablocker": 44,
    "ethanol": 88,
    "indian_pines": 145,
    "iris": 150,
    "nhefs": 1629,
    "patent": 70,
    "pbcseq": 1945,
    "tone": 150,
}


@pytest.mark.parametrize("name", datasets.names())
def test_each_data_set_loads_and_is_credited(name):
    assert len(datasets.load(name).values) == ROWS[name]
    assert "Taken from" in " ".join(datasets.describe(name).split())


def test_an_unknown_name():
    with pytest.raises(MixregError, match="Did you mean 'ethanol'"):
        datasets.load("Ethanol")


@pytest.mark.parametrize(("name", "entropy"), [("P", 1.010), ("NP", 0.957)])
def test_the_truths_have_their_known_entropies(name, entropy):
    data, truth = datasets.simulate(name, 200_000), datasets.truth(name)
    powers = np.vander(data["x"], truth.coef.shape[2], increasing=True)
    assert -truth.logpdf(powers, data["y"], powers[:, :2]).mean() == pytest.approx(
        entropy, abs=0.006
    )
