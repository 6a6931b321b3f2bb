from . import datasets as datasets
from .core.errors import MixregError as MixregError
from .core.errors import MixregWarning as MixregWarning
from .imaging.io.cube import Cube as Cube
from .imaging.io.reading import read_cube as read_cube
from .imaging.result import SegmentResult as SegmentResult
from .imaging.verb import segment as segment
from .loading import load as load
from .mixture.fit.control import Control as Control
from .mixture.mixture import Mixture as Mixture
from .ratio.densratio.result import DensratioResult as DensratioResult
from .ratio.densratio.verb import densratio as densratio
from .ratio.outliers.result import OutliersResult as OutliersResult
from .ratio.outliers.verb import outliers as outliers
from .ratio.shiftreg.result import ShiftregResult as ShiftregResult
from .ratio.shiftreg.verb import shiftreg as shiftreg
from .regression.inference.bootstrap import Bootstrap as Bootstrap
from .regression.likelihood_ratio import LikelihoodRatio as LikelihoodRatio
from .regression.likelihood_ratio import lrtest as lrtest
from .regression.result import MixregResult as MixregResult
from .regression.theory.oracle_result import Oracle as Oracle
from .regression.theory.study import risk_study as risk_study
from .regression.theory.study_result import RiskStudy as RiskStudy
from .regression.verb import mixreg as mixreg
from .results.summary import Summary as Summary
from .selection.selection import Selection as Selection

__version__: str
