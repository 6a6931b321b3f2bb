"""The distributions that components can have. A new one is a file, and a line in `FAMILIES`."""

from mixreg.mixture.families.binomial import Binomial
from mixreg.mixture.families.family import Family
from mixreg.mixture.families.gamma import Gamma
from mixreg.mixture.families.gaussian import Gaussian
from mixreg.mixture.families.mixed import Mixed
from mixreg.mixture.families.negbin import NegativeBinomial
from mixreg.mixture.families.normal import CensoredLognormal, CensoredNormal, Lognormal, Normal
from mixreg.mixture.families.poisson import Poisson
from mixreg.mixture.families.student import Student

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        Gaussian,
        Student,
        Poisson,
        Binomial,
        NegativeBinomial,
        Gamma,
        Lognormal,
    )
}

CENSORED: dict[str, type[Family]] = {
    kind.name: kind for kind in (CensoredNormal, CensoredLognormal)
}


def form_of(family: Family, is_censored: bool, is_dispersed: bool, is_mixed: bool) -> Family:
    """Return the form of a family whose kernels suit the model. Its law is the same."""
    if is_mixed:
        return Mixed()
    if is_censored:
        return CENSORED[family.name]()
    return Normal() if is_dispersed and isinstance(family, Gaussian) else family
