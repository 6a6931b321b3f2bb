"""Predicted means: overall or by component, with confidence limits, and given a group's past."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mixreg.core.arguments import number
from mixreg.core.arrays import Floats, Ints
from mixreg.core.errors import MixregError, warn
from mixreg.core.workers import Workers
from mixreg.formula import lazy
from mixreg.formula.columns import as_frame, column, has_column, plain_level
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.sample import Sample
from mixreg.regression.asking import ask
from mixreg.regression.data.rows import Data
from mixreg.regression.estimates import Estimates, position_of
from mixreg.regression.fitted import Fitted
from mixreg.regression.inference import delta
from mixreg.regression.origin import Origin
from mixreg.regression.predictions import ANY_GROUPS, RESPONSE, PerRow, Predictor


class Informed(NamedTuple):
    """A mixture, and what it makes of the groups whose past is known.

    Those have `posteriors` (K, groups), and perhaps random `effects` (K, groups, m). A row finds
    its group by its cluster, which is -1 if the group has no past.
    """

    mixture: Mixture
    posteriors: Floats | None = None
    effects: Floats | None = None

    @classmethod
    def by(cls, past: Sample, mixture: Mixture) -> "Informed":
        """Learn from the earlier rows."""
        if not len(past):
            return cls(mixture)
        effects = None if mixture.effects is None else mixture.group_effects(past)[0]
        return cls(mixture, mixture.posterior(past)[past.unit_starts].T, effects)

    def means(self, sample: Sample, components: list[int] | None) -> Floats:
        """Return the means of some components, or else the overall one, (figures, p, n)."""
        means, group = self.mixture.component_means(sample), sample.clusters
        if self.effects is not None and group is not None:
            design = sample.spread_lines * (group >= 0)
            means[:, 0] += np.einsum("knm,mn->kn", self.effects[:, group], design)
        if components is not None:
            return means[components]
        weights = self.mixture.mixing_weights(sample).T
        if self.posteriors is not None and group is not None:
            weights = np.where(group >= 0, self.posteriors[:, group], weights)
        return np.einsum("kn,kpn->pn", weights, means)[None]


@dataclass(frozen=True, eq=False)
class Means:
    """Answers for blocks of rows. With `estimates`, each mean has its error and limits.

    `informed` is the fit and then its neighbours, given the past of some groups.
    """

    components: list[int] | None
    estimates: Estimates | None = None
    level: float = 0.95
    informed: tuple[Informed, ...] = ()

    def __call__(self, mixture: Mixture, sample: Sample, _: Any = None) -> Floats:
        """Return an array by row, component, response and figure."""
        own, *others = self.informed or [Informed(mixture)]
        values = own.means(sample, self.components)
        if self.estimates is None:
            return np.moveaxis(values, -1, 0)
        errors = np.stack(
            [self._errors(mixture, self.estimates, sample, j) for j in range(values.shape[1])], 1
        )
        if self.informed:
            squares = sum((each.means(sample, self.components) - values) ** 2 for each in others)
            errors = np.where(np.isnan(errors) | (not others), np.nan, squares**0.5 / delta.STEP)
        figures = delta.with_limits(values, errors, self.level, mixture.distribution.link)
        if sample.bounds is not None:
            figures[2:] = [end.clip(*sample.bounds) for end in figures[2:]]
        return np.moveaxis(np.stack(figures, -1), 2, 0)

    def _errors(self, mixture: Mixture, estimates: Estimates, sample: Sample, j: int) -> Floats:
        if self.components is None:
            return estimates.errors.of(delta.mean_slopes(mixture, estimates, sample, j)[1].T)[None]
        slopes = delta.component_slopes(mixture, estimates, sample, j)[1]
        return np.array([estimates.errors_within(k, slopes) for k in self.components])


def predict(
    fit: Fitted, origin: Origin, newdata: Any, component: Any, se: Any, level: float, given: Any
) -> Any:
    """Check the arguments, and answer with a level of columns for each thing that varies."""
    if se not in (True, False):
        raise MixregError(f"se must be True or False, not {se!r}. For the level, pass level=.")
    levels: dict[str | None, list[Any]] = {}
    components = None
    if isinstance(component, str) and component == "all":
        components, levels["component"] = list(range(len(fit.names))), fit.names
    elif pd.api.types.is_list_like(component) and len(component):
        components = [position_of("component", each, fit.names) for each in component]
        levels["component"] = [fit.names[k] for k in components]
    elif component is not None:
        components = [position_of("component", component, fit.names)]
    if len(fit.responses) > 1:
        levels["response" if levels or se else None] = fit.responses
    if se:
        levels[None] = delta.FIGURES
    columns: Any = fit.responses[0]
    if levels:
        columns = pd.MultiIndex.from_product(list(levels.values()), names=list(levels))
        columns = columns if len(levels) > 1 else columns.get_level_values(0)
    means = Means(components, fit.estimates if se else None, number("level", level, high=1))
    if given is None:
        return ask(fit, newdata, PerRow(means, columns))
    return _given(fit, origin, newdata, given, means, columns)


def _given(
    fit: Fitted, origin: Origin, newdata: Any, given: Any, means: Means, columns: Any
) -> Any:
    if not fit.model.grouped:
        raise MixregError("given= holds earlier rows of the same groups. Fit with groups= first.")
    if lazy.is_lazy(given):
        raise MixregError("given must be in memory. Pass the rows of those groups, by .compute().")
    history, name = as_frame(given, "given"), fit.coding.groups or ""
    newdata = origin.data(fit) if newdata is None else newdata
    frame = lazy.as_frame(newdata) if lazy.is_lazy(newdata) else as_frame(newdata, "newdata")
    past = fit.predictor.read(history, [RESPONSE])
    codes, known = pd.factorize(_keys(history, name)[past.rows.kept])
    if (codes < 0).any():
        raise MixregError(f"given has no {name!r} in row {past.rows.label(codes.argmin())}.")
    rows = fit.predictor.sample(replace(past, groups=codes), [RESPONSE, ANY_GROUPS])
    mixtures = [fit.mixture]
    if means.estimates is not None:
        mixtures += delta.neighbours(fit.mixture, means.estimates) or []
    question = PerRow(
        replace(means, informed=tuple(Informed.by(rows, m) for m in mixtures)), columns
    )
    matched = partial(_matched, fit.predictor, pd.Index(known, object), has_column(history, name))
    if lazy.is_lazy(frame):
        return lazy.map_frame(frame, partial(_on_partition, question, fit.predictor, matched))
    data = matched(frame)
    if len(known) and len(data.rows.clean) and np.all(data.clusters == -1):
        warn(f"No {name!r} of newdata occurs in given, so the earlier rows tell nothing.")
    with fit.settings.workers() as workers:
        return question(fit.predictor, data, workers)


def _on_partition(
    question: PerRow, predictor: Predictor, matched: Any, frame: pd.DataFrame, _: int
) -> Any:
    return question(predictor, matched(frame), Workers())


def _matched(predictor: Predictor, known: pd.Index, are_named: bool, frame: pd.DataFrame) -> Data:
    """Read new rows, with the position of each one's group among the `known` as its cluster."""
    data, name = predictor.read(frame, []), predictor.coding.groups or ""
    if are_named and has_column(frame, name):
        places: Ints = known.get_indexer(pd.Index(_keys(frame, name), object))
    elif len(known) > 1 or len(set(_keys(frame, name))) > 1:
        raise MixregError(f"With several groups, both newdata and given need the column {name!r}.")
    else:
        places = np.zeros(len(frame), int)
    return replace(data, clusters=places[data.rows.kept])


def _keys(frame: pd.DataFrame, name: str) -> np.ndarray:
    # As text, 308 matches 308.0 and "308". Without the column, all rows are of one group.
    if not has_column(frame, name):
        return np.full(len(frame), "", object)
    codes, distinct = pd.factorize(column(frame, name))
    texts = [str(plain_level(label)).strip() for label in distinct.tolist()]
    return np.array([*texts, math.nan], object)[codes]
