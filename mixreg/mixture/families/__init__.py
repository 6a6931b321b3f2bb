"""The distributions that components can have. A new one is a file, and a line in `FAMILIES`."""

from mixreg.mixture.families.binomial import Binomial
from mixreg.mixture.families.family import Family
from mixreg.mixture.families.gamma import Gamma
from mixreg.mixture.families.gaussian import Gaussian
from mixreg.mixture.families.poisson import Poisson
from mixreg.mixture.families.student import Student

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        Gaussian,
        Student,
        Poisson,
        Binomial,
        Gamma,
    )
}
