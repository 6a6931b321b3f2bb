"""Spectra that are in other units than a fit's, or have its bands in another order."""

import numpy as np

from mixreg.core.errors import MixregError
from mixreg.imaging.fitted import Segmentation
from mixreg.imaging.io.cube import Spectra

# Spectra that are this much darker or brighter than every class are taken to be in other units.
WIDEST_CONTRAST = 20
# So are those that fit badly, and would lie this much nearer to the classes under one of the gains.
CLEARLY_NEARER = 1.5
GAINS = np.array([2 ** (step / 4) for step in range(-18, 19) if abs(step) > 1])


def check_units(fitted: Segmentation, spectra: Spectra, by_fit: bool) -> None:
    """Refuse some of a cube's spectra by their level, and if asked by how they fit."""
    features = fitted.features
    spectra = spectra[np.isfinite(spectra[:, features.bands]).all(axis=1)]
    if not len(spectra):
        return
    # Reflectances are stored as 0 to 1, as percentages and as 0 to 10,000.
    level = np.median(np.linalg.norm(spectra[:, features.bands].astype(float), axis=1))
    known = np.linalg.norm(fitted.found.spectra[:, features.bands], axis=1)
    is_like = np.nanmin(known) / WIDEST_CONTRAST <= level <= np.nanmax(known) * WIDEST_CONTRAST
    if not is_like and not features.views[0].normalise:
        raise MixregError(_in_other_units(level / np.nanmean(known)))
    if by_fit and (fault := _fault_in_fit(fitted, spectra)):
        raise MixregError(f"{fault} If it is right as it is, pass unknown=False.")


def _fault_in_fit(fitted: Segmentation, spectra: Spectra) -> str:
    yardstick = fitted.maps.yardstick

    def misfit(values: Spectra) -> float:
        table = fitted.features.of_spectra(values)
        return float(np.median(yardstick.anomaly(table[:, :-1], table[:, -1])))

    if (now := misfit(spectra)) <= yardstick.usual:
        return ""
    enough = min(now / CLEARLY_NEARER, yardstick.limit)
    if misfit(spectra[:, ::-1]) < enough:
        return "This cube would fit with its bands reversed."
    misfits = [misfit(spectra / gain) for gain in GAINS]
    return _in_other_units(GAINS[np.argmin(misfits)]) if min(misfits) <= enough else ""


def _in_other_units(gain: float) -> str:
    return (
        f"These values are about {gain:.2g} times those of the fitted classes. Give them the same "
        "units as the fitted cube."
    )
