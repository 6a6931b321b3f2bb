"""Two truths modelled on the simulations of Montuelle and Le Pennec.

x is uniform on [0, 1], and the second component's weight is 1/(1 + exp(7 - 15x)). P has straight
means, so it lies inside the collection of affine models. NP has parabolic means, and lies outside.
"""

import numpy as np
import pandas as pd

from mixreg.core.arguments import one_of, whole_number
from mixreg.mixture.mixture import Mixture

_MEANS: dict[str, list[list[float]]] = {
    "P": [[8, -15], [0.6, 0.4]],
    "NP": [[7.4, -22, 15], [0, 0, -0.4]],
}


def truth(name: str) -> Mixture:
    """Return the mixture P or NP, whose designs are the powers of x from 0 up.

    Parameters
    ----------
    name : str
        ``"P"`` or ``"NP"``.
    """
    return Mixture(_MEANS[one_of("name", name, _MEANS)], [[0, 0], [-7, 15]], np.sqrt([0.3, 0.4]))


def simulate(name: str, n: int = 2000, seed: int = 0) -> pd.DataFrame:
    """Draw a sample of the truth P or NP.

    Parameters
    ----------
    name : str
        ``"P"`` or ``"NP"``.
    n : int
    seed : int

    Returns
    -------
    DataFrame
        With columns `x`, `y`, and the `component` (1 or 2) that each row came from.

    Examples
    --------
    >>> simulate("P", n=100).columns.tolist()
    ['x', 'y', 'component']
    """
    mixture, rng = truth(name), np.random.default_rng(whole_number("seed", seed, least=0))
    x = rng.random(whole_number("n", n))
    powers = np.vander(x, mixture.coef.shape[2], increasing=True)
    y, component = mixture.simulate(powers, powers[:, :2], seed=rng)
    return pd.DataFrame({"x": x, "y": y[:, 0], "component": component + 1})
